"""Export rows.

A row is a tuple of cell groups, such as the item's, the annotator's and the answer's. Most groups recur in many rows,
so each caches its encoded bytes.
"""

from collections.abc import Callable, Sequence
from typing import Any


class CellGroup:
    __slots__ = ("columns", "encoded", "values")

    def __init__(self, columns: Sequence[str], values: Sequence[Any]) -> None:
        self.columns = columns
        self.values = values
        self.encoded: bytes | None = None

    def encode_and_cache(self, encoder: Callable[["CellGroup"], bytes]) -> bytes:
        self.encoded = encoder(self)
        return self.encoded


ExportRow = tuple[CellGroup, ...]


def encode_row(row: ExportRow, encoder: Callable[[CellGroup], bytes]) -> bytes:
    return b",".join([group.encoded or group.encode_and_cache(encoder) for group in row])
