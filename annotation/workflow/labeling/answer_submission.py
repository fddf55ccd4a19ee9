"""Saving and revising an answer."""

from collections.abc import Sequence
from typing import Any

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from annotation.db.prepared import insert_instance, prepare_delete, prepare_query, prepare_update
from annotation.models import Claim, Item, Judgment, Member, Participant, Revision, Round
from annotation.models.layer_change import record_layer_changes
from annotation.workflow.adjudication import outcomes
from annotation.workflow.formatting import validate_text
from annotation.workflow.labeling.blindness import has_peer_exposure
from annotation.workflow.labeling.claims import lock_and_reload
from annotation.workflow.labeling.subround_answers import SubroundSubmission, validate_subround_answers
from annotation.workflow.rounds.lifecycle import update_has_people
from annotation.workflow.rounds.practice import grade_practice_answer
from annotation.workflow.rounds.slots import recount_slots
from taxonomy.errors import UserError
from taxonomy.guideline import pack_answer
from taxonomy.highlights import Highlight, validate_highlights


class StaleRevisionError(UserError):
    """The request's `revision` is not the stored one. `self.revision` is the stored one."""

    def __init__(self, stored_revision: int) -> None:
        super().__init__("You answered this item differently in another tab or window. Save again to replace that.")
        self.revision = stored_revision


class RoundClosedError(UserError):
    def __init__(self) -> None:
        super().__init__("The lead has closed this round. Ask them to reopen it, then save again.")


class UnclaimedItemError(UserError):
    def __init__(self) -> None:
        super().__init__("This item was not handed to you in this round.")


def save_answer_in_transaction(
    *,
    member: Member,
    participant: Participant,
    item_id: int,
    labels: Sequence[str] | None,
    subround_labels: Sequence[Sequence[str] | None] = (),
    unsure: bool = False,
    note: str = "",
    question: str = "",
    highlights: Sequence[Highlight] = (),
    seconds: float | None = None,
    revision: int = 0,
) -> Judgment:
    """Store an answer, or a skip if `labels` is None. `revision` is the revision to replace, or 0 for none.

    `subround_labels` has the labels for each of the round's later questions, or None for one that is not asked.
    """
    round = participant.round
    answer = () if labels is None else round.version.guideline.validate_answer(labels)
    packed_answer = pack_answer(answer)
    subround_answers = validate_subround_answers(round, answer, subround_labels)
    texts = Item.objects.filter(pk=item_id).values_list("texts", flat=True).first() if highlights else None
    field_values = {
        "answer": packed_answer,
        "unsure": unsure,
        "note": validate_text(note, "note"),
        "question": validate_text(question, "question"),
        "highlights": validate_highlights(highlights, texts or (), answer),
    }
    lock_and_reload(participant)

    claim = next(iter(_fetch_item_claims(participant.pk, item_id)), None)
    judgment_key = {
        "round": round,
        "item_id": item_id,
        "annotator_id": participant.annotator_id,
        "repeat": participant.attempt,
    }
    judgment = None if claim else Judgment.objects.filter(**judgment_key).first()
    subround_submission = SubroundSubmission(member, participant, item_id, subround_answers, judgment)
    # A retry is idempotent, even if the round has closed since the first request.
    is_unchanged = all(getattr(judgment, name, None) == value for name, value in field_values.items())
    if judgment and is_unchanged and subround_submission.stored_answers == subround_answers:
        return judgment
    # A closed round still accepts the first answer to a claimed item, which may have been queued offline.
    if not round.is_open and not claim:
        raise RoundClosedError
    if claim and round.item_limit and participant.done >= round.item_limit:
        raise UserError(f"You have already answered the {round.item_limit:,} items that this round allows each person.")
    # After the feedback, the same answer may be saved again with a question about it.
    if round.is_practice and (not answer or (judgment and judgment.answer != packed_answer)):
        raise UserError("In practice each item takes one answer, which cannot be skipped or changed.")
    is_blind = not has_peer_exposure(member, participant, item_id, previous_judgment=judgment)

    if claim:
        judgment = Judgment(**judgment_key, revision=1, reply="", reply_is_new=False, suggestion=claim.slot.suggestion)
        judgment.surplus = _complete_claim(claim, participant, is_labelled=bool(answer))
        is_correct = round.is_practice and grade_practice_answer(round, item_id, packed_answer).is_correct
        _increment_done_counts(participant, is_correct, subround_submission.answered_round_ids)
    elif judgment:
        _begin_revision(judgment, participant, packed_answer, revision, subround_submission.stored_answers)
        subround_submission.adjust_done_counts()
        if field_values["question"] != judgment.question:
            judgment.reply = ""
            judgment.reply_is_new = False
    else:
        raise UnclaimedItemError
    for name, value in field_values.items():
        setattr(judgment, name, value)
    if is_blind and not judgment.suggestion:
        judgment.blind_answer = judgment.answer
    if seconds is not None:
        judgment.seconds = (judgment.seconds or 0) + seconds
    judgment.saved_at = timezone.now()
    if claim:
        insert_instance(judgment)
    else:
        judgment.save()
    subround_submission.save_judgments(judgment)
    # This may be the first human answer in a round that had only model annotators.
    if not round.has_people and not participant.annotator.is_model:
        update_has_people(round)
    recount_slots(round, [item_id])
    if round.kind not in Round.UNCOUNTED_KINDS:
        # The item may have become complete for a question that this annotator was not asked.
        outcomes.refresh_outcomes_in_layers(round.question_layers, [item_id])
    else:
        record_layer_changes([layer.pk for layer in round.question_layers])
    return judgment


