"""Take the header from the row that `ReadOptions.header_row` names."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice

from annotation.formats.rows import LocatedRow
from taxonomy.errors import Message, OptionName, UserError

# In a file with no header, the widest of this many leading rows sets the number of columns.
WIDTH_SAMPLE_ROW_COUNT = 1000


def get_row_number(row: LocatedRow) -> int:
    """Return the 1-based number of the row's first line in a text file, or of the row in a sheet."""
    location, _ = row
    return int(location.split()[-1])


def take_header(rows: Iterator[LocatedRow], header_row: int) -> tuple[list[str], Iterator[LocatedRow]]:
    """Return the header's cells and the data rows. If `header_row` is 0, the cells are blank.

    If row `header_row` is blank, the next non-blank row is the header.
    """
    if not header_row:
        first_rows = list(islice(rows, WIDTH_SAMPLE_ROW_COUNT))
        return [""] * max(len(cells) for _, cells in first_rows), chain(first_rows, rows)
    upper_cells: list[str] = []
    for row in rows:
        _, cells = row
        if get_row_number(row) >= header_row:
            return _merge_header_rows(upper_cells, cells), _skip_qualtrics_rows(rows)
        upper_cells = cells
    raise UserError(
        Message(
            "header_row_beyond_end",
            "The table ends before row $number. Check $header_row.",
            number=f"{header_row:,}",
            header_row=OptionName("header_row"),
        )
    )


def _merge_header_rows(upper_cells: list[str], cells: list[str]) -> list[str]:
    """Complete blank and duplicate names from the row above, whose cells apply rightward until the next one."""
    upper_names = [cell.strip() for cell in upper_cells] + [""] * len(cells)
    # A row with one cell is a title.
    if sum(map(bool, upper_names)) < 2:
        return cells
    name_counts = Counter(cell.strip() for cell in cells)
    names = []
    group_name = ""
    for upper_name, name in zip(upper_names, map(str.strip, cells), strict=False):
        group_name = upper_name or group_name
        if not name:
            names.append(upper_name)
        elif name_counts[name] > 1:
            names.append(f"{group_name} {name}".strip())
        else:
            names.append(name)
    return names


def _skip_qualtrics_rows(rows: Iterator[LocatedRow]) -> Iterator[LocatedRow]:
    """Qualtrics writes three header rows: the names, the questions, and a JSON object for each column."""
    first_rows = list(islice(rows, 2))
    for index, (_, cells) in enumerate(first_rows):
        if cells[0].startswith('{"ImportId"'):
            return chain(first_rows[index + 1 :], rows)
    return chain(first_rows, rows)
