"""Storing each item's `Outcome`, as computed by `outcome_rules`."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import Any

from django.db.models import QuerySet

from annotation.db.bulk import dump_json, insert_rows, iter_batches
from annotation.db.prepared import prepare_query
from annotation.models import Judgment, Layer, Outcome, Resolution, Round, Slip, Slot
from annotation.models.layer import reload_layer_rules
from annotation.models.layer_change import record_layer_changes
from annotation.workflow.adjudication.outcome_rules import (
    OutcomeValues,
    RoundAnswers,
    compute_outcome,
    is_resolution_current,
)
from annotation.workflow.rounds.slots import MIN_PILOT_ANSWERS
from taxonomy.guideline import Guideline, pack_answer, unpack_answer
from taxonomy.label_maps import is_within_group_answer

OUTCOME_COLUMNS = (
    "layer_id",
    "item_id",
    "votes",
    "level",
    "final",
    "basis",
    "by_model",
    "version_id",
    "queue",
    "conflict",
)


def refresh_outcomes(layer: Layer, item_ids: Iterable[int]) -> None:
    """Recompute outcomes after the items' judgments, resolutions or rounds change. The caller holds `layer`'s lock."""
    refresh_outcomes_in_layers([layer], item_ids)


def refresh_outcomes_in_layers(layers: list[Layer], item_ids: Iterable[int]) -> None:
    """The number of queries does not depend on the number of `layers`, so a round's later questions cost little."""
    reload_layer_rules(layers)
    layer_ids = [layer.pk for layer in layers]
    for batch in iter_batches(item_ids, 5000):
        record_layer_changes(layer_ids, batch)
        answers_by_layer = _load_answers_by_layer(layer_ids, batch)
        resolutions = _fetch_resolutions(layer_ids, batch)
        slips = _fetch_slips(layer_ids, batch)
        rows = []
        for layer in layers:
            layer_rows = _compute_outcome_rows(
                layer,
                batch,
                answers_by_layer[layer.pk],
                {resolution.item_id: resolution for resolution in resolutions if resolution.layer_id == layer.pk},
                {item_id: label for layer_id, item_id, label in slips if layer_id == layer.pk},
            )
            rows += layer_rows
            if len(layer_rows) < len(batch):
                unjudged_item_ids = list(set(batch) - {row[1] for row in layer_rows})
                if _fetch_outcome_item_ids(layer.pk, unjudged_item_ids):
                    layer.outcomes.filter(item__in=unjudged_item_ids).delete()
        insert_rows(Outcome, OUTCOME_COLUMNS, rows, conflict_columns=("layer_id", "item_id"))


def refresh_layer_outcomes(layer: Layer) -> None:
    """Recompute the existing outcomes after the layer's rule, label map or merges change."""
    refresh_outcomes(layer, list(layer.outcomes.values_list("item_id", flat=True)))


def refresh_round_outcomes(round: Round) -> None:
    refresh_outcomes(round.layer, list(round.judgments.values_list("item_id", flat=True).distinct()))


def load_round_answers(layer: Layer, item_ids: list[int]) -> dict[int, list[RoundAnswers]]:
    """Return the counted answers by item id, oldest round first. Items without any are omitted."""
    return _load_answers_by_layer([layer.pk], item_ids)[layer.pk]


def _load_answers_by_layer(layer_ids: list[int], item_ids: list[int]) -> dict[int, dict[int, list[RoundAnswers]]]:
    rounds = {round.pk: round for round in _fetch_rounds(layer_ids)}
    # Item id, then round id, then annotator id, to the packed answer.
    packed_answers: dict[int, dict[int, dict[int, str]]] = defaultdict(lambda: defaultdict(dict))
    for item_id, round_id, annotator_id, answer in _fetch_answers(list(rounds), item_ids):
        packed_answers[item_id][round_id][annotator_id] = answer
    # An imported round has no slots, and is always complete.
    slotted_round_ids = [round.pk for round in rounds.values() if not round.is_imported]
    pilot_round_ids = {round_id for round_id in slotted_round_ids if rounds[round_id].kind == Round.Kind.PILOT}
    unfinished_slots = set(_fetch_unfinished_slots(slotted_round_ids, item_ids))

    answers_by_layer: dict[int, dict[int, list[RoundAnswers]]] = {layer_id: {} for layer_id in layer_ids}
    for item_id, answers_by_round_id in packed_answers.items():
        for round_id in sorted(answers_by_round_id):
            answers = answers_by_round_id[round_id]
            has_enough_answers = round_id not in pilot_round_ids or len(answers) >= MIN_PILOT_ANSWERS
            is_complete = has_enough_answers and (item_id, round_id) not in unfinished_slots
            round = rounds[round_id]
            answers_by_layer[round.layer_id].setdefault(item_id, []).append(RoundAnswers(round, answers, is_complete))
    return answers_by_layer


