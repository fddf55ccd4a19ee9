"""Read a sequence of objects, as in JSON, JSON Lines and Parquet, as a table with a column for every key."""

from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any, TextIO

from annotation.formats import json_values, table_reader
from annotation.formats.corpus import Corpus
from annotation.formats.limits import MAX_COLUMNS, MAX_ROW_LENGTH, TOO_LONG_MESSAGE
from annotation.formats.options import ReadOptions
from annotation.formats.rows import RowDict
from annotation.formats.spool import Spool
from taxonomy.errors import UserError


def read_objects(corpus: Corpus, records: Iterable[tuple[str, Any]], options: ReadOptions) -> None:
    """`records` yields each value with its location. They are spooled, because the last may still add a column."""
    header: dict[str, Any] = {}
    rows: Spool[tuple[str, RowDict]] = Spool(batch_size=20)

    def add_row(location: str, row: Any) -> None:
        if not isinstance(row, dict):
            raise UserError("Expected an object with named fields, such as “id” and “text”.")
        if len(header) <= MAX_COLUMNS:
            header.update(dict.fromkeys(row))
        rows.append((location, row))

    corpus.add_rows(records, add_row)
    if rows:
        table_reader.read_table(corpus, list(header), rows, options)


def read_json_lines(corpus: Corpus, stream: TextIO, options: ReadOptions, location_prefix: str = "line") -> None:
    read_objects(corpus, _parse_json_lines(corpus, stream, location_prefix), options)


def _parse_json_lines(corpus: Corpus, stream: TextIO, location_prefix: str) -> Iterator[tuple[str, Any]]:
    for line_number in count(1):
        line = stream.readline(MAX_ROW_LENGTH + 1)
        if not line:
            return
        location = f"{location_prefix} {line_number}"
        if len(line) > MAX_ROW_LENGTH:
            raise UserError(f"At {location}: The record {TOO_LONG_MESSAGE}")
        try:
            if not line.isspace():
                yield location, json_values.parse_json(line)
        except UserError as error:
            corpus.add_problem(location, error.message)
