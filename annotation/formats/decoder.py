"""A script that converts the Excel or Parquet file on stdin to JSON Lines on stdout. `sandbox.py` runs it.

It imports no project modules, so that it starts quickly.
"""

import resource
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, time
from typing import Any

import orjson

TOO_LARGE_EXIT_CODE = 3


def iterate_excel_rows() -> Iterator[Any]:
    """Yield (sheet name, row number, cells) for each non-blank row of each visible worksheet."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    workbook = CalamineWorkbook.from_filelike(sys.stdin.buffer)
    for metadata in workbook.sheets_metadata:
        if metadata.typ != SheetTypeEnum.WorkSheet or metadata.visible != SheetVisibleEnum.Visible:
            continue
        # No variable refers to the sheet, so that its memory is freed before the next one is loaded.
        yield from _iterate_sheet_rows(workbook.get_sheet_by_name(metadata.name, load_merged_cells=True))


def _iterate_sheet_rows(sheet: Any) -> Iterator[Any]:
    """Repeat a vertically merged cell in each of its rows. An item's text often spans the rows of its votes."""
    if not sheet.end:
        return
    merged_ranges_by_top_row = defaultdict(list)
    for (top_row, left_column), (bottom_row, _) in sheet.merged_cell_ranges or ():
        column = left_column - sheet.start[1] if sheet.start else 0
        merged_ranges_by_top_row[top_row].append((column, bottom_row))
    # The text and the bottom row of the latest merged cell in each column.
    merged_cells: dict[int, tuple[str, int]] = {}
    for row_index, row in enumerate(sheet.iter_rows(preserve_errors=True)):
        cells = list(map(_format_cell, row))
        if not any(map(str.strip, cells)):
            continue
        for column, bottom_row in merged_ranges_by_top_row.get(row_index, ()):
            if 0 <= column < len(cells):
                merged_cells[column] = (cells[column], bottom_row)
        for column, (text, bottom_row) in merged_cells.items():
            if row_index <= bottom_row:
                cells[column] = text
        yield sheet.name, row_index + 1, cells


def iterate_parquet_rows() -> Iterator[Any]:
    from pyarrow import parquet

    table = parquet.ParquetFile(sys.stdin.buffer, pre_buffer=False, buffer_size=2**20)
    for batch in table.iter_batches(2000, use_threads=False):
        yield from batch.to_pylist()


def _format_cell(cell: Any) -> str:
    """Return `cell` as text. Excel keeps 15 digits, so a longer integer is written in scientific notation."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, int | float) and cell % 1 == 0:
        return str(int(cell)) if abs(cell) < 1e15 else f"{cell:.14e}"
    return cell.isoformat() if isinstance(cell, date | time) else str(getattr(cell, "value", cell))


def _serialize_unknown_type(value: Any) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def main(format_name: str, max_memory_bytes: int, max_output_bytes: int) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # macOS may reject this limit.
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_DATA, (max_memory_bytes, max_memory_bytes))
    rows = iterate_excel_rows() if format_name == "Excel" else iterate_parquet_rows()
    output_bytes = 0
    try:
        for row in rows:
            line = orjson.dumps(row, _serialize_unknown_type, orjson.OPT_APPEND_NEWLINE)
            output_bytes += sys.stdout.buffer.write(line)
            if output_bytes > max_output_bytes:
                sys.exit(TOO_LARGE_EXIT_CODE)
    except Exception as error:
        if isinstance(error, MemoryError) or "limit exceeded" in str(error):
            sys.exit(TOO_LARGE_EXIT_CODE)
        sys.exit(str(error))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
