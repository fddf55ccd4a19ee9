"""Deriving a slot's counters from its judgments and active claims. The caller holds the layer's lock."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from django.db.models import Count, QuerySet

from annotation.db.bulk import insert_rows, iter_batches
from annotation.db.prepared import prepare_query
from annotation.models import Claim, Judgment, Participant, Round, Slot

KEY_COLUMNS = ("round_id", "item_id")
COUNTER_COLUMNS = ("required_count", "missing", "free", "was_complete")
# A pilot compares annotators, so one answer never completes it.
MIN_PILOT_ANSWERS = 2


class Response(NamedTuple):
    """A label or a skip."""

    annotator_id: int
    attempt: int
    is_skip: bool
    # False for an excluded annotator, and for a model in a round that has people.
    is_counted: bool


class SlotCounters(NamedTuple):
    """The derived columns of a `Slot`, in the order of `COUNTER_COLUMNS`."""

    required_count: int
    missing: int
    free: int
    was_complete: bool


def recount_slots(round: Round, item_ids: Iterable[int]) -> None:
    """Recompute and store the counters of the slots of `item_ids` in `round` and in its subrounds."""
    if round.parent_id:
        return
    active_attempts = set(_fetch_active_attempts(round.pk)) if round.is_fully_overlapping else set()
    for batch in iter_batches(item_ids, 5000):
        responses_by_item = _load_responses(round, batch)
        assigned_counts = dict(_fetch_assigned_counts(round.pk, batch)) if round.is_retest else {}
        changed_rows = []
        for item_id, claim_count, *stored_values in _fetch_slots(round.pk, batch):
            stored = SlotCounters(*stored_values)
            if round.is_retest:
                missing = max(assigned_counts.get(item_id, 0), claim_count)
                counters = stored._replace(missing=missing, free=missing - claim_count)
            else:
                counters = _compute_counters(round, stored, responses_by_item[item_id], active_attempts, claim_count)
            if counters != stored:
                changed_rows.append((round.pk, item_id, *counters))
                for subround in round.ordered_subrounds:
                    changed_rows.append((subround.pk, item_id, *counters._replace(free=0)))
        insert_rows(Slot, (*KEY_COLUMNS, *COUNTER_COLUMNS), changed_rows, conflict_columns=KEY_COLUMNS)


def get_required_count(round: Round, active_count: int) -> int:
    """Return the judgments required per item in a fully overlapping round with `active_count` participants."""
    return max(active_count, 1 if round.is_practice else MIN_PILOT_ANSWERS)


def _compute_counters(
    round: Round,
    stored: SlotCounters,
    responses: list[Response],
    active_attempts: set[tuple[int, int]],
    claim_count: int,
) -> SlotCounters:
    if round.is_fully_overlapping:
        required_count = get_required_count(round, len(active_attempts))
        was_finished = stored.was_complete or stored.missing == 0
        missing, was_complete = _count_missing_by_participants(round, responses, active_attempts, was_finished)
    else:
        required_count = stored.required_count
        missing, was_complete = _count_missing_by_target(round, responses, required_count)
    # An active claim keeps its reservation even if a late answer has met the requirement.
    missing = max(missing, claim_count)
    return SlotCounters(required_count, missing, missing - claim_count, was_complete)


def _count_missing_by_participants(
    round: Round, responses: list[Response], active_attempts: set[tuple[int, int]], was_finished: bool
) -> tuple[int, bool]:
    """Return `missing` and `was_complete` if every participant must respond. A skip counts as a response."""
    pending_count = len(active_attempts - {(response.annotator_id, response.attempt) for response in responses})
    if round.is_practice:
        return pending_count, False
    counted_responses = [response for response in responses if response.is_counted]
    has_enough_labels = sum(not response.is_skip for response in counted_responses) >= MIN_PILOT_ANSWERS
    missing = max(pending_count, MIN_PILOT_ANSWERS - len(counted_responses))
    return missing, has_enough_labels and (was_finished or missing == 0)


def _count_missing_by_target(round: Round, responses: list[Response], required_count: int) -> tuple[int, bool]:
    """Return `missing` and `was_complete` if `required_count` does not depend on the participants."""
    if round.kind == Round.Kind.EXTRA:
        # Only one annotator is asked, so any response ends the request.
        return max(required_count - len(responses), 0), False
    label_count = sum(response.is_counted and not response.is_skip for response in responses)
    return max(required_count - label_count, 0), label_count >= required_count


def _load_responses(round: Round, item_ids: list[int]) -> defaultdict[int, list[Response]]:
    responses_by_item = defaultdict(list)
    for item_id, annotator_id, attempt, answer, exclusion, is_model in _fetch_judgments(round.pk, item_ids):
        is_counted = not exclusion and not (is_model and round.has_people)
        responses_by_item[item_id].append(Response(annotator_id, attempt, not answer, is_counted))
    return responses_by_item


@prepare_query
def _fetch_active_attempts(round_id: int) -> QuerySet[Participant, tuple[int, int]]:
    participants = Participant.objects.filter(round=round_id, is_active=True, annotator__exclusion="")
    return participants.values_list("annotator_id", "attempt")


@prepare_query
def _fetch_assigned_counts(round_id: int, item_ids: list[int]) -> QuerySet[Claim, tuple[int, int]]:
    """In a retest, each claim of an active participant is an outstanding judgment, whether it is leased or not."""
    claims = Claim.objects.filter(slot__round=round_id, slot__item__in=item_ids)
    active_claims = claims.filter(participant__is_active=True, participant__annotator__exclusion="")
    return active_claims.values_list("slot__item_id").annotate(count=Count("*"))


@prepare_query
def _fetch_judgments(round_id: int, item_ids: list[int]) -> QuerySet[Judgment, tuple[Any, ...]]:
    return Judgment.objects.filter(round=round_id, item__in=item_ids).values_list(
        "item_id", "annotator_id", "repeat", "answer", "annotator__exclusion", "annotator__is_model"
    )


@prepare_query
def _fetch_slots(round_id: int, item_ids: list[int]) -> QuerySet[Slot, tuple[Any, ...]]:
    # COUNT skips nulls, and `expires_at` is null in a released claim.
    slots = Slot.objects.filter(round=round_id, item__in=item_ids).annotate(claim_count=Count("claims__expires_at"))
    return slots.values_list("item_id", "claim_count", *COUNTER_COLUMNS)
