"""Matching the files' items to each other and to the stored items."""

from array import array
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from annotation.db.bulk import dump_json, insert_rows, iter_batches
from annotation.db.search_index import index_items, unindex_items
from annotation.formats import ImportProgressCallback
from annotation.formats.corpus import Corpus, ItemContextFields, ItemRecord, has_same_words
from annotation.formats.spool import Spool
from annotation.models import Item, Project
from annotation.workflow.importing.alignment import to_comparable_text
from annotation.workflow.importing.errors import ImportErrorCollector
from annotation.workflow.importing.pending import PendingImport, WriteSteps
from annotation.workflow.importing.report import ImportReport
from annotation.workflow.importing.undo_log import MAX_ID, FilledItemFields, UndoLog, get_last_id
from annotation.workflow.items.redaction import ERASED_PLACEHOLDER, ErasureFilter
from taxonomy.errors import Message, OptionName, UserError

BATCH_SIZE = 2000
PREVIEW_ITEM_COUNT = 3
ITEM_COLUMNS = ("project_id", "key", "split", "texts", "metadata", *ItemContextFields._fields)
EMPTY_CONTEXT = ItemContextFields()

# One occurrence of an item: a corpus, and an index into its `items`.
ItemSource = tuple[Corpus, int]


@dataclass(slots=True)
class PlannedItem:
    """The state of an item after the import."""

    key: str
    split: str
    texts: list[list[str]]
    metadata: dict[str, Any]
    context_fields: ItemContextFields
    # 0 for a new item.
    pk: int = 0
    # The empty model fields that the files fill in, and the metadata keys that they add.
    filled_fields: list[str] = field(default_factory=list)
    new_metadata_fields: list[str] = field(default_factory=list)
    # True if the files overwrite metadata or context.
    is_replaced: bool = False