def _compute_outcome_rows(
    layer: Layer,
    item_ids: list[int],
    answers_by_item: dict[int, list[RoundAnswers]],
    resolutions: dict[int, Resolution],
    doubted_labels: dict[int, str],
) -> list[tuple[Any, ...]]:
    """Return the values of `OUTCOME_COLUMNS` for each item that has answers or a resolution."""
    # Most items of an import have the same answers as many others, so their outcome is computed once.
    row_cache: dict[Hashable, tuple[Any, ...]] = {}
    rows = []
    for item_id in item_ids:
        answers_by_round = answers_by_item.get(item_id, [])
        resolution = resolutions.get(item_id)
        if not answers_by_round and not resolution:
            continue
        cache_key: Hashable = item_id
        # With several rounds, the outcome also depends on which annotator gave each answer.
        if len(answers_by_round) == 1 and not resolution and item_id not in doubted_labels:
            round, answers, is_complete = answers_by_round[0]
            cache_key = (round.pk, is_complete, *sorted(answers.values()))
        if cache_key not in row_cache:
            doubted_label = doubted_labels.get(item_id)
            row_cache[cache_key] = _compute_outcome_row(layer, answers_by_round, resolution, doubted_label)
        rows.append((layer.pk, item_id, *row_cache[cache_key]))
    return rows


def _compute_outcome_row(
    layer: Layer, answers_by_round: list[RoundAnswers], resolution: Resolution | None, doubted_label: str | None
) -> tuple[Any, ...]:
    """Return the values of `OUTCOME_COLUMNS` after the primary key."""
    guideline = layer.counted_guideline
    if answers_by_round:
        outcome = compute_outcome(answers_by_round, guideline, layer.by_majority)
    else:
        # The item has a resolution, and all of its annotators have been excluded since.
        outcome = OutcomeValues(votes={}, level="", final="", basis="", by_model=False, version_id=0)
    if outcome.final == doubted_label and not outcome.queue:
        outcome = replace(outcome, queue=Outcome.Queue.SLIP)
    if resolution:
        outcome = _apply_resolution(outcome, resolution, answers_by_round, guideline)
    return (
        dump_json(outcome.votes),
        outcome.level,
        outcome.final,
        str(outcome.basis),
        outcome.by_model,
        outcome.version_id,
        str(outcome.queue),
        str(outcome.conflict),
    )


def _apply_resolution(
    outcome: OutcomeValues, resolution: Resolution, answers_by_round: list[RoundAnswers], guideline: Guideline
) -> OutcomeValues:
    outcome = replace(outcome, version_id=outcome.version_id or resolution.version_id)
    answer = resolution.convert_answer(guideline)
    if answer is None:
        # The decided group's labels now count separately. The computed label stands only if the group included it.
        if is_within_group_answer(
            unpack_answer(outcome.final), unpack_answer(resolution.answer), resolution.group_members, guideline
        ):
            return outcome
        return replace(outcome, final="", basis="", queue=Outcome.Queue.CONFLICT, conflict=Outcome.Conflict.REGROUPED)
    is_current = is_resolution_current(resolution, answers_by_round, guideline)
    return replace(
        outcome,
        final=pack_answer(answer),
        basis=Outcome.Basis.ADJUDICATED,
        by_model=False,
        version_id=resolution.version_id,
        queue=Outcome.Queue.DECIDED if is_current else Outcome.Queue.CONFLICT,
        conflict="" if is_current else Outcome.Conflict.CHANGED,
    )


@prepare_query
def _fetch_rounds(layer_ids: list[int]) -> QuerySet[Round]:
    return Round.objects.filter(layer__in=layer_ids)


@prepare_query
def _fetch_outcome_item_ids(layer_id: int, item_ids: list[int]) -> QuerySet[Outcome, int]:
    return Outcome.objects.filter(layer=layer_id, item__in=item_ids).values_list("item_id", flat=True)


@prepare_query
def _fetch_resolutions(layer_ids: list[int], item_ids: list[int]) -> QuerySet[Resolution]:
    return Resolution.objects.filter(layer__in=layer_ids, item__in=item_ids).not_undone()


@prepare_query
def _fetch_slips(layer_ids: list[int], item_ids: list[int]) -> QuerySet[Slip, tuple[int, int, str]]:
    return Slip.objects.filter(layer__in=layer_ids, item__in=item_ids).values_list("layer_id", "item_id", "doubted")


@prepare_query
def _fetch_answers(round_ids: list[int], item_ids: list[int]) -> QuerySet[Judgment, tuple[int, int, int, str]]:
    judgments = Judgment.objects.counted().filter(round__in=round_ids, item__in=item_ids)
    return judgments.values_list("item_id", "round_id", "annotator_id", "answer")


@prepare_query
def _fetch_unfinished_slots(round_ids: list[int], item_ids: list[int]) -> QuerySet[Slot, tuple[int, int]]:
    return Slot.objects.filter(round__in=round_ids, item__in=item_ids).unfinished().values_list("item_id", "round_id")
