"""Read Excel workbooks."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, islice
from operator import itemgetter
from typing import TextIO

from annotation.formats import header_detection, json_values
from annotation.formats.header_detection import MAX_HEADER_SEARCH_ROWS
from annotation.formats.limits import MAX_FILES, MAX_ROW_LENGTH, TOO_LONG_MESSAGE
from annotation.formats.options import ReadOptions
from annotation.formats.rows import LocatedRow
from annotation.formats.sandbox import decode_in_subprocess
from annotation.formats.source import SourceFile
from taxonomy.errors import UserError
from taxonomy.normalization import normalize_name


def read_file(source: SourceFile) -> None:
    with decode_in_subprocess(source.file, "Excel") as stream:
        first_rows_by_sheet = {
            sheet: list(islice(rows, MAX_HEADER_SEARCH_ROWS))
            for sheet, rows in islice(_iterate_sheets(stream), MAX_FILES + 1)
        }
        selected_sheets = _select_sheets(first_rows_by_sheet, source.options)
        data_sheets = selected_sheets
        if source.options.annotator_per_file:
            # A sheet's name is its annotator's name even if `options.sheet` selects only one of several.
            data_sheets = _select_sheets(first_rows_by_sheet, replace(source.options, sheet=""))
        stream.seek(0)
        for sheet, rows in _iterate_sheets(stream):
            if sheet in selected_sheets:
                with source.open_corpus(sheet if len(data_sheets) > 1 else "") as corpus:
                    header_detection.read_cell_rows(corpus, rows, source.options, is_csv=False)
    source.corpora[0].unread_sheets = [sheet for sheet in first_rows_by_sheet if sheet not in selected_sheets]


def _select_sheets(first_rows_by_sheet: dict[str, list[LocatedRow]], options: ReadOptions) -> list[str]:
    """Return `options.sheet`, or else the sheets with recognized column names: others hold notes or label lists."""
    sheets = list(first_rows_by_sheet)
    if not sheets:
        raise UserError("The file is empty.")
    if options.sheet:
        matching_sheets = [sheet for sheet in sheets if normalize_name(sheet) == normalize_name(options.sheet)]
        if not matching_sheets:
            raise UserError(f"There is no sheet “{options.sheet}”. The sheets are: {', '.join(sheets[:30])}.")
        return matching_sheets
    name_counts = {}
    for sheet, first_rows in first_rows_by_sheet.items():
        score, _ = header_detection.find_header(first_rows, options)
        name_counts[sheet] = score.known_name_count
    min_name_count = min(2, max(name_counts.values()))
    if not min_name_count:
        return sheets[:1]
    return [sheet for sheet in sheets if name_counts[sheet] >= min_name_count]


def _iterate_sheets(stream: TextIO) -> Iterator[tuple[str, Iterator[LocatedRow]]]:
    for sheet, rows in groupby(_parse_rows(stream), key=itemgetter(0)):
        yield sheet, ((f"row {row_number}", cells) for _, row_number, cells in rows)


def _parse_rows(stream: TextIO) -> Iterator[tuple[str, int, list[str]]]:
    """Yield the sheet name, row number and cells from each line of the decoder's output."""
    while line := stream.readline(MAX_ROW_LENGTH + 1):
        if len(line) > MAX_ROW_LENGTH:
            raise UserError(f"A row {TOO_LONG_MESSAGE}")
        yield json_values.parse_json(line)
