"""Writing a layer as a LeWiDi file. It allows one answer per annotator, so it has the answers that agreement uses."""

from collections.abc import Iterator
from functools import cache
from typing import IO

from django.db.models import TextField
from django.db.models.functions import Cast

from annotation.db.bulk import build_id_list_sql, iter_batches, parse_json
from annotation.formats import native
from annotation.formats.writers import lewidi
from annotation.models import Item, Outcome
from annotation.workflow.exporting.labels import list_unmerged_label_keys
from annotation.workflow.exporting.scope import ExportScope
from annotation.workflow.exporting.tables import get_source_name
from annotation.workflow.progress import report_progress
from annotation.workflow.projects.project_setup import get_level_layer_id
from annotation.workflow.statistics.selection import JudgmentSelection, select_judgments
from taxonomy.errors import UserError
from taxonomy.guideline import Answer, Guideline, unpack_answer

BATCH_SIZE = 2000


def write_lewidi_export(file: IO[bytes], scope: ExportScope, counts: dict[str, int]) -> tuple[int, list[str]]:
    """Return the number of judgments written, and notes on those that were omitted."""
    selection = select_judgments(layer=scope.layer, round_name=scope.round.name if scope.round else "")
    guideline = scope.layer.counted_guideline
    if selection.anonymous_vote_count:
        raise UserError(
            "The layer has anonymous votes, and a LeWiDi file names the annotator of each vote."
            " Export a row for each judgment, or soft labels, in another format."
        )
    judgment_count = 0

    def iter_counted_entries() -> Iterator[lewidi.LewidiEntry]:
        nonlocal judgment_count
        for entry in _iter_entries(scope, selection):
            judgment_count += len(entry.votes)
            yield entry

    lewidi.write_entries(file, guideline, list_unmerged_label_keys(guideline), iter_counted_entries())
    if not selection.rounds:
        return judgment_count, []
    round_names = ", ".join(round.name for round in selection.rounds)
    notes = [f"The file holds the answers that agreement uses, from: {round_names}."]
    if omitted_count := counts["judgments"] - judgment_count:
        notes.append(f"Left out, as skips, repeats, other rounds’ or otherwise not counted: {omitted_count:,}.")
    return judgment_count, notes


def _iter_entries(scope: ExportScope, selection: JudgmentSelection) -> Iterator[lewidi.LewidiEntry]:
    layer = scope.layer
    privacy = scope.privacy
    guideline = layer.counted_guideline
    model_names = set(layer.project.annotators.filter(is_model=True).values_list("name", flat=True))
    names = [privacy.get_exported_name(layer.project, name, name in model_names) for name in selection.annotator_names]
    ratings = selection.ratings.recode_answers(guideline.resolve_merged_labels)
    version_number = max((round.version.number for round in selection.rounds), default=None)
    key_prefix = _get_split_key_prefix(scope)
    is_field_included = cache(lambda name: scope.is_column_included(native.METADATA_PREFIX + name))

    # Each item's ratings are one contiguous slice of the `ratings` arrays.
    offsets = ratings.item_offsets.tolist()
    item_slices = zip(ratings.item_ids.tolist(), map(slice, offsets, [*offsets[1:], None]), strict=False)
    for batch_index, slices_by_item in enumerate(map(dict, iter_batches(item_slices, BATCH_SIZE))):
        report_progress("Writing items", batch_index * BATCH_SIZE / len(offsets))
        item_ids = build_id_list_sql(slices_by_item)
        level_outcomes = Outcome.objects.filter(layer=get_level_layer_id(layer), item__in=item_ids)
        levels_by_item = dict(level_outcomes.values_list("item_id", "level"))
        items = Item.objects.defer("metadata").annotate(metadata_json=Cast("metadata", TextField()))
        items_by_id = items.in_bulk(slices_by_item)
        for outcome in scope.get_outcomes().filter(item__in=item_ids).defer("votes").order_by("item_id"):
            item = items_by_id[outcome.item_id]
            item_slice = slices_by_item[outcome.item_id]
            index_pairs = zip(ratings.annotator[item_slice].tolist(), ratings.answer[item_slice].tolist(), strict=True)
            votes = dict(sorted((names[annotator], ratings.answers[answer]) for annotator, answer in index_pairs))
            final = guideline.resolve_merged_labels(unpack_answer(outcome.final))

            metadata = parse_json(item.metadata_json)
            other_info = {name: value for name, value in metadata.items() if is_field_included(name)}
            if item.context and privacy.is_column_included("context"):
                other_info["context"] = item.context
            other_info["dissensus"] = {
                "agreement_level": levels_by_item.get(item.pk) or None,
                "guideline_version": version_number,
                "source": get_source_name(model_names.issuperset(votes)),
                "basis": outcome.basis or None,
                "categories": _map_labels_to_categories(guideline, [*votes.values(), final]),
            }
            yield lewidi.LewidiEntry(
                key=scope.anonymize_key(item.key).removeprefix(key_prefix),
                split=item.split,
                texts=item.texts if privacy.is_column_included("text") else [],
                votes=votes,
                final=final,
                other_info=other_info,
            )


def _get_split_key_prefix(scope: ExportScope) -> str:
    """Return `split/` if every key in the scope's split starts with it. Removing it restores the original ids."""
    if not scope.split:
        return ""
    prefix = f"{scope.split}/"
    unprefixed_items = scope.layer.project.items.filter(split=scope.split).exclude(key__startswith=prefix)
    return "" if unprefixed_items.exists() else prefix


def _map_labels_to_categories(guideline: Guideline, answers: list[Answer]) -> dict[str, str]:
    if not guideline.categories:
        return {}
    keys = sorted({key for answer in answers for key in answer})
    return {key: guideline.get_category(key) for key in keys}
