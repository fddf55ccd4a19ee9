"""The progress of rounds and participants."""

import math
from collections import Counter
from statistics import median
from typing import NamedTuple

from django.db.models import Count, Exists, F, OuterRef, QuerySet, Sum

from annotation.db.bulk import JsonArraySubquery
from annotation.models import Judgment, Participant, Round, Slot
from annotation.models.judgment import SKIPPED_FILTER

# `seconds_per_item` is the median over this many of a participant's latest answers.
PACE_WINDOW_SIZE = 100


class Workload(NamedTuple):
    done_count: int
    # None in a main round once the participant is past their share, or no item is left for them.
    total_count: int | None
    is_finished: bool


class ParticipantProgress(NamedTuple):
    participant: Participant
    workload: Workload
    seconds_per_item: float | None
    seconds_left: int | None


def count_judgments_by_round(rounds: list[Round]) -> Counter[int]:
    """Return each round's number of judgments, from the stored counters."""
    judgment_counts = Counter({round.pk: round.imported_judgments for round in rounds})
    # Each earlier attempt at a practice round answered all of its items.
    done_count = Sum(F("done") + F("attempt") * F("round__size"))
    participants = Participant.objects.filter(round__in=rounds)
    judgment_counts.update(dict(participants.values_list("round").annotate(count=done_count)))
    return judgment_counts


def count_answers_by_round(rounds: list[Round]) -> Counter[int]:
    """Return each round's number of judgments without skips."""
    skips = Judgment.objects.filter(SKIPPED_FILTER, round__in=rounds)
    skip_counts = Counter(dict(skips.values_list("round").annotate(count=Count("*"))))
    return count_judgments_by_round(rounds) - skip_counts


def annotate_open_items(participants: QuerySet[Participant]) -> QuerySet[Participant]:
    """Add `has_open_items` for `get_workload`: whether an item that the participant may label lacks answers."""
    own_judgments = Judgment.objects.filter(
        round=OuterRef("round"), item=OuterRef("item"), annotator=OuterRef(OuterRef("annotator"))
    )
    open_slots = Slot.objects.filter(~Exists(own_judgments), round=OuterRef("round"), missing__gt=0)
    return participants.annotate(has_open_items=Exists(open_slots))


def get_workload(participant: Participant) -> Workload:
    """In a main round, items go to whoever asks first, so `participant.share` is only an estimate."""
    round = participant.round
    done_count = participant.done
    if round.kind != Round.Kind.MAIN or round.item_limit:
        return Workload(done_count, max(participant.share, done_count), done_count >= participant.share)
    if not participant.has_open_items:  # type: ignore[attr-defined]
        return Workload(done_count, None, is_finished=True)
    return Workload(done_count, participant.share if done_count < participant.share else None, is_finished=False)


def compute_round_progress(round: Round) -> list[ParticipantProgress]:
    """Study participants are omitted, because their round's study page lists them."""
    timed_judgments = round.judgments.filter(annotator=OuterRef("annotator"), seconds__gt=0).order_by("-pk")
    recent_seconds = JsonArraySubquery(timed_judgments.values(value=F("seconds"))[:PACE_WINDOW_SIZE])
    participants = (
        annotate_open_items(round.participants.filter(enrollment=None))
        .annotate(recent_seconds=recent_seconds)
        .select_related("annotator__member")
    )
    progress_rows = []
    for participant in participants.order_by("-is_active", "annotator__name"):
        seconds_per_item = median(participant.recent_seconds) if participant.recent_seconds else None
        workload = get_workload(participant)
        remaining_count = 0
        if workload.total_count and participant.can_label:
            remaining_count = workload.total_count - workload.done_count
        seconds_left = math.ceil(seconds_per_item * remaining_count) if seconds_per_item else None
        progress_rows.append(ParticipantProgress(participant, workload, seconds_per_item, seconds_left))
    return progress_rows