class ItemPlan:
    """Each distinct item of the import has an item index. Planned judgments use it, because a new item has no id."""

    def __init__(
        self,
        project: Project,
        corpora: list[Corpus],
        report: ImportReport,
        errors: ImportErrorCollector,
        progress: ImportProgressCallback,
        *,
        update: bool,
    ) -> None:
        self.project = project
        self.corpora = corpora
        self.report = report
        self.errors = errors
        self.update = update
        self.stored_items = Item.objects.filter(project=project.pk)
        self.has_stored_items = self.stored_items.exists()
        self.indexes_by_key: dict[str, int] = {}
        # For each corpus, the item index of each of its records.
        self.indexes_by_corpus: dict[Corpus, array[int]] = {}
        # Item index -> id, or 0 until the item is stored.
        self.item_ids = array("q")
        self.erasure_filter = ErasureFilter(project)
        # The indexes of the items whose texts were erased.
        self.erased_indexes: set[int] = set()
        self.preview_items: list[PlannedItem] = []
        # The rows of new and of changed items, with the columns `ITEM_COLUMNS`.
        self.new_rows: Spool[tuple[Any, ...]] = Spool(batch_size=500)
        self.changed_rows: Spool[tuple[Any, ...]] = Spool(batch_size=500)
        # (filled_fields, new_metadata_fields) -> item ids, for the undo log.
        self.ids_by_filled_fields: dict[tuple[tuple[str, ...], tuple[str, ...]], list[int]] = defaultdict(list)
        # The new values of these project fields. The dicts are used as ordered sets.
        self.text_fields = dict.fromkeys(project.text_fields)
        self.metadata_fields = dict.fromkeys(project.metadata_fields)
        self.has_context = project.has_context
        self._assign_indexes()
        self._plan_items(progress)

    def start_undo_log(self, undo_log: UndoLog) -> None:
        if self.new_rows or self.changed_rows:
            undo_log["items"] = (get_last_id(Item), MAX_ID)
            undo_log["has_replaced"] = bool(self.report.replaced_items)

    def store_items(self, pending: PendingImport, undo_log: UndoLog) -> WriteSteps:
        """Insert and update the items, and complete `item_ids`."""
        if "items" not in undo_log:
            return
        last_id, _ = undo_log["items"]
        total_count = len(self.new_rows) + len(self.changed_rows)
        stored_count = 0
        for rows in self.new_rows.iterate_batches():
            insert_rows(Item, ITEM_COLUMNS, rows)
            inserted_items = self.stored_items.filter(pk__gt=last_id)
            index_items(inserted_items)
            for key, item_id in inserted_items.values_list("key", "pk"):
                self.item_ids[self.indexes_by_key[key]] = item_id
                last_id = max(last_id, item_id)
            stored_count += len(rows)
            yield "Storing items", stored_count / total_count

        undo_log["filled"] = [
            FilledItemFields(ids=item_ids, fields=list(field_names), metadata=list(metadata_keys))
            for (field_names, metadata_keys), item_ids in self.ids_by_filled_fields.items()
        ]
        pending.add_undo_record({"filled": undo_log["filled"]})
        fills_texts = any("texts" in field_names for field_names, _ in self.ids_by_filled_fields)
        for rows in self.changed_rows.iterate_batches():
            items = Item.objects.filter(pk__in=[self.item_ids[self.indexes_by_key[row[1]]] for row in rows])
            if self.report.replaced_items:
                old_rows = items.values("pk", "metadata", *ItemContextFields._fields)
                pending.add_undo_record({"replaced": {str(values.pop("pk")): values for values in map(dict, old_rows)}})
            if fills_texts:
                unindex_items(items)
            insert_rows(Item, ITEM_COLUMNS, rows, conflict_columns=("project_id", "key"))
            if fills_texts:
                index_items(items)
            stored_count += len(rows)
            yield "Storing items", stored_count / total_count

    def store_project_fields(self, undo_log: UndoLog) -> None:
        if "items" not in undo_log:
            return
        project_fields: dict[str, Any] = {
            "text_fields": list(self.text_fields),
            "metadata_fields": list(self.metadata_fields),
            "has_context": self.has_context,
        }
        undo_log["project_fields"] = {name: getattr(self.project, name) for name in project_fields}
        Project.objects.filter(pk=self.project.pk).update(**project_fields)

    def _iter_keys_with_split(self) -> Iterator[tuple[str, str]]:
        """Yield (key, split) for each record that has a split."""
        for corpus in self.corpora:
            for key, split in zip(corpus.items.keys, corpus.items.splits, strict=True):
                if split:
                    yield key, split

    def _load_stored_splits(self) -> dict[str, str]:
        """Return key -> split for the stored items that match a record, as `key` or as `split/key`."""
        stored_splits: dict[str, str] = {}
        if self.has_stored_items:
            keys = (variant for key, split in self._iter_keys_with_split() for variant in (key, f"{split}/{key}"))
            for batch in iter_batches(keys, BATCH_SIZE):
                stored_splits.update(self.stored_items.filter(key__in=batch).values_list("key", "split"))
        return stored_splits

    def _assign_indexes(self) -> None:
        stored_splits = self._load_stored_splits()
        first_splits = {key: split for key, split in stored_splits.items() if split}
        # If any key occurs in two splits, the files' ids restart in each split, and keys become `split/key`.
        ids_restart = any(first_splits.setdefault(key, split) != split for key, split in self._iter_keys_with_split())

        def resolve_key(key: str, split: str) -> str:
            """A stored item retains its key, regardless of which other files are imported with it."""
            prefixed_key = f"{split}/{key}"
            if prefixed_key in stored_splits or (ids_restart and stored_splits.get(key) not in ("", split)):
                return prefixed_key
            return key

        indexes = self.indexes_by_key
        for corpus in self.corpora:
            keys_and_splits = zip(corpus.items.keys, corpus.items.splits, strict=True)
            keys = (resolve_key(key, split) if split else key for key, split in keys_and_splits)
            self.indexes_by_corpus[corpus] = array("q", (indexes.setdefault(key, len(indexes)) for key in keys))

    def _iter_item_sources(self) -> Iterator[list[ItemSource]]:
        """Yield the occurrences of each item, in the order of the item indexes."""
        # To save memory, an occurrence is packed into one integer: record_index * corpus_count + corpus_index.
        corpus_count = len(self.corpora)
        first_sources = array("q")
        later_sources: dict[int, array[int]] = defaultdict(lambda: array("q"))
        for corpus_index, corpus in enumerate(self.corpora):
            for record_index, item_index in enumerate(self.indexes_by_corpus[corpus]):
                packed_source = record_index * corpus_count + corpus_index
                if item_index == len(first_sources):
                    first_sources.append(packed_source)
                else:
                    later_sources[item_index].append(packed_source)
        for item_index, first_source in enumerate(first_sources):
            packed_sources = (first_source, *later_sources.pop(item_index, ()))
            yield [(self.corpora[packed % corpus_count], packed // corpus_count) for packed in packed_sources]

    def _plan_items(self, progress: ImportProgressCallback) -> None:
        corpora_with_texts = {corpus for corpus in self.corpora if corpus.items.has_texts}
        requires_texts = bool(self.project.text_fields or corpora_with_texts)
        text_hashes: set[int] = set()
        for batch in iter_batches(zip(self.indexes_by_key, self._iter_item_sources(), strict=True), BATCH_SIZE):
            progress("Checking items", len(self.item_ids) / len(self.indexes_by_key))
            stored_items = self._load_stored_items([key for key, _ in batch])
            for key, sources in batch:
                item = self._merge_sources(key, stored_items.get(key), sources)
                lacks_text = requires_texts and not item.pk and not item.texts
                if lacks_text and not any(corpus in corpora_with_texts for corpus, _ in sources):
                    corpus, record_index = sources[0]
                    message = f"The project has no item “{key}”, and this file gives no text for it."
                    self.errors.add_error(corpus.full_name, corpus.items[record_index].location, message)
                self._update_report(item, text_hashes)
                self._stage_item(item)
        self.report.erased_items = len(self.erased_indexes)

    def _load_stored_items(self, keys: list[str]) -> dict[str, PlannedItem]:
        if not self.has_stored_items:
            return {}
        fields = ("key", "split", "texts", "metadata", "pk", *ItemContextFields._fields)
        rows = self.stored_items.filter(key__in=keys).values_list(*fields)
        return {
            key: PlannedItem(key, split, texts, metadata, ItemContextFields(*context_values), pk)
            for key, split, texts, metadata, pk, *context_values in rows
        }

    def _merge_sources(self, key: str, item: PlannedItem | None, sources: list[ItemSource]) -> PlannedItem:
        """Merge the records of `sources` into `item`, which is None if no item with `key` is stored."""
        for corpus, record_index in sources:
            unredacted_record = corpus.items[record_index]
            record = self.erasure_filter.redact_record(key, unredacted_record)
            if key in self.erasure_filter.erased_keys or record.texts != unredacted_record.texts:
                # The item is not staged yet, so its index is the length of `item_ids`.
                self.erased_indexes.add(len(self.item_ids))
            if item is None:
                item = PlannedItem(key, record.split, record.texts, record.metadata, record.context_fields)
                continue
            try:
                self._merge_record(item, record)
            except UserError as error:
                self.errors.add_error(corpus.full_name, record.location, error.message)
        assert item
        return item

    def _merge_record(self, item: PlannedItem, record: ItemRecord) -> None:
        if item.texts and record.texts and item.texts != record.texts and not has_same_words(item.texts, record.texts):
            raise UserError(
                Message(
                    "conflicting_text",
                    "The item “$item_key” already has another text, which its judgments are about. Check $id.",
                    item_key=item.key,
                    id=OptionName("id"),
                )
            )

        # Fill in the values that the item lacks.
        for name in ("split", "texts"):
            if getattr(record, name) and not getattr(item, name):
                setattr(item, name, getattr(record, name))
                item.filled_fields.append(name)
        added_metadata = {name: value for name, value in record.metadata.items() if name not in item.metadata}
        item.metadata = item.metadata | added_metadata
        item.new_metadata_fields.extend(added_metadata)
        old_context = item.context_fields._asdict()
        new_context = {
            name: value for name, value in record.context_fields._asdict().items() if value not in ("", None)
        }
        added_context = {name: value for name, value in new_context.items() if old_context[name] in ("", None)}
        filled_context = old_context | added_context
        item.context_fields = ItemContextFields(**filled_context)
        item.filled_fields.extend(added_context)

        # Overwrite the values that differ, if `update` is set.
        changed_metadata = {
            name: value
            for name, value in record.metadata.items()
            if to_comparable_text(item.metadata[name]) != to_comparable_text(value)
        }
        # Never overwrite a redacted value. The file may still contain the erased text, and the erasure filter does
        # not recognize a single field of a multi-field item.
        if self.erasure_filter.erased_keys:
            changed_metadata = {
                name: value
                for name, value in changed_metadata.items()
                if ERASED_PLACEHOLDER not in to_comparable_text(item.metadata[name])
            }
            new_context = {
                name: value for name, value in new_context.items() if ERASED_PLACEHOLDER not in str(old_context[name])
            }
        if self.update and (changed_metadata or filled_context != old_context | new_context):
            item.metadata = item.metadata | changed_metadata
            item.context_fields = ItemContextFields(**(old_context | new_context))
            item.is_replaced = True
        elif changed_metadata:
            self.report.kept_metadata += 1

    def _update_report(self, item: PlannedItem, text_hashes: set[int]) -> None:
        """Count `item`. `text_hashes` accumulates the hashes of the new items' texts, to detect duplicates."""
        report = self.report
        if item.pk:
            report.known_items += 1
            if item.is_replaced:
                report.replaced_items += 1
            if item.filled_fields or item.new_metadata_fields:
                report.completed_items += 1
            return
        report.new_items += 1
        if not item.texts:
            report.textless_items += 1
            return
        text_hash = hash(tuple([text for _, text in item.texts]))
        if text_hash in text_hashes:
            report.duplicate_texts += 1
        text_hashes.add(text_hash)

    def _stage_item(self, item: PlannedItem) -> None:
        """Record the id of `item`, and queue its row for `store_items` if it is new or changed."""
        self.item_ids.append(item.pk)
        if len(self.preview_items) < PREVIEW_ITEM_COUNT:
            self.preview_items.append(item)
        if item.pk:
            if not (item.filled_fields or item.new_metadata_fields or item.is_replaced):
                return
            self.ids_by_filled_fields[tuple(item.filled_fields), tuple(item.new_metadata_fields)].append(item.pk)
        texts_json = dump_json(item.texts)
        metadata_json = dump_json(item.metadata)
        rows = self.changed_rows if item.pk else self.new_rows
        rows.append((self.project.pk, item.key, item.split, texts_json, metadata_json, *item.context_fields))
        for name, _ in item.texts:
            self.text_fields[name] = None
        for name in item.metadata:
            self.metadata_fields[name] = None
        if item.context_fields != EMPTY_CONTEXT:
            self.has_context = True
