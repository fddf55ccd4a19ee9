"""Writes CSV that is safe against formula injection."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import Any

import orjson

from taxonomy.normalization import is_number

# A spreadsheet evaluates a cell with one of these prefixes. The escape character, an apostrophe, is itself escaped.
FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r", "\n", "'")


def format_csv_cell(value: Any) -> str:
    if not isinstance(value, str):
        return "" if value is None else orjson.dumps(value).decode()
    return "'" + value if value.startswith(FORMULA_PREFIXES) and not is_number(value) else value


def build_csv(rows: Iterable[Iterable[Any]], header: Sequence[str]) -> bytes:
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    writer.writerow(map(format_csv_cell, header))
    writer.writerows(map(format_csv_cell, row) for row in rows)
    return buffer.getvalue().encode()
