"""Any list endpoint's rows, whole, as one CSV or Parquet file."""

import csv
import io
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from tempfile import TemporaryFile
from typing import IO, Any

import orjson
from django.http import FileResponse
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.utils import OpenApiParameter
from rest_framework.exceptions import ValidationError
from rest_framework.request import Request

from annotation.db.bulk import iter_batches
from annotation.formats.writers import WRITERS
from modeling.results.spreadsheet import format_csv_cell
from taxonomy.guideline import LABEL_SEPARATOR

DOWNLOAD_FORMATS = ("csv", "parquet")
PARQUET_BATCH_SIZE = 20_000
# Objects that are nested more deeply become JSON text.
MAX_FLATTENED_DEPTH = 2
# Checked first, because `isinstance` is slow for an abstract class.
SCALAR_TYPES = frozenset({str, int, float, bool, type(None)})


class ListDownloadSchema(AutoSchema):
    """Adds the `format` parameter and its media types to each list endpoint in the OpenAPI schema."""

    def get_override_parameters(self) -> list[Any]:
        if not self._is_downloadable():
            return []
        description = "With csv or parquet, the response is one file with every row."
        return [OpenApiParameter("format", enum=["json", *DOWNLOAD_FORMATS], description=description)]

    def get_operation(self, *args: Any, **kwargs: Any) -> Any:
        operation = super().get_operation(*args, **kwargs)
        if operation and self._is_downloadable():
            for file_format in DOWNLOAD_FORMATS:
                media_type = WRITERS[file_format].content_type.partition(";")[0]
                operation["responses"]["200"]["content"][media_type] = {
                    "schema": {"type": "string", "format": "binary"}
                }
        return operation

    def _is_downloadable(self) -> bool:
        return getattr(self.view, "action", None) in getattr(self.view, "list_actions", ())


def get_download_format(request: Request) -> str | None:
    """Return the `format` parameter, or None if the client asks for JSON pages."""
    file_format = request.query_params.get("format") or "json"
    if file_format == "json":
        return None
    if file_format not in DOWNLOAD_FORMATS:
        raise ValidationError({"format": "Choose json, csv or parquet."})
    return file_format


def build_list_download(
    request: Request, rows: Iterable[Mapping[str, Any]], file_format: str, empty_columns: Iterable[str] = ()
) -> FileResponse:
    """`empty_columns` is the header if there are no rows. The rows are spooled, because they determine the columns."""
    types_by_column: dict[str, set[type]] = defaultdict(set)
    file = TemporaryFile()  # noqa: SIM115 (the response closes it)
    with TemporaryFile() as spool:
        for row in rows:
            cells = dict(_flatten_object(row))
            for column, value in cells.items():
                types_by_column[column].add(type(value))
            spool.write(orjson.dumps(cells, option=orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY))
        spool.seek(0)
        write_rows = _write_csv if file_format == "csv" else _write_parquet
        write_rows(file, types_by_column or {column: set() for column in empty_columns}, map(orjson.loads, spool))
    file.seek(0)
    file_name = f"{request.path.rstrip('/').rpartition('/')[2]}.{file_format}"
    return FileResponse(file, as_attachment=True, filename=file_name, content_type=WRITERS[file_format].content_type)


def _flatten_object(values: Mapping[str, Any], prefix: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    """Yield `(column, scalar)`. A nested key becomes a dotted name, and a list of labels becomes “a|b”."""
    for name, value in values.items():
        column = prefix + name
        if type(value) in SCALAR_TYPES and name != "ci95":
            yield column, value
        elif name == "ci95":
            yield from zip((f"{column}.low", f"{column}.high"), value or (None, None), strict=True)
        elif isinstance(value, Mapping) and depth < MAX_FLATTENED_DEPTH:
            yield from _flatten_object(value, f"{column}.", depth + 1)
        elif not isinstance(value, Mapping | list | tuple):
            yield column, value
        elif name.endswith("labels") and all(isinstance(label, str) for label in value):
            yield column, LABEL_SEPARATOR.join(value)
        else:
            yield column, orjson.dumps(value).decode()


def _write_csv(file: IO[bytes], types_by_column: dict[str, set[type]], rows: Iterable[dict[str, Any]]) -> None:
    text_file = io.TextIOWrapper(file, encoding="utf-8", newline="")
    writer = csv.writer(text_file)
    writer.writerow(map(format_csv_cell, types_by_column))
    writer.writerows([format_csv_cell(row.get(column)) for column in types_by_column] for row in rows)
    text_file.detach()


def _write_parquet(file: IO[bytes], types_by_column: dict[str, set[type]], rows: Iterable[dict[str, Any]]) -> None:
    # Imported here, because pyarrow would add to the memory of every web process.
    import pyarrow
    import pyarrow.parquet

    column_types = {column: _choose_column_type(value_types) for column, value_types in types_by_column.items()}
    arrow_types = {bool: pyarrow.bool_(), int: pyarrow.int64(), float: pyarrow.float64(), str: pyarrow.string()}
    schema = pyarrow.schema([(column, arrow_types[column_type]) for column, column_type in column_types.items()])
    with pyarrow.parquet.ParquetWriter(file, schema) as writer:
        for batch in iter_batches(rows, PARQUET_BATCH_SIZE):
            columns = {
                column: [None if row.get(column) is None else column_type(row[column]) for row in batch]
                for column, column_type in column_types.items()
            }
            writer.write_table(pyarrow.table(columns, schema=schema))


def _choose_column_type(value_types: set[type]) -> type:
    value_types = value_types - {type(None)}
    if value_types in ({bool}, {int}):
        return value_types.pop()
    if value_types and all(value_type is int or issubclass(value_type, float) for value_type in value_types):
        return float
    return str
