"""The base class of export tables. Rows are produced in batches, so memory use does not grow with the row count."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import chain, compress
from typing import IO, Any, ClassVar

from annotation.db.bulk import build_id_list_sql, iter_raw_batches, parse_json
from annotation.formats import native
from annotation.formats.cells import CellGroup, ExportRow
from annotation.formats.writers import TableWriter
from annotation.models import Item, Outcome
from annotation.workflow.exporting.scope import ExportScope
from annotation.workflow.progress import report_progress
from annotation.workflow.projects.project_setup import get_level_layer_id
from taxonomy.guideline import Guideline, pack_answer, unpack_answer

BATCH_SIZE = 10_000


class ColumnGroup:
    """Adjacent columns, without those that the scope's privacy options omit."""

    def __init__(self, scope: ExportScope, *columns: str) -> None:
        self.inclusion_mask = list(map(scope.is_column_included, columns))
        self.columns = list(compress(columns, self.inclusion_mask))

    def build_cells(self, *values: Any) -> CellGroup:
        """`values` has one value for each column passed to the constructor, including the omitted ones."""
        return CellGroup(self.columns, tuple(compress(values, self.inclusion_mask)))


class ExportTable(ABC):
    """A row has leading columns (the item), middle columns (per subclass) and trailing ones (context, metadata)."""

    title: ClassVar[str]
    description: ClassVar[str]
    # The singular noun for one row, as in “3 judgments”.
    row_noun: ClassVar[str]

    def __init__(self, scope: ExportScope) -> None:
        self.scope = scope
        self.layer = scope.layer
        self.project = scope.layer.project
        text_columns = map(native.get_text_column_name, self.project.text_fields)
        self.leading_group = ColumnGroup(scope, *native.ITEM_COLUMNS, *text_columns)
        self.context_columns = native.CONTEXT_COLUMNS if self.project.has_context else ()
        metadata_columns = [native.METADATA_PREFIX + name for name in self.project.metadata_fields]
        self.trailing_group = ColumnGroup(scope, *self.context_columns, *metadata_columns)
        self.versions = self.layer.versions.in_bulk()
        self.get_answer_cells = cache(self._build_answer_cells)

    @property
    def guideline(self) -> Guideline:
        """The current scheme of the table's labels."""
        return self.layer.guideline

    def get_version_guideline(self, version_id: int) -> Guideline:
        """Return the scheme that gives the categories of a label from the guideline version `version_id`."""
        return self.versions[version_id].guideline

    @abstractmethod
    def get_middle_columns(self) -> list[str]: ...

    @abstractmethod
    def iter_row_batches(self) -> Iterator[list[ExportRow]]: ...

    @abstractmethod
    def has_rows(self) -> bool: ...

    @abstractmethod
    def get_min_row_count(self, counts: dict[str, int]) -> int:
        """Return a lower bound on the row count. `counts` is the result of `scope.count_rows()`."""

    def write_rows(self, file: IO[bytes], writer: TableWriter, expected_count: int = 0) -> int:
        """Write the table to `file`, and return its row count. `expected_count` is only for the progress."""
        row_count = 0

        def iter_counted_batches() -> Iterator[list[ExportRow]]:
            nonlocal row_count
            for rows in self.iter_row_batches():
                row_count += len(rows)
                fraction = min(row_count / expected_count, 1) if expected_count else None
                report_progress(f"{self.title}: writing row {row_count:,}", fraction)
                yield rows

        columns = [*self.leading_group.columns, *self.get_middle_columns(), *self.trailing_group.columns]
        if denied_columns := [column for column in columns if not self.scope.is_column_included(column)]:
            raise ValueError(f"The columns {denied_columns} are not in the export's allow-list.")
        writer.write_table(file, columns, iter_counted_batches())
        return row_count

    def build_item_cells(self, item_ids: Iterable[int]) -> tuple[dict[int, CellGroup], dict[int, ExportRow]]:
        """Return the leading cells and the trailing cells, each by item id."""
        id_list = build_id_list_sql(item_ids)
        level_outcomes = Outcome.objects.filter(layer=get_level_layer_id(self.layer), item__in=id_list)
        levels_by_item = dict(level_outcomes.values_list("item_id", "level"))
        items = Item.objects.filter(pk__in=id_list)
        item_rows = items.values_list("pk", "key", "split", "texts", "metadata", *self.context_columns)
        rows = chain.from_iterable(iter_raw_batches(item_rows, BATCH_SIZE))
        get_trailing_cells = cache(self._build_trailing_cells)
        leading = {}
        trailing = {}
        for item_id, key, split, texts_json, *trailing_values in rows:
            texts = map(dict(parse_json(texts_json)).get, self.project.text_fields)
            level = levels_by_item.get(item_id) or None
            leading[item_id] = self.leading_group.build_cells(
                self.scope.anonymize_key(key), split or None, level, *texts
            )
            trailing[item_id] = get_trailing_cells(*trailing_values)
        return leading, trailing

    def get_layer_values(self, version_id: int) -> tuple[str, str, int]:
        """Return the values of `native.LAYER_COLUMNS`."""
        return self.layer.name, self.guideline.shape.value, self.versions[version_id].number

    def _build_trailing_cells(self, metadata_json: str, *context_values: Any) -> ExportRow:
        if not self.trailing_group.columns:
            return ()
        if context_values:
            context, document, position = context_values
            context_values = (context, self.scope.anonymize_document(document), position)
        metadata_values = map(parse_json(metadata_json).get, self.project.metadata_fields)
        return (self.trailing_group.build_cells(*context_values, *metadata_values),)

    def _build_answer_cells(self, packed_answer: str, version_id: int) -> CellGroup:
        """Categories come from the guideline version `version_id`, and label names from the current version."""
        guideline = self.get_version_guideline(version_id)
        answer = unpack_answer(packed_answer)
        primary = guideline.get_primary_labels(answer)
        secondary = answer[len(primary) :]
        names = tuple(self.guideline.labels_by_key[key].name for key in primary)
        primary_categories: tuple[str, ...] = ()
        secondary_categories: tuple[str, ...] = ()
        if guideline.categories:
            primary_categories = tuple(map(guideline.get_category, primary))
            secondary_categories = tuple(map(guideline.get_category, secondary))
        values = (primary, secondary, names, primary_categories, secondary_categories)
        return CellGroup(native.ANSWER_COLUMNS, [pack_answer(value) or None for value in values])


def rebatch_by_item(batches: Iterable[Sequence[tuple[Any, ...]]]) -> Iterator[list[tuple[Any, ...]]]:
    """Move batch boundaries so that no item spans two batches. Rows must be sorted by `row[0]`, the item id."""
    pending: list[tuple[Any, ...]] = []
    for batch in batches:
        boundary = 0
        while pending and boundary < len(batch) and batch[boundary][0] == pending[-1][0]:
            boundary += 1
        pending += batch[:boundary]
        if boundary < len(batch):
            if pending:
                yield pending
            pending = list(batch[boundary:])
    if pending:
        yield pending


def get_source_name(is_model: bool) -> str:
    return "model" if is_model else "person"
