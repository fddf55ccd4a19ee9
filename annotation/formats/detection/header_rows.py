"""Refuse a table whose supposed header is data, or whose first data row is a second header."""

import re
from collections import Counter
from collections.abc import Sequence

from annotation.formats.detection.sample import ColumnProfile
from taxonomy.errors import Message, OptionName, UserError

MIN_ROW_COUNT = 3
MAX_COMPARED_COLUMNS = 100

LocatedCells = tuple[str, list[str]]


def list_possible_names(rows: Sequence[LocatedCells]) -> list[list[str]]:
    """Return each row's cells that may be column names. A label such as “comment” is not one."""
    distinct_rows = {tuple(cells[:MAX_COMPARED_COLUMNS]) for _, cells in rows}
    row_counts = Counter(cell for cells in distinct_rows for cell in set(cells))
    return [
        [] if index and cells[0].isdecimal() else [cell for cell in cells if row_counts[cell] < MIN_ROW_COUNT]
        for index, (_, cells) in enumerate(rows)
    ]


def check_header_rows(rows: Sequence[LocatedCells], *, has_known_names: bool) -> None:
    """`rows` starts with the supposed header."""
    if not has_known_names:
        _check_missing_header(rows)
    # A header that is repeated below itself is skipped anyway.
    _check_second_header([row for row in rows if row[1] != rows[0][1]])


def _check_missing_header(rows: Sequence[LocatedCells]) -> None:
    location, header_cells = rows[0]
    columns = _profile_columns(rows)
    label_columns = [column for column in columns if _has_recurring_values(column.values[1:])]
    has_duplicates = _has_recurring_values(header_cells)
    if (len(rows) <= MIN_ROW_COUNT and not has_duplicates) or not label_columns:
        return
    names = [column.values[0] for column in label_columns if column.values[0]]
    labels = {value for column in label_columns for value in column.values[1:]}
    # Annotators, items and the points of a scale may be named by ascending numbers.
    is_numbered = len(names) > 2 and all(map(str.isdecimal, names)) and names == sorted(set(names), key=int)
    if names and sum(name in labels for name in names) > len(names) / 2 and not is_numbered:
        raise UserError(
            Message(
                "missing_header",
                "The table has no header: $location holds values such as “$value”. Import with $header_row.",
                location=location,
                value=next(header_cells[int(column.name)] for column in label_columns if column.values[0])[:60],
                header_row=OptionName("header_row", "0"),
            )
        )


def _check_second_header(rows: Sequence[LocatedCells]) -> None:
    """`rows` are those below the header. Raise if the first has a name above every column of numbers or labels."""
    if len(rows) <= MIN_ROW_COUNT:
        return
    columns = _profile_columns(rows)
    labels = {value for column in columns if _has_recurring_values(column.values[1:]) for value in column.values[1:]}
    name_count = 0
    lacks_id = False
    for column in columns:
        name, *values = column.values
        is_name = bool(name) and name not in labels and any(map(str.isalpha, name))
        if all(map(str.isdecimal, values)) and len(set(values)) > 1:
            if name and not is_name:
                return
            lacks_id |= not _has_recurring_values(values) or column is columns[0]
            name_count += is_name
        elif name and all(re.fullmatch(r"\S*[0-9]\S*", value) for value in column.values if value):
            return
        elif _has_recurring_values(values):
            if name in values and name:
                return
            name_count += is_name
        elif not name and all(values):
            lacks_id = True
    names = [column.values[0] for column in columns if column.values[0]]
    has_distinct_names = len(set(names)) == len(names)
    if name_count >= 2 and (lacks_id or (has_distinct_names and len(labels) <= len(rows) / 2)):
        location, cells = rows[0]
        raise UserError(
            Message(
                "second_header",
                "The header has two rows: $location holds names such as “$value”. Import with $header_row.",
                location=location,
                value=next(cell for cell in reversed(cells) if cell.strip())[:60],
                header_row=OptionName("header_row", location.split()[-1]),
            )
        )


def _profile_columns(rows: Sequence[LocatedCells]) -> list[ColumnProfile]:
    """Each profile is named by its column's index."""
    return [
        ColumnProfile(str(index), [cells[index] if index < len(cells) else "" for _, cells in rows])
        for index in range(min(len(rows[0][1]), MAX_COMPARED_COLUMNS))
    ]


def _has_recurring_values(values: Sequence[str]) -> bool:
    filled_values = list(filter(None, values))
    return 0 < len(set(filled_values)) < len(filled_values)
