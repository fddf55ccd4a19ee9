"""Write CSV."""

import csv
from collections.abc import Iterable, Sequence
from types import SimpleNamespace
from typing import IO

from annotation.formats.cells import CellGroup, ExportRow, encode_row
from modeling.results.spreadsheet import format_csv_cell


def write_table(file: IO[bytes], columns: Sequence[str], batches: Iterable[list[ExportRow]]) -> None:
    # `writerow` returns the result of its file's `write` method, which here is the encoded line.
    writer = csv.writer(SimpleNamespace(write=str.encode))

    def encode_group(group: CellGroup) -> bytes:
        line: bytes = writer.writerow(map(format_csv_cell, group.values))
        return line.removesuffix(b"\r\n")

    file.write(encode_group(CellGroup(columns, columns)) + b"\r\n")
    for rows in batches:
        lines = [encode_row(row, encode_group) for row in rows]
        # The empty element terminates the last line.
        file.write(b"\r\n".join([*lines, b""]))
