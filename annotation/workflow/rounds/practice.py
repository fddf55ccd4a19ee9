"""Practice rounds, which show the correct answer after each item."""

import random
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from django.db import transaction
from django.db.models import F, QuerySet

from annotation.db.prepared import prepare_query
from annotation.models import Judgment, Layer, Member, Outcome, Participant, Round, Slot
from annotation.workflow.labeling.blindness import build_hidden_filter
from annotation.workflow.rounds.lifecycle import create_round
from annotation.workflow.rounds.participation import recompute_round
from taxonomy.errors import UserError
from taxonomy.guideline import pack_answer, unpack_answer


class PracticeFeedback(NamedTuple):
    is_correct: bool
    answer: str
    explanation: str


class PracticeSolution(NamedTuple):
    answer: str
    explanation: str


def find_practice_items(layer: Layer, members: Sequence[Member]) -> dict[int, PracticeSolution]:
    """Return, by item id, the solutions of the adjudicated items that are hidden from none of `members`."""
    decided_outcomes = layer.outcomes.filter(queue=Outcome.Queue.DECIDED).exclude(item__texts=[])
    for member in members:
        decided_outcomes = decided_outcomes.exclude(build_hidden_filter(member, layer))
    guideline = layer.guideline
    resolutions = layer.resolutions.filter(item__in=decided_outcomes.values("item")).get_current_by_item()
    solutions = {}
    for item_id, resolution in sorted(resolutions.items()):
        # None for a decision on a group of labels, which nobody can give as an answer.
        answer = resolution.convert_answer(guideline)
        if answer and not any(guideline.labels_by_key[key].retired for key in answer):
            solutions[item_id] = PracticeSolution(pack_answer(answer), resolution.reason)
    return solutions


@transaction.atomic
def start_practice(
    *,
    layer: Layer,
    name: str,
    item_count: int,
    members: Sequence[Member],
    seed: int,
    pass_mark: int | None,
    **display_options: bool,
) -> Round:
    layer.lock()
    solutions = find_practice_items(layer, members)
    if not 0 < item_count <= len(solutions):
        raise UserError(
            f"You asked for {item_count:,} items, but {len(solutions):,} adjudicated ones can be shown to these people."
        )
    item_ids = random.Random(seed).sample(list(solutions), item_count)
    required_counts = dict.fromkeys(item_ids, len(members))
    round = create_round(
        layer,
        name,
        Round.Kind.PRACTICE,
        members,
        required_counts,
        sample={"seed": seed},
        pass_mark=pass_mark,
        **display_options,
    )
    slots = list(round.slots.all())
    for slot in slots:
        slot.right_answer, slot.explanation = solutions[slot.item_id]
    Slot.objects.bulk_update(slots, ["right_answer", "explanation"], batch_size=200)
    return round


def grade_practice_answer(round: Round, item_id: int, answer: str) -> PracticeFeedback:
    """Compare the packed `answer` with the solution. Only the primary label of a ranked answer is graded."""
    return _build_feedback(round, round.slots.get(item=item_id), answer)


def _build_feedback(round: Round, slot: Slot, answer: str) -> PracticeFeedback:
    guideline = round.version.guideline
    actual_labels = guideline.get_primary_labels(unpack_answer(answer))
    expected_labels = guideline.get_primary_labels(unpack_answer(slot.right_answer))
    return PracticeFeedback(actual_labels == expected_labels, slot.right_answer, slot.explanation)


def load_practice_feedback(judgments: Iterable[Judgment]) -> dict[int, PracticeFeedback]:
    """Return the feedback by judgment id. Earlier attempts have none, since it would answer the current attempt."""
    practice_judgments = [judgment for judgment in judgments if judgment.round.is_practice]
    round_ids = {judgment.round_id for judgment in practice_judgments}
    current_attempts = set(Participant.objects.filter(round__in=round_ids).values_list("round", "annotator", "attempt"))
    slots = Slot.objects.filter(round__in=round_ids, item__in=[judgment.item_id for judgment in practice_judgments])
    slots_by_key = {(slot.round_id, slot.item_id): slot for slot in slots}
    feedback_by_judgment = {}
    for judgment in practice_judgments:
        slot = slots_by_key.get((judgment.round_id, judgment.item_id))
        if slot and (judgment.round_id, judgment.annotator_id, judgment.repeat) in current_attempts:
            feedback_by_judgment[judgment.pk] = _build_feedback(judgment.round, slot, judgment.answer)
    return feedback_by_judgment


def find_pending_practice(participant: Participant) -> Participant | None:
    """Return the annotator's participation in a practice round that they must pass first, if there is one."""
    if participant.round.is_practice:
        return None
    round = participant.round
    layer_ids = [round.layer_id, *(subround.layer_id for subround in round.ordered_subrounds)]
    for practice_participant in _fetch_required_practice(participant.annotator_id, layer_ids):
        if not practice_participant.has_passed:
            return practice_participant
    return None


@prepare_query
def _fetch_required_practice(annotator_id: int, layer_ids: list[int]) -> QuerySet[Participant]:
    participants = Participant.objects.filter(annotator=annotator_id, is_active=True).select_related("round")
    return participants.filter(round__layer__in=layer_ids, round__is_open=True, round__pass_mark__isnull=False)


@transaction.atomic
def restart_practice(*, participant: Participant) -> None:
    """Start a new attempt after a score below the pass mark. The earlier attempts' judgments remain."""
    round = participant.round
    round.layer.lock()
    participant.refresh_from_db(fields=["attempt", "done", "correct_count"])
    if round.is_practice and round.is_open and participant.done == round.size and not participant.has_passed:
        Participant.objects.filter(pk=participant.pk).update(
            attempt=F("attempt") + 1, done=0, correct_count=0, cursor=0
        )
        recompute_round(round)