# For a caller that is in no transaction, or that continues its transaction after an error.
save_answer = transaction.atomic(save_answer_in_transaction)


def validate_revision(stored_answer: str, stored_revision: int, answer: str, revision: int) -> None:
    """Raise `UserError` unless the packed `answer`, which is based on `revision`, may replace the stored one."""
    if revision != stored_revision:
        raise StaleRevisionError(stored_revision)
    if stored_answer and not answer:
        raise UserError("You have labelled this item. Change the label, or mark it unsure, instead of skipping it.")


@prepare_query
def _fetch_item_claims(participant_id: int, item_id: int) -> QuerySet[Claim]:
    return Claim.objects.filter(participant=participant_id, slot__item=item_id).select_related("slot")


def _increment_done_counts(participant: Participant, is_correct: bool, subround_ids: list[int]) -> None:
    """Also increment the counts of the participant's copies in `subround_ids`."""
    participant.done += 1
    participant.correct_count += is_correct
    _add_to_done_counts(participant.annotator_id, [participant.round_id, *subround_ids], int(is_correct))


@prepare_update
def _add_to_done_counts(
    annotator_id: int, round_ids: list[int], correct_count: int
) -> tuple[QuerySet[Participant], dict[str, Any]]:
    participants = Participant.objects.filter(round__in=round_ids, annotator=annotator_id)
    return participants, {"done": F("done") + 1, "correct_count": F("correct_count") + correct_count}


@prepare_delete
def _delete_claim(claim_id: int) -> QuerySet[Claim]:
    return Claim.objects.filter(pk=claim_id)


def _complete_claim(claim: Claim, participant: Participant, is_labelled: bool) -> bool:
    """Delete `claim`, and return whether its answer is surplus."""
    _delete_claim(claim.pk)
    return is_labelled and claim.expires_at is None and not _has_free_slot(participant, claim.slot.item_id)


def _begin_revision(
    judgment: Judgment, participant: Participant, answer: str, revision: int, subround_answers: list[str]
) -> None:
    """Store the current values of `judgment` as a `Revision`, and increment its revision number."""
    validate_revision(judgment.answer, judgment.revision, answer, revision)
    earlier_revision = Revision.from_judgment(judgment)
    earlier_revision.subround_answers = subround_answers or None
    earlier_revision.save()
    judgment.revision += 1
    if answer and not judgment.answer:
        judgment.surplus = not _has_free_slot(participant, judgment.item_id)


def _has_free_slot(participant: Participant, item_id: int) -> bool:
    # The work of a removed or excluded participant has been redistributed to the others.
    if not participant.can_label:
        return False
    round = participant.round
    return round.is_fully_overlapping or round.is_retest or round.slots.filter(item=item_id, free__gt=0).exists()
