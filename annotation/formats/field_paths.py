"""Dotted paths into nested records, such as `data.text`. A column that a path enters is replaced by its fields."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

from annotation.formats.corpus import Corpus
from annotation.formats.limits import MAX_COLUMNS, check_nesting
from annotation.formats.literals import parse_literal
from annotation.formats.options import ColumnRole
from annotation.formats.rows import SAMPLE_ROW_COUNT, RowDict, Table, check_header, collect_sample_values
from annotation.formats.spool import Spool
from taxonomy.normalization import normalize_name

MAX_LISTED_PATHS = 50


class FieldFlattener:
    """Flattens objects into their fields. A list is entered only if one of `paths` leads into it."""

    def __init__(self, paths: Sequence[str], whole_paths: Sequence[str] = ()) -> None:
        """The values at `whole_paths` are not flattened."""
        self.whole_paths = set(map(str.casefold, whole_paths))
        # Maps each proper prefix of a path to the segments that follow it.
        self.next_segments: dict[str, set[str]] = {}
        for path in paths:
            segments = path.casefold().split(".")
            for length in range(1, min(len(segments), 50)):
                self.next_segments.setdefault(".".join(segments[:length]), set()).add(segments[length])

    def iterate_fields(self, path: str, value: Any) -> Iterator[tuple[str, Any]]:
        """Yield the (path, value) pairs that replace `value`."""
        folded_path = path.casefold()
        if folded_path in self.next_segments and folded_path not in self.whole_paths:
            value = parse_literal(value)
            if isinstance(value, list):
                value = _index_list(value, self.next_segments[folded_path])
        if isinstance(value, dict) and folded_path not in self.whole_paths:
            for name, child in value.items():
                yield from self.iterate_fields(f"{path}.{name}", child)
        elif value is not None:
            yield path, value


def _index_list(elements: list[Any], segments: set[str]) -> Any:
    """Return an object keyed by index if a segment is a number. For a list of objects, return a list for each field."""
    if any(map(str.isdecimal, segments)):
        return {str(index): element for index, element in enumerate(elements)}
    if not all(isinstance(element, dict) for element in elements):
        return elements
    names = islice(dict.fromkeys(chain.from_iterable(elements)), MAX_LISTED_PATHS)
    return {name: [element.get(name) for element in elements] for name in names}


def flatten_named_paths(corpus: Corpus, table: Table) -> Table:
    """Replace each column that a path in the options enters. Otherwise its copy of the values would be metadata."""
    options = table.options
    named_paths = [(path, role) for path, role in (*options.named_columns, *options.column_patterns) if "." in path]
    if not named_paths:
        return table
    header_names = set(map(normalize_name, table.header))
    whole_paths = [
        name for name, role in (*options.named_columns, *options.column_patterns) if role != ColumnRole.OTHER
    ]
    paths = [path for path, _ in named_paths if normalize_name(path) not in header_names]
    flattener = FieldFlattener(paths, whole_paths)
    entered_names = flattener.next_segments.keys() - flattener.whole_paths
    # An ordered set of field paths for each entered column.
    paths_by_column: dict[str, dict[str, None]] = {
        column: {} for column in table.header if column.casefold() in entered_names
    }
    if not paths_by_column:
        return table
    records: Spool[tuple[str, RowDict]] = Spool(batch_size=100)

    def add_row(location: str, row: RowDict) -> None:
        check_nesting(row)
        flat_row = {column: value for column, value in row.items() if column not in paths_by_column}
        for column, column_paths in paths_by_column.items():
            if row.get(column) != "":
                fields = dict(flattener.iterate_fields(column, row.get(column)))
                flat_row.update(fields)
                if len(column_paths) <= MAX_COLUMNS:
                    column_paths.update(dict.fromkeys(fields))
        records.append((location, flat_row))

    corpus.add_rows(table.records, add_row)
    header = list(dict.fromkeys(path for column in table.header for path in paths_by_column.get(column, [column])))
    check_header(header)
    return Table(header, records, options)


def list_nested_fields(corpus: Corpus, first_records: Sequence[tuple[str, RowDict]]) -> None:
    """Add the paths inside unassigned columns to `corpus.column_roles`, so that the user can see and assign them."""
    flattener = FieldFlattener([])
    values_by_path: dict[str, list[Any]] = {}
    for _, row in first_records[:SAMPLE_ROW_COUNT]:
        for column, value in row.items():
            if isinstance(value, dict) and corpus.column_roles.get(column) == ColumnRole.OTHER:
                for path, field_value in islice(flattener.iterate_fields(column, value), MAX_LISTED_PATHS):
                    values_by_path.setdefault(path, []).append(field_value)
    for path, values in islice(values_by_path.items(), MAX_LISTED_PATHS):
        corpus.column_roles.setdefault(path, ColumnRole.OTHER)
        corpus.sample_values.setdefault(path, collect_sample_values(values))
