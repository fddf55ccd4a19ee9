"""Write JSON Lines."""

from collections.abc import Iterable, Sequence
from typing import IO

import orjson

from annotation.formats.cells import CellGroup, ExportRow, encode_row


def write_table(file: IO[bytes], columns: Sequence[str], batches: Iterable[list[ExportRow]]) -> None:
    for rows in batches:
        file.write(b"".join([b"{%b}\n" % encode_row(row, _encode_group) for row in rows]))


def _encode_group(group: CellGroup) -> bytes:
    fields = orjson.dumps(dict(zip(group.columns, group.values, strict=True)))[1:-1]
    # Escape the Unicode line separators, because some readers split lines at them.
    for separator in "\u0085\u2028\u2029":
        fields = fields.replace(separator.encode(), b"\\u%04x" % ord(separator))
    return fields
