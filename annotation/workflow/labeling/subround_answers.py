"""The answers to a round's later questions. Each is a judgment in a subround, saved with the first answer."""

from collections.abc import Sequence
from itertools import zip_longest

from django.db import connection
from django.db.models import F, QuerySet

from annotation.db.bulk import insert_rows
from annotation.db.prepared import prepare_query
from annotation.models import Judgment, Member, Participant, Revision, Round
from annotation.workflow.labeling.blindness import find_exposed_subround_ids
from annotation.workflow.rounds.subrounds import get_question_text
from taxonomy.conditions import is_condition_met
from taxonomy.errors import UserError
from taxonomy.guideline import Answer, pack_answer

NEW_JUDGMENT_COLUMNS = ("round_id", "item_id", "annotator_id", "answer", "blind_answer", "surplus", "saved_at")


def validate_subround_answers(
    round: Round, first_answer: Answer, subround_labels: Sequence[Sequence[str] | None]
) -> list[str]:
    """Return a packed answer for each subround. It is "" for a question that is not asked."""
    if len(subround_labels) > len(round.ordered_subrounds):
        raise UserError(f"This round has {len(round.ordered_subrounds) + 1} questions, and the answer has more.")
    answers = [first_answer]
    for subround, labels in zip_longest(round.ordered_subrounds, subround_labels):
        guideline = subround.version.guideline
        is_asked = is_condition_met(subround.condition, answers)
        if is_asked and not labels:
            raise UserError(f"Answer “{get_question_text(guideline)}” too.")
        if labels and not is_asked:
            raise UserError(f"“{get_question_text(guideline)}” is not asked after these answers.")
        answers.append(guideline.validate_answer(labels) if labels else ())
    return [pack_answer(answer) for answer in answers[1:]]


def load_subround_judgments(participant: Participant, item_ids: list[int]) -> dict[int, list[Judgment | None]]:
    """Return, by item id, the participant's judgment in each subround, or None."""
    round_ids = [subround.pk for subround in participant.round.ordered_subrounds]
    rows = _fetch_judgments(round_ids, item_ids, participant.annotator_id) if round_ids else []
    judgments = {(judgment.item_id, judgment.round_id): judgment for judgment in rows}
    return {item_id: [judgments.get((item_id, round_id)) for round_id in round_ids] for item_id in item_ids}


def list_packed_answers(judgments: Sequence[Judgment | None]) -> list[str]:
    return [judgment.answer if judgment else "" for judgment in judgments]


class SubroundSubmission:
    """Stores one item's subround answers. Create it before the first answer is stored, and under the layers' locks."""

    def __init__(
        self,
        member: Member,
        participant: Participant,
        item_id: int,
        answers: list[str],
        previous_judgment: Judgment | None,
    ) -> None:
        """`previous_judgment` is the judgment of the first question that is being revised, if any."""
        self.participant = participant
        self.subrounds = participant.round.ordered_subrounds
        self.answers = answers
        self.stored_judgments: list[Judgment | None] = [None] * len(answers)
        if previous_judgment:
            self.stored_judgments = load_subround_judgments(participant, [item_id])[item_id]
        self.exposed_round_ids = find_exposed_subround_ids(member, participant, item_id, previous_judgment)

    @property
    def stored_answers(self) -> list[str]:
        return list_packed_answers(self.stored_judgments)

    @property
    def answered_round_ids(self) -> list[int]:
        return [subround.pk for subround, answer in zip(self.subrounds, self.answers, strict=True) if answer]

    def adjust_done_counts(self) -> None:
        """In a revision, count the questions that are newly asked, and those that are no longer asked."""
        for subround, stored_answer, answer in zip(self.subrounds, self.stored_answers, self.answers, strict=True):
            if increment := bool(answer) - bool(stored_answer):
                subround.participants.filter(annotator=self.participant.annotator_id).update(done=F("done") + increment)

    def save_judgments(self, first_judgment: Judgment) -> None:
        """Create, revise and delete judgments. The caller has stored `stored_answers` in a `Revision`."""
        new_rows = []
        for subround, stored, answer in zip(self.subrounds, self.stored_judgments, self.answers, strict=True):
            is_blind = subround.pk not in self.exposed_round_ids and not first_judgment.suggestion
            if stored and not answer:
                # A question that is no longer asked has no judgment, because an empty answer would count as a skip.
                stored.revisions.all().delete()
                stored.delete()
            elif stored and answer != stored.answer:
                Revision.from_judgment(stored).save()
                stored.revision += 1
                stored.answer = answer
                stored.saved_at = first_judgment.saved_at
                if is_blind:
                    stored.blind_answer = answer
                stored.save()
            elif answer and not stored:
                key = (subround.pk, first_judgment.item_id, first_judgment.annotator_id)
                saved_at = connection.ops.adapt_datetimefield_value(first_judgment.saved_at)
                new_rows.append((*key, answer, answer if is_blind else "", first_judgment.surplus, saved_at))
        if new_rows:
            insert_rows(Judgment, NEW_JUDGMENT_COLUMNS, new_rows)


@prepare_query
def _fetch_judgments(round_ids: list[int], item_ids: list[int], annotator_id: int) -> QuerySet[Judgment]:
    return Judgment.objects.filter(round__in=round_ids, item__in=item_ids, annotator=annotator_id)
