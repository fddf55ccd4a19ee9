"""Deciding which of the files' other columns describe annotators, and moving them to the annotators' attributes."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from annotation.formats.corpus import ANONYMOUS_ANNOTATOR, Corpus
from annotation.formats.inline_attributes import DEMOGRAPHIC_COLUMN_NAMES
from annotation.formats.options import ColumnRole
from annotation.models import Annotator, Project
from taxonomy.normalization import normalize_name

# The number of stored annotators from which the project's attribute names are collected.
STORED_SAMPLE_SIZE = 1000


def extract_inline_attributes(project: Project, corpora: list[Corpus]) -> None:
    """Modify `corpora`: move each column that describes the annotators out of the items and the judgments."""
    columns = dict.fromkeys(column for corpus in corpora for column in corpus.constant_columns.columns)
    if not columns:
        return
    known_names = DEMOGRAPHIC_COLUMN_NAMES | _load_attribute_names(project)
    attribute_columns = []
    for column in columns:
        tables = [corpus for corpus in corpora if corpus.judgments and column in corpus.column_roles]
        if _is_attribute(column, tables, has_known_name=normalize_name(column) in known_names):
            attribute_columns.append(column)
    for corpus in corpora:
        if own_columns := [column for column in attribute_columns if column in corpus.constant_columns.columns]:
            _move_columns_to_attributes(corpus, own_columns)


def _load_attribute_names(project: Project) -> set[str]:
    described_annotators = Annotator.objects.filter(project=project.pk).exclude(attributes={})
    stored_attributes = described_annotators.values_list("attributes", flat=True)[:STORED_SAMPLE_SIZE]
    return {normalize_name(name) for attributes in stored_attributes for name in attributes}


def _is_attribute(column: str, corpora: list[Corpus], *, has_known_name: bool) -> bool:
    """`corpora` are those that have judgments and `column`."""
    if not all(column in corpus.constant_columns.columns for corpus in corpora):
        return False
    value_by_annotator: dict[str, str] = {}
    judgment_counts: Counter[str] = Counter()
    for annotator, value, judgment_count in _iterate_annotator_values(column, corpora):
        if annotator == ANONYMOUS_ANNOTATOR or value_by_annotator.setdefault(annotator, value) != value:
            return False
        judgment_counts[annotator] += judgment_count
    if not any(value_by_annotator.values()):
        return False
    # An annotator with one judgment is no evidence: every column is constant for them.
    repeated_values = {value for annotator, value in value_by_annotator.items() if judgment_counts[annotator] > 1}
    if has_known_name and repeated_values:
        return True
    if not has_known_name and len(repeated_values) < 2:
        return False
    varies_within_item, has_shared_items = _compare_within_items(corpora, value_by_annotator)
    # If an item's annotators always share the value, as with a batch or a language, it describes the item.
    return varies_within_item or (not has_shared_items and not has_known_name)


def _iterate_annotator_values(column: str, corpora: list[Corpus]) -> Iterator[tuple[str, str, int]]:
    """Yield (annotator, value as text, judgment count) for each annotator of each corpus."""
    for corpus in corpora:
        tracker = corpus.constant_columns
        for name, values in tracker.first_values_by_annotator.items():
            yield corpus.file_annotator or name, str(values.get(column, "")).strip(), tracker.judgment_counts[name]


def _compare_within_items(corpora: list[Corpus], value_by_annotator: dict[str, str]) -> tuple[bool, bool]:
    """Return whether two annotators of one item have different values, and whether any item has two annotators."""
    first_annotator_by_item: dict[tuple[str, str], str] = {}
    has_shared_items = False
    for corpus in corpora:
        for item_index, name, _, _, _ in corpus.judgments:
            annotator = corpus.file_annotator or name
            item = (corpus.items.splits[item_index], corpus.items.keys[item_index])
            if annotator not in value_by_annotator:
                continue
            first_annotator = first_annotator_by_item.setdefault(item, annotator)
            if value_by_annotator[first_annotator] != value_by_annotator[annotator]:
                return True, True
            has_shared_items = has_shared_items or first_annotator != annotator
    return False, has_shared_items


def _move_columns_to_attributes(corpus: Corpus, columns: list[str]) -> None:
    def omit_columns(values: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in values.items() if name not in columns}

    for name, values in corpus.constant_columns.first_values_by_annotator.items():
        for column in columns:
            if column in values:
                value = values[column]
                attributes = corpus.attributes.setdefault(corpus.file_annotator or name, {})
                attributes[column] = value.strip() if isinstance(value, str) else value
    for index, item in enumerate(corpus.items):
        if not item.metadata.keys().isdisjoint(columns):
            corpus.items[index] = item._replace(metadata=omit_columns(item.metadata))
    corpus.transform_extra_fields(lambda item_index, extra: omit_columns(extra))
    corpus.ambiguous_columns -= set(columns)
    corpus.column_roles |= dict.fromkeys(columns, ColumnRole.ATTRIBUTE)
