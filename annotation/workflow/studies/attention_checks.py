"""Defining attention checks, scheduling them for each participant, and storing their answers."""

import random
from collections.abc import Sequence
from typing import NamedTuple

from django.db import transaction
from django.utils import timezone
from typing_extensions import TypedDict

from annotation.models import Assignment, AttentionCheck, Enrollment, Item, Participant, StudyLink
from annotation.workflow.formatting import validate_text
from annotation.workflow.labeling.answer_submission import RoundClosedError, validate_revision
from annotation.workflow.labeling.subround_answers import validate_subround_answers
from taxonomy.errors import UserError
from taxonomy.guideline import Guideline, pack_answer, unpack_answer
from taxonomy.highlights import Highlight, validate_highlights

MAX_CHECK_COUNT = 20


class CheckResponse(TypedDict):
    """The same values as a `Judgment` has, so that going back to a check shows what going back to an item does."""

    answer: str
    subround_answers: list[str]
    unsure: bool
    note: str
    question: str
    highlights: list[Highlight] | None
    seconds: float
    revision: int


class ScheduledCheck(NamedTuple):
    # The number of items and checks that come before it.
    position: int
    attention_check: AttentionCheck


@transaction.atomic
def add_attention_check(*, link: StudyLink, text: str, expected_label: str) -> None:
    """Add a check, unless an identical one is in use."""
    link.round.version.guideline.validate_answer([expected_label])
    link.round.lock_layers()
    text = validate_text(text, "check")
    link.attention_checks.get_or_create(text=text, expected_label=expected_label, is_retired=False)
    if link.attention_checks.filter(is_retired=False).count() > MAX_CHECK_COUNT:
        raise UserError(f"A study has at most {MAX_CHECK_COUNT} attention checks.")


def retire_attention_check(*, attention_check: AttentionCheck) -> None:
    attention_check.is_retired = True
    attention_check.save(update_fields=["is_retired"])


def schedule_checks(enrollment: Enrollment, checks: Sequence[AttentionCheck]) -> list[ScheduledCheck]:
    """Put one of `checks` at a random position in each equal part of the participant's work, in a random order."""
    if not checks:
        return []
    # The participant cannot see the annotator's id or the time's microseconds, so cannot compute the positions.
    generator = random.Random(f"{enrollment.pk} {enrollment.joined_at.isoformat()}")
    part_length = (enrollment.participant.share + len(checks)) / len(checks)
    scheduled_checks = []
    for index, attention_check in enumerate(generator.sample(list(checks), len(checks))):
        scheduled_checks.append(ScheduledCheck(int((index + generator.random()) * part_length), attention_check))
    return scheduled_checks


def build_check_texts(item_texts: list[list[str]], check_text: str) -> list[list[str]]:
    """Return an item's texts with the last one replaced. A check then has the same fields as an item."""
    if not item_texts:
        return [["text", check_text]]
    return [*item_texts[:-1], [item_texts[-1][0], check_text]]


def is_check_passed(assignment: Assignment, guideline: Guideline) -> bool:
    assert assignment.attention_check
    assert assignment.response
    primary_labels = guideline.get_primary_labels(unpack_answer(assignment.response["answer"]))
    return primary_labels == (assignment.attention_check.expected_label,)


def save_check_response(
    *,
    participant: Participant,
    assignment: Assignment,
    labels: Sequence[str] | None,
    subround_labels: Sequence[Sequence[str] | None] = (),
    unsure: bool = False,
    note: str = "",
    question: str = "",
    highlights: Sequence[Highlight] = (),
    seconds: float | None = None,
    revision: int = 0,
) -> int:
    """Accept and refuse what `save_answer` does, and return the stored revision. The caller holds the layers' locks."""
    assert assignment.attention_check
    round = participant.round
    answer = () if labels is None else round.version.guideline.validate_answer(labels)
    texts = build_check_texts(Item.objects.get(pk=assignment.item_id).texts, assignment.attention_check.text)
    stored: CheckResponse | None = assignment.response
    response = CheckResponse(
        answer=pack_answer(answer),
        subround_answers=validate_subround_answers(round, answer, subround_labels),
        unsure=unsure,
        note=validate_text(note, "note"),
        question=validate_text(question, "question"),
        highlights=validate_highlights(highlights, texts, answer),
        seconds=stored["seconds"] if stored else 0,
        revision=stored["revision"] if stored else 0,
    )
    if response == stored:
        return response["revision"]
    if stored:
        if not round.is_open:
            raise RoundClosedError
        validate_revision(stored["answer"], stored["revision"], response["answer"], revision)
    response["seconds"] += seconds or 0
    response["revision"] += 1
    assignment.response = response
    assignment.responded_at = timezone.now()
    assignment.save(update_fields=["response", "responded_at"])
    return response["revision"]
