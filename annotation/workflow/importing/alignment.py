"""Making each file's item keys and column names consistent with the other files and with the project."""

import hmac
from collections.abc import Iterator
from typing import Any

from annotation.db.bulk import dump_json, iter_batches
from annotation.formats.corpus import Corpus, ItemRecord, JudgmentRecord, JudgmentSpool
from annotation.formats.options import ColumnRole
from annotation.models import Annotator, Item, Layer, Project
from annotation.workflow.importing.attribute_inference import extract_inline_attributes
from taxonomy.normalization import normalize_name

FieldValues = dict[str, Any]
# Column role -> normalized column name -> its first spelling.
CanonicalNames = dict[ColumnRole, dict[str, str]]


def align_corpora(project: Project, layer: Layer | None, corpora: list[Corpus]) -> None:
    """Modify `corpora`: hash text keys, unify column names, and assign columns to annotators, items or judgments."""
    extract_inline_attributes(project, corpora)
    extra_fields = layer.extra_fields if layer else []
    canonical_names = {
        ColumnRole.TEXT: {normalize_name(name): name for name in ("text", *project.text_fields)},
        ColumnRole.OTHER: {normalize_name(name): name for name in (*extra_fields, *project.metadata_fields)},
    }
    for corpus in corpora:
        if corpus.has_text_keys:
            _hash_text_keys(project, corpus)
        _unify_column_names(corpus, canonical_names)

    ambiguous_corpora = [corpus for corpus in corpora if corpus.ambiguous_columns]
    if not ambiguous_corpora:
        return
    judgment_columns = set(extra_fields) - set(project.metadata_fields)
    judgment_columns.update(_find_columns_differing_across_files(ambiguous_corpora))
    judgment_columns.update(_find_columns_differing_from_stored(project, ambiguous_corpora))
    for corpus in ambiguous_corpora:
        if columns := corpus.ambiguous_columns & judgment_columns:
            _move_columns_to_judgments(corpus, columns)


def to_comparable_text(value: Any) -> str:
    """Values are compared as text, because CSV has no other type."""
    return value if isinstance(value, str) else dump_json(value)


def _hash_text_keys(project: Project, corpus: Corpus) -> None:
    """Replace each key by its HMAC. An unsalted digest would let anyone confirm a guess of the text."""
    salt = project.salt.encode()
    keys = corpus.items.keys
    keys[:] = ["text-" + hmac.digest(salt, f"key:{key}".encode(), "sha256").hex()[:16] for key in keys]


def _unify_column_names(corpus: Corpus, canonical_names: CanonicalNames) -> None:
    """Rename columns to their first spelling, so that “Text” and “text” are one field. Extends `canonical_names`."""
    canonical_by_column = {}
    for column, role in corpus.column_roles.items():
        if role in canonical_names:
            canonical_by_column[column] = canonical_names[role].setdefault(normalize_name(column), column)
    target_names = list(canonical_by_column.values())
    # Skip a rename that would collide with another column of this file.
    renames = {
        column: name
        for column, name in canonical_by_column.items()
        if name not in corpus.column_roles and target_names.count(name) == 1
    }
    if not renames:
        return

    def rename_fields(fields: FieldValues) -> FieldValues:
        return {renames.get(name, name): value for name, value in fields.items()}

    for index, item in enumerate(corpus.items):
        texts = [[renames.get(name, name), text] for name, text in item.texts]
        corpus.items[index] = item._replace(texts=texts, metadata=rename_fields(item.metadata))
    if ColumnRole.HIGHLIGHTS in corpus.column_roles.values():
        _rename_highlight_fields(corpus, renames)
    corpus.ambiguous_columns = {renames.get(name, name) for name in corpus.ambiguous_columns}
    if any(corpus.column_roles[column] == ColumnRole.OTHER for column in renames):
        corpus.transform_extra_fields(lambda item_index, extra: rename_fields(extra))


def _rename_highlight_fields(corpus: Corpus, renames: dict[str, str]) -> None:
    old_judgments = corpus.judgments
    corpus.judgments = JudgmentSpool()
    for judgment in map(JudgmentRecord._make, old_judgments):
        for highlight in judgment.details.highlights or ():
            highlight["field"] = renames.get(highlight["field"], highlight["field"])
        corpus.judgments.append(judgment)


def _find_columns_differing_across_files(corpora: list[Corpus]) -> Iterator[str]:
    """Yield the columns in which different annotators' files differ on one item. They describe the judgment."""
    if len(corpora) < 2:
        return
    first_occurrences: dict[tuple[str, str], tuple[Corpus, int]] = {}
    for corpus in corpora:
        for index, key_and_split in enumerate(zip(corpus.items.keys, corpus.items.splits, strict=True)):
            first_corpus, first_index = first_occurrences.setdefault(key_and_split, (corpus, index))
            if first_corpus is not corpus and first_corpus.annotators != corpus.annotators:
                columns = corpus.ambiguous_columns & first_corpus.ambiguous_columns
                first_metadata = first_corpus.items[first_index].metadata
                yield from _find_differing_fields(columns, corpus.items[index], first_metadata)


def _find_columns_differing_from_stored(project: Project, corpora: list[Corpus]) -> Iterator[str]:
    """Yield the columns in which a new annotator's file differs from stored metadata. They describe the judgment."""
    stored_annotators = Annotator.objects.filter(project=project.pk)
    stored_names = {name.casefold() for name in stored_annotators.values_list("name", flat=True)}
    for corpus in corpora:
        columns = corpus.ambiguous_columns & set(project.metadata_fields)
        if not (columns and stored_names and stored_names.isdisjoint(map(str.casefold, corpus.annotators))):
            continue
        for batch in iter_batches(zip(corpus.items.keys, corpus.items, strict=True), 2000):
            records_by_key = dict(batch)
            stored_items = Item.objects.filter(project=project.pk, key__in=records_by_key)
            for key, metadata in stored_items.values_list("key", "metadata"):
                yield from _find_differing_fields(columns, records_by_key[key], metadata)


def _find_differing_fields(names: set[str], item: ItemRecord, other_metadata: FieldValues) -> list[str]:
    return [
        name
        for name in names
        if to_comparable_text(item.metadata.get(name, "")) != to_comparable_text(other_metadata.get(name, ""))
    ]


def _move_columns_to_judgments(corpus: Corpus, columns: set[str]) -> None:
    def add_item_columns(item_index: int, extra: FieldValues) -> FieldValues:
        metadata = corpus.items[item_index].metadata
        return extra | {name: value for name, value in metadata.items() if name in columns}

    corpus.transform_extra_fields(add_item_columns)
    corpus.remove_item_metadata(columns)
