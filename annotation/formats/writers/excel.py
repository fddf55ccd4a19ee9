"""Write an Excel workbook. Strings are written as text cells, so Excel never evaluates them as formulas."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import chain
from typing import IO, Any

import orjson
from xlsxwriter import Workbook
from xlsxwriter.worksheet import Worksheet

from annotation.formats.cells import CellGroup, ExportRow
from annotation.temporary_directories import create_temporary_directory
from taxonomy.errors import UserError

# Excel keeps 15 digits of a number.
MAX_EXACT_NUMBER = 10**15
ESCAPE_PATTERN = re.compile(r"_(?=x[0-9a-fA-F]{4})|[\x00-\x08\x0b-\x1f\ufffe\uffff]")


class EscapingWorksheet(Worksheet):  # type: ignore[misc]
    @staticmethod
    def _escape_control_characters(text: object) -> str:
        # XlsxWriter's version misses overlapping escapes, so `_x0041_x0042_` would be read as `_x0041B`.
        return ESCAPE_PATTERN.sub(lambda match: f"_x{ord(match[0]):04X}_", str(text))


def write_table(file: IO[bytes], columns: Sequence[str], batches: Iterable[list[ExportRow]]) -> None:
    with (
        create_temporary_directory() as temporary_directory,
        Workbook(file, {"constant_memory": True, "tmpdir": temporary_directory, "use_zip64": True}) as workbook,
    ):
        # A fixed date makes the output deterministic.
        workbook.set_properties({"created": datetime(2000, 1, 1)})
        sheet = workbook.add_worksheet("Export", EscapingWorksheet)
        sheet.freeze_panes(1, 1)
        for column_index, name in enumerate(columns):
            sheet.set_column(column_index, column_index, _get_column_width(name))
        header = (CellGroup(columns, columns),)
        for row_index, row in enumerate(chain([header], chain.from_iterable(batches))):
            for column_index, value in enumerate(chain.from_iterable([group.values for group in row])):
                if value is None:
                    continue
                error_code = _write_cell(sheet, row_index, column_index, value)
                if error_code:
                    item_key = row[0].values[0]
                    raise UserError(
                        f"Excel cannot hold “{columns[column_index]}” of the item “{item_key}”: a sheet has 1,048,576"
                        " rows and 16,384 columns, and a cell 32,767 characters. Choose another format."
                    )


def _get_column_width(column: str) -> int:
    if column.split(".")[0] == "text":
        return 70
    return min(max(len(column) + 2, 12), 30)


def _write_cell(sheet: Worksheet, row: int, column: int, value: Any) -> Any:
    """Return XlsxWriter's error code, or 0. The library raises no exception when it truncates a string."""
    if isinstance(value, str):
        return sheet.write_string(row, column, value)
    if isinstance(value, bool):
        return sheet.write_boolean(row, column, value)
    if isinstance(value, int | float) and abs(value) < MAX_EXACT_NUMBER:
        return sheet.write_number(row, column, value)
    return sheet.write_string(row, column, orjson.dumps(value).decode())
