"""Find the header among the rows of a CSV file or a sheet, and convert the rows below it to dicts."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from statistics import mode
from typing import NamedTuple

from annotation.formats import native, table_reader
from annotation.formats.columns import count_known_column_names
from annotation.formats.corpus import Corpus
from annotation.formats.detection.footers import skip_footer
from annotation.formats.detection.header_rows import check_header_rows, list_possible_names
from annotation.formats.explicit_header import get_row_number, take_header
from annotation.formats.options import ReadOptions
from annotation.formats.rows import LocatedRow, RowDict
from taxonomy.errors import UserError

# Title rows may precede the header.
MAX_HEADER_SEARCH_ROWS = 20


class HeaderScore(NamedTuple):
    """The sort key of a header candidate. The greatest wins."""

    known_name_count: int
    has_typical_width: bool
    negated_row_index: int
    width: int


def find_header(first_rows: Sequence[LocatedRow], options: ReadOptions) -> tuple[HeaderScore, int]:
    """Return the score and the index of the most likely header in `first_rows`.

    That is the row with the most recognized column names. A tie goes to the first row of at least the modal width.
    """
    # R and pandas leave the name of the index column blank.
    widths = [len(cells) if len(cells) > 2 and all(cells[1:]) else sum(map(bool, cells)) for _, cells in first_rows]
    typical_width = max(mode(widths or [0]), 2)
    scores = []
    for index, names in enumerate(list_possible_names(first_rows)):
        width = widths[index]
        scores.append(HeaderScore(count_known_column_names(names, options), width >= typical_width, -index, width))
    best_score = max(scores, default=HeaderScore(0, False, -MAX_HEADER_SEARCH_ROWS, 0))
    return best_score, -best_score.negated_row_index


def read_cell_rows(corpus: Corpus, rows: Iterator[LocatedRow], options: ReadOptions, *, is_csv: bool) -> None:
    first_rows = list(islice(rows, MAX_HEADER_SEARCH_ROWS))
    if not first_rows:
        raise UserError("The file is empty.")
    corpus.first_rows = {get_row_number(row): [cell[:100] for cell in row[1][:20]] for row in first_rows}
    corpus.header_row = options.header_row or 0
    if options.header_row is None:
        header_score, header_index = find_header(first_rows, options)
        corpus.header_row = get_row_number(first_rows[header_index])
        check_header_rows(first_rows[header_index:], has_known_names=bool(header_score.known_name_count))
        _, header_cells = first_rows[header_index]
        rows = chain(first_rows[header_index + 1 :], rows)
    else:
        header_cells, rows = take_header(chain(first_rows, rows), options.header_row)
    header = [cell.strip() or f"column {number}" for number, cell in enumerate(header_cells, 1)]
    if duplicates := [column for column, count in Counter(header).items() if count > 1]:
        raise UserError(f"Two columns are named “{duplicates[0][:200]}”. Rename one.")
    # Our CSV export prefixes an apostrophe to each cell that a spreadsheet would evaluate as a formula.
    is_escaped = is_csv and native.is_native_header(header)

    if not native.is_native_header(header):
        rows = skip_footer(corpus, rows, len(header), is_matrix=options.transpose or options.header_row == 0)

    def iterate_records() -> Iterator[tuple[str, RowDict]]:
        for location, cells in rows:
            if len(cells) > len(header) and any(map(str.strip, cells[len(header) :])):
                corpus.add_problem(
                    location,
                    f"There are {len(cells)} cells, but the header has {len(header)}."
                    " A text that holds the separator needs quotation marks around it.",
                )
            elif len(cells) == 1 and len(header) > 2:
                corpus.add_problem(location, f"There is one cell, but the header has {len(header)}. Is it a note?")
            elif cells != header_cells:
                values = [cell.removeprefix("'") for cell in cells] if is_escaped else cells
                yield location, dict(zip(header, values, strict=False))

    table_reader.read_table(corpus, header, iterate_records(), options)
