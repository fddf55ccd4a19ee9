"""A row for each annotator and a column for each item, as survey tools and reliability matrices have it."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

from annotation.formats.columns import NOTE_COLUMN_NAMES, TEXT_COLUMN_NAMES
from annotation.formats.corpus import EMPTY_DETAILS, Corpus, ItemRecord, hash_texts
from annotation.formats.inline_attributes import add_attributes
from annotation.formats.layouts.transposed_columns import SUMMARY_NAMES, assign_transposed_columns
from annotation.formats.options import ColumnRole, ReadOptions
from annotation.formats.rows import RowDict, Table, collect_sample_values
from annotation.formats.values import get_nonempty_values, parse_id, parse_table_labels
from taxonomy.guideline import Shape
from taxonomy.normalization import normalize_name

# The number of leading rows from which the roles of the columns are inferred.
SAMPLE_ANNOTATOR_COUNT = 50


def has_item_columns(header: Iterable[str], options: ReadOptions) -> bool:
    """Return whether `header` has a text column, as the file of texts that accompanies a transposed table does."""
    text_names = {*TEXT_COLUMN_NAMES, *map(normalize_name, options.text)} - NOTE_COLUMN_NAMES
    return not text_names.isdisjoint(map(normalize_name, header))


def are_texts(names: Sequence[str]) -> bool:
    """Return whether most of the item `names` are sentences. A key must not contain its item's text."""
    return 2 * sum(len(name.split()) > 3 for name in names) > len(names)


def read_transposed_table(corpus: Corpus, table: Table) -> None:
    records = iter(table.records)
    first_records = list(islice(records, SAMPLE_ANNOTATOR_COUNT))
    rows = [row for _, row in first_records]
    corpus.layout = "A row for each annotator, a column for each item"
    corpus.sample_values = {column: collect_sample_values(row.get(column) for row in rows) for column in table.header}
    assign_transposed_columns(corpus, table, rows)
    corpus.add_rows(chain(first_records, records), _TransposedReader(corpus, table).add_row)


class _TransposedReader:
    def __init__(self, corpus: Corpus, table: Table) -> None:
        self.corpus = corpus
        self.label_separator = table.options.label_separator
        self.item_columns = self._list_columns(ColumnRole.LABEL)
        self.annotator_column = next(iter(self._list_columns(ColumnRole.ANNOTATOR)), None)
        self.group_columns = {column: column for column in self._list_columns(ColumnRole.GROUP)}
        attribute_columns = self._list_columns(ColumnRole.ATTRIBUTE) + self._list_columns(ColumnRole.OTHER)
        self.attribute_columns = {column: column for column in attribute_columns}
        self.item_index_by_name: dict[str, int] = {}
        self.row_count = 0
        corpus.shape = table.options.shape or Shape.SINGLE
        corpus.has_text_keys = are_texts(self.item_columns)
        # Like a wide table's column names, row numbers may mean other annotators in another round.
        corpus.is_wide = self.annotator_column is None

    def _list_columns(self, role: ColumnRole) -> list[str]:
        return [column for column, column_role in self.corpus.column_roles.items() if column_role == role]

    def add_row(self, location: str, row: RowDict) -> None:
        corpus = self.corpus
        self.row_count += 1
        annotator = f"row {self.row_count}"
        if self.annotator_column:
            annotator = parse_id(row.get(self.annotator_column), "annotator")
        if normalize_name(annotator) in SUMMARY_NAMES:
            corpus.skipped_counts["Rows of totals"] += 1
            return
        for name, cell in self._iterate_item_cells(row):
            item_index = self._find_or_add_item(name, location)
            if labels := parse_table_labels(cell, self.label_separator):
                corpus.judgments.append((item_index, annotator, labels, location, EMPTY_DETAILS))
        if values := get_nonempty_values(row, self.attribute_columns):
            add_attributes(corpus.attributes.setdefault(annotator, {}), annotator, values)
        for group in get_nonempty_values(row, self.group_columns).values():
            corpus.groups[annotator] = parse_id(group, "group")

    def _iterate_item_cells(self, row: RowDict) -> Iterator[tuple[str, Any]]:
        """Yield (item name, cell). A column may hold an object from item to label."""
        for column in self.item_columns:
            cell = row.get(column)
            if isinstance(cell, dict):
                yield from cell.items()
            else:
                yield column, cell

    def _find_or_add_item(self, name: str, location: str) -> int:
        if name not in self.item_index_by_name:
            texts = [["text", name]] if self.corpus.has_text_keys else []
            key = hash_texts(texts) if texts else parse_id(name, "id")
            self.item_index_by_name[name] = self.corpus.add_item(ItemRecord(key, "", texts, {}, location))
        return self.item_index_by_name[name]
