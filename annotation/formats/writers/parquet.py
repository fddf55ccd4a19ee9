"""Write Parquet. A column's type depends only on its name, so the files of all splits have the same schema."""

from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Any

import orjson
import pyarrow
import pyarrow.parquet

from annotation.formats.cells import CellGroup, ExportRow
from annotation.formats.native import get_column_type

ARROW_TYPES = {str: pyarrow.string(), int: pyarrow.int64(), float: pyarrow.float64(), bool: pyarrow.bool_()}


def write_table(file: IO[bytes], columns: Sequence[str], batches: Iterable[list[ExportRow]]) -> None:
    schema = pyarrow.schema([(name, ARROW_TYPES[get_column_type(name)]) for name in columns])
    with pyarrow.parquet.ParquetWriter(file, schema, write_statistics=False) as writer:
        for rows in filter(None, batches):
            arrays = [array for groups in zip(*rows, strict=True) for array in _build_arrays(groups)]
            writer.write_table(pyarrow.Table.from_arrays(arrays, schema=schema))


def _build_arrays(groups: Sequence[CellGroup]) -> Iterator[Any]:
    """Yield an Arrow array per column. `groups` has one entry per row; each distinct group is converted only once."""
    index_by_group = {group: index for index, group in enumerate(dict.fromkeys(groups))}
    row_indexes = pyarrow.array(map(index_by_group.__getitem__, groups), pyarrow.int32())
    column_values = zip(*(group.values for group in index_by_group), strict=True)
    for column, values in zip(groups[0].columns, column_values, strict=True):
        column_type = get_column_type(column)
        cells = map(_format_cell, values) if column_type is str else values
        yield pyarrow.array(cells, ARROW_TYPES[column_type]).take(row_indexes)


def _format_cell(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else orjson.dumps(value).decode()
