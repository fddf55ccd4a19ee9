"""Counting the effects of an import on a layer's existing final labels."""

from collections.abc import Iterator
from contextlib import contextmanager

from annotation.db.bulk import build_id_list_sql
from annotation.models import Judgment, Layer, Outcome, Round
from annotation.workflow.importing.report import ImportReport
from taxonomy.guideline import Answer, unpack_answer


@contextmanager
def track_outcome_changes(
    report: ImportReport, layer: Layer, rounds: list[Round], item_ids: list[int]
) -> Iterator[None]:
    """Compare the outcomes of `item_ids` before and after the block, and add the differences to `report`."""
    rows = layer.outcomes.filter(item__in=build_id_list_sql(item_ids)).values_list("item_id", "final", "conflict")
    old_outcomes = {item_id: (final, conflict) for item_id, final, conflict in rows}
    yield
    if not old_outcomes:
        return
    unchanged_finals = {}
    # `all()` discards the queryset's cached rows.
    for item_id, final, conflict in rows.all():
        old_final, old_conflict = old_outcomes.get(item_id, ("", ""))
        if conflict == Outcome.Conflict.CHANGED and old_conflict != Outcome.Conflict.CHANGED:
            report.reopened_decisions += 1
        elif old_final and final != old_final:
            report.changed_finals += 1
        elif old_final:
            unchanged_finals[item_id] = final
    # On a majority-vote layer, a minority vote is normal and is not reported.
    if unchanged_finals and not layer.by_majority:
        report.contradicted_finals += _count_contradicted_labels(layer, rounds, unchanged_finals)


def _count_contradicted_labels(layer: Layer, rounds: list[Round], finals_by_item_id: dict[int, str]) -> int:
    """Count the items that have a judgment in `rounds` whose primary labels differ from those of the final label."""
    guideline = layer.counted_guideline

    def get_primary_labels(packed_answer: str) -> Answer:
        return guideline.get_primary_labels(guideline.resolve_merged_labels(unpack_answer(packed_answer)))

    judgments = Judgment.objects.counted().filter(round__in=rounds, item__in=build_id_list_sql(finals_by_item_id))
    contradicted_item_ids = {
        item_id
        for item_id, answer in judgments.values_list("item", "answer")
        if get_primary_labels(answer) != get_primary_labels(finals_by_item_id[item_id])
    }
    return len(contradicted_item_ids)
