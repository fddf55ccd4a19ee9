"""Convert a table's rows to items and annotators. A layout from `layouts` supplies each row's judgments."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from annotation.formats.columns import (
    NOTE_COLUMN_NAMES,
    TIMING_COLUMN_NAMES,
    ColumnAssignment,
    ToolColumns,
    resolve_text_as_id,
)
from annotation.formats.corpus import (
    ANONYMOUS_ANNOTATOR,
    EMPTY_DETAILS,
    Corpus,
    ItemRecord,
    JudgmentDetails,
    JudgmentSpool,
    has_same_words,
    hash_texts,
    validate_item,
)
from annotation.formats.detection.layout_check import LayoutCheck
from annotation.formats.detection.sample import take_sample_records
from annotation.formats.field_paths import list_nested_fields
from annotation.formats.highlight_cells import parse_highlights
from annotation.formats.inline_attributes import ConstantColumnTracker, add_attributes
from annotation.formats.layouts.registry import create_layout
from annotation.formats.limits import MAX_NAME_LENGTH, check_nesting
from annotation.formats.options import ColumnRole, ReadOptions
from annotation.formats.rows import DETAILS_KEY, SAMPLE_ROW_COUNT, RowDict, collect_sample_values
from annotation.formats.spool import Spool
from annotation.formats.token_lists import find_token_columns, join_tokens
from annotation.formats.values import (
    SPLIT_ALIASES,
    get_nonempty_values,
    infer_split_from_name,
    parse_context_fields,
    parse_id,
    parse_split,
    parse_table_labels,
    parse_texts,
)
from taxonomy.errors import Message, OptionName, UserError
from taxonomy.guideline import Shape
from taxonomy.normalization import normalize_name

# Used if a file has no annotator column.
DEFAULT_ANNOTATOR_NAME = "imported"
TOTAL_ROW_KEYS = ("total", "totals", "sum", "mean", "average")


def read_rows(
    corpus: Corpus,
    header: Sequence[str],
    records: Iterator[tuple[str, RowDict]],
    options: ReadOptions,
    tool_columns: ToolColumns | None = None,
) -> None:
    first_records = take_sample_records(records, len(header))
    corpus.sample_values = {
        column: collect_sample_values(row.get(column) for _, row in first_records[:SAMPLE_ROW_COUNT])
        for column in header
    } | corpus.sample_values
    assignment = resolve_text_as_id(ColumnAssignment(header, options, tool_columns), corpus.sample_values)
    layout_check = LayoutCheck(assignment, first_records, records)
    assignment = layout_check.assignment
    corpus.column_roles = assignment.role_by_column
    list_nested_fields(corpus, first_records)
    corpus.layout = corpus.layout or assignment.layout_description
    layout_check.check_first_records()
    assignment.validate_roles()
    records = layout_check.records
    if assignment.is_annotator_table:
        corpus.add_rows(records, partial(_add_annotator, corpus, assignment))
        return
    token_columns = find_token_columns(assignment.by_role[ColumnRole.TEXT], [row for _, row in first_records])
    reader = _RowReader(corpus, assignment, options, token_columns)
    corpus.add_rows(records, reader.add_row)
    layout_check.check_later_records()
    reader.finalize_corpus()


def _add_annotator(corpus: Corpus, assignment: ColumnAssignment, location: str, row: RowDict) -> None:
    name = parse_id(row.get(assignment.by_role[ColumnRole.ANNOTATOR][0]), "annotator")
    columns = assignment.by_role[ColumnRole.ATTRIBUTE] + assignment.by_role[ColumnRole.OTHER]
    values = get_nonempty_values(row, {column: column for column in columns})
    check_nesting(values)
    attributes = {column: value.strip() if isinstance(value, str) else value for column, value in values.items()}
    if corpus.attributes.setdefault(name, attributes) != attributes:
        raise UserError(
            Message(
                "duplicate_annotator_row",
                "“$name” has an earlier row. If the rows are judgments, name their $id and $label.",
                name=name,
                id=OptionName("id"),
                label=OptionName("label"),
            )
        )
    if group_column := assignment.get_first_column(ColumnRole.GROUP):
        _add_group(corpus, name, row.get(group_column))


def _add_group(corpus: Corpus, annotator: str, group: Any) -> None:
    if group is not None and str(group).strip():
        corpus.groups[annotator] = parse_id(group, "group")


class _RowReader:
    def __init__(
        self, corpus: Corpus, assignment: ColumnAssignment, options: ReadOptions, token_columns: list[str]
    ) -> None:
        self.corpus = corpus
        self.id_column = assignment.get_first_column(ColumnRole.ID)
        is_paired = assignment.has_paired_annotators
        self.annotator_column = None if is_paired else assignment.get_first_column(ColumnRole.ANNOTATOR)
        self.split_column = assignment.get_first_column(ColumnRole.SPLIT)
        self.group_column = assignment.get_first_column(ColumnRole.GROUP)
        self.final_column = assignment.get_first_column(ColumnRole.FINAL)
        self.context_columns = [
            assignment.get_first_column(role) for role in (ColumnRole.CONTEXT, ColumnRole.DOCUMENT, ColumnRole.POSITION)
        ]
        self.text_columns = assignment.by_role[ColumnRole.TEXT]
        self.token_columns = token_columns
        self.highlights_columns = assignment.by_role[ColumnRole.HIGHLIGHTS]
        self.label_separator = options.label_separator
        # Maps each column to its metadata field name, for `get_nonempty_values`.
        self.other_columns = {column: column for column in assignment.by_role[ColumnRole.OTHER]}
        self.attribute_columns = {column: column for column in assignment.by_role[ColumnRole.ATTRIBUTE]}

        self.default_annotator = DEFAULT_ANNOTATOR_NAME
        self.key_prefix = f"{corpus.stem} {corpus.sheet}".strip()
        if options.annotator_per_file:
            is_named_by_sheet = corpus.sheet and corpus.sheet.lower() not in SPLIT_ALIASES
            self.default_annotator = (corpus.sheet if is_named_by_sheet else corpus.stem)[:MAX_NAME_LENGTH]
            # The annotators' files all have the same rows, so a generated key must not contain the file name.
            self.key_prefix = "row"
            if not self.annotator_column and assignment.layout_role in (None, ColumnRole.ONE_HOT):
                corpus.file_annotator = self.default_annotator
        self.default_split = ""
        if self.text_columns:
            self.default_split = infer_split_from_name(corpus.sheet) or infer_split_from_name(corpus.stem)

        self.layout = create_layout(corpus, assignment, self.default_annotator)
        has_annotators = bool(self.annotator_column or corpus.file_annotator)
        self.is_long_format = has_annotators and not (assignment.tool_columns or assignment.by_role[ColumnRole.VOTES])
        # The subset of `other_columns` that belongs to judgments. Columns that vary within an item are added later.
        self.judgment_columns = self._infer_judgment_columns(assignment.tool_columns)

        if has_annotators:
            corpus.constant_columns = ConstantColumnTracker(self._list_attribute_candidates(options))
        elif self.attribute_columns:
            raise UserError(
                Message(
                    "attribute_without_annotator",
                    "“$column” is given as an annotator's attribute, but no column names the annotator. Use $option.",
                    column=next(iter(self.attribute_columns)),
                    option=OptionName("annotator"),
                )
            )

        self.row_count = 0
        # Keyed by id, or by (split, id) if the id recurs in another split.
        self.item_index_by_key: dict[str | tuple[str, str], int] = {}
        # The values of `other_columns`, parallel to `corpus.judgments`.
        self.extra_values: Spool[RowDict] = Spool(batch_size=200)
        self.last_final_label: tuple[int, tuple[str, ...]] | None = None
        # Without an id column, these detect rows that have the same text and different annotators.
        self.first_annotator_by_text_hash: dict[int, str] = {}
        self.has_shared_texts = False

        corpus.has_text_keys = self.id_column in self.text_columns
        corpus.is_wide = bool(assignment.by_role[ColumnRole.WIDE]) and not is_paired
        corpus.shape = options.shape or (Shape.RANKED if len(assignment.label_columns) > 1 else Shape.SINGLE)

    def _infer_judgment_columns(self, tool_columns: ToolColumns | None) -> set[str]:
        if tool_columns:
            return set(self.other_columns) - {tool_columns.id, *tool_columns.inputs}
        if not self.text_columns and not self.layout.has_row_per_item:
            return set(self.other_columns)
        columns = set(self.layout.judgment_columns)
        if self.is_long_format:
            columns.update(column for column in self.other_columns if normalize_name(column) in TIMING_COLUMN_NAMES)
        return columns

    def _list_attribute_candidates(self, options: ReadOptions) -> list[str]:
        excluded_names = NOTE_COLUMN_NAMES | TIMING_COLUMN_NAMES | set(map(normalize_name, options.columns))
        return [column for column in self.other_columns if normalize_name(column) not in excluded_names]

    def add_row(self, location: str, row: RowDict) -> None:
        self.row_count += 1
        if self.token_columns:
            row = row | {column: join_tokens(row.get(column)) for column in self.token_columns}
        other_values = {}
        if self.other_columns:
            other_values = get_nonempty_values(row, self.other_columns)
            check_nesting(other_values)
        item_index = self._find_or_add_item(location, row, other_values)
        if self.final_column:
            final_labels = parse_table_labels(row.get(self.final_column), self.label_separator)
            self._add_final_label(item_index, location, final_labels)
        for annotator, labels, judgment_row in self.layout.iterate_answers(row):
            details = judgment_row.get(DETAILS_KEY, EMPTY_DETAILS)
            if self.highlights_columns:
                cells = [judgment_row.get(column) for column in self.highlights_columns]
                highlights = parse_highlights(cells, self.corpus.items[item_index].texts, labels)
                details = details._replace(highlights=highlights)
            self.corpus.judgments.append((item_index, annotator, labels, location, details))
            if judgment_row is not row:
                other_values = get_nonempty_values(judgment_row, self.other_columns)
            if self.other_columns:
                self.extra_values.append(other_values)
            if annotator != ANONYMOUS_ANNOTATOR:
                self._describe_annotator(annotator, judgment_row, other_values)
            if self.annotator_column and not self.id_column and not self.layout.has_row_per_item:
                text_hash = hash(str(self.corpus.items[item_index].texts))
                if self.first_annotator_by_text_hash.setdefault(text_hash, annotator) != annotator:
                    self.has_shared_texts = True

    def _describe_annotator(self, annotator: str, row: RowDict, other_values: RowDict) -> None:
        corpus = self.corpus
        if corpus.constant_columns.columns:
            corpus.constant_columns.add_judgment(annotator, other_values)
        if self.attribute_columns and (values := get_nonempty_values(row, self.attribute_columns)):
            add_attributes(corpus.attributes.setdefault(annotator, {}), annotator, values)
        if self.is_long_format:
            corpus.annotators.add(annotator)
        if self.group_column:
            _add_group(corpus, annotator, row.get(self.group_column))

    def finalize_corpus(self) -> None:
        corpus = self.corpus
        self.layout.check_table()
        if corpus.items:
            last_item = corpus.items[len(corpus.items) - 1]
            if last_item.key.casefold() in TOTAL_ROW_KEYS and not last_item.texts:
                message = f"“{last_item.key}” looks like a row of totals. Remove it, or rename it."
                corpus.add_problem(last_item.location, message)
        if self.has_shared_texts:
            raise UserError(
                Message(
                    "missing_id_column",
                    "Several annotators share a text, but no column says it is one item."
                    " Name one with $id, or name the text's own column if equal texts are one item.",
                    id=OptionName("id"),
                )
            )
        if corpus.annotators:
            corpus.ambiguous_columns = set(self.other_columns) - self.judgment_columns
        if self.judgment_columns and corpus.judgments:
            self._move_columns_to_judgments()

    def _move_columns_to_judgments(self) -> None:
        """Move the values of `judgment_columns` from the items' metadata to `JudgmentDetails.extra`."""
        corpus = self.corpus
        corpus.remove_item_metadata(self.judgment_columns)
        judgments = corpus.judgments
        corpus.judgments = JudgmentSpool()
        for judgment, other_values in zip(judgments, self.extra_values, strict=True):
            item_index, annotator, labels, location, details = judgment
            extra = {column: value for column, value in other_values.items() if column in self.judgment_columns} or None
            # `extra` is the last field. This is faster than `_replace`.
            corpus.judgments.append((item_index, annotator, labels, location, JudgmentDetails(*details[:-1], extra)))

    def _add_final_label(self, item_index: int, location: str, labels: tuple[str, ...]) -> None:
        # The long format repeats an item's final label in each of its rows.
        if labels and (item_index, labels) != self.last_final_label:
            self.last_final_label = (item_index, labels)
            self.corpus.final_labels.append((item_index, labels, location))

    def _find_or_add_item(self, location: str, row: RowDict, other_values: RowDict) -> int:
        items = self.corpus.items
        split = self.default_split
        if self.split_column:
            split = parse_split(row.get(self.split_column)) or split
        texts = [field for column in self.text_columns for field in parse_texts(column, row.get(column))]
        if self.corpus.has_text_keys:
            key = hash_texts(texts)
        elif self.id_column:
            key = parse_id(row.get(self.id_column), "id", self.id_column)
        else:
            key = parse_id(f"{self.key_prefix}/{self.row_count}", "id")

        lookup_key: str | tuple[str, str] = key
        item_index = self.item_index_by_key.get(key)
        if item_index is not None and split and split != items.splits[item_index]:
            lookup_key = (split, key)
            if texts and lookup_key not in self.item_index_by_key and has_same_words(texts, items[item_index].texts):
                first_location = items[item_index].location
                raise UserError(f"The item “{key}” is in the split “{split}” here, but not at {first_location}.")
            item_index = self.item_index_by_key.get(lookup_key)
        if item_index is None:
            context_fields = parse_context_fields(*(row.get(name) if name else None for name in self.context_columns))
            if context_fields.position is None and (context_fields.document or not self.id_column):
                context_fields = context_fields._replace(position=self.row_count)
            item_index = self.corpus.add_item(ItemRecord(key, split, texts, other_values, location, context_fields))
            self.item_index_by_key[lookup_key] = item_index
        else:
            self._merge_into_item(item_index, texts, other_values)
        return item_index

    def _merge_into_item(self, item_index: int, texts: list[list[str]], other_values: RowDict) -> None:
        """Compare a later row with its item's first row, and store `texts` if the item has none yet."""
        item = self.corpus.items[item_index]
        if other_values != item.metadata:
            self.judgment_columns.update(
                column for column in self.other_columns if other_values.get(column) != item.metadata.get(column)
            )
        if texts and not item.texts:
            self.corpus.items[item_index] = validate_item(item._replace(texts=texts))
        elif texts and texts != item.texts and not has_same_words(texts, item.texts):
            raise UserError(
                Message(
                    "conflicting_text",
                    "The id “$key” has another text at $location. Check $id.",
                    key=item.key,
                    location=item.location,
                    id=OptionName("id"),
                )
            )
