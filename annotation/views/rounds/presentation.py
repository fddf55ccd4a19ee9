"""Rows and summary text for the round list and the round page."""

from typing import NamedTuple

from django.utils.text import capfirst

from annotation.models import Participant, Round
from annotation.models.layer import REASONS_LAYER
from annotation.workflow.formatting import format_count, format_time_left
from annotation.workflow.projects.annotator_groups import get_dimension_name
from annotation.workflow.rounds.draws import describe_draw
from annotation.workflow.rounds.progress import ParticipantProgress, Workload
from annotation.workflow.rounds.subrounds import format_condition, get_question_text
from taxonomy.guideline import unpack_answer


class RoundRow(NamedTuple):
    round: Round
    judgment_count: int
    required_count: int


class QuestionRow(NamedTuple):
    text: str
    condition_text: str
    # None for the free-text question.
    round: Round | None


class Badge(NamedTuple):
    text: str
    css_class: str


class ParticipantRow(NamedTuple):
    participant: Participant
    workload: Workload
    seconds_per_item: float | None
    status_text: str
    status_badge: Badge | None
    # 1-based. None during the first attempt, which is not numbered on the page.
    attempt_number: int | None
    is_removable: bool


def build_participant_row(round: Round, progress: ParticipantProgress) -> ParticipantRow:
    participant = progress.participant
    status_text = ""
    status_badge = None
    if round.is_practice and participant.done == round.size:
        status_text = f"{participant.practice_score}% right"
        if round.pass_mark:
            status_badge = Badge("Passed", "good") if participant.has_passed else Badge("Not yet", "warn")
    elif progress.workload.is_finished:
        status_badge = Badge("Finished", "good")
    elif progress.workload.total_count is None:
        status_text = "Share done; items remain"
    else:
        status_text = capfirst(format_time_left(progress.seconds_left))
    return ParticipantRow(
        participant=participant,
        workload=progress.workload,
        seconds_per_item=progress.seconds_per_item,
        status_text=status_text,
        status_badge=status_badge,
        attempt_number=participant.attempt + 1 if participant.attempt else None,
        is_removable=participant.is_active and round.kind != Round.Kind.EXTRA,
    )


def list_question_rows(round: Round) -> list[QuestionRow]:
    """Return all the questions that are asked together with that of `round`, or nothing if there is only one."""
    parent = round.parent or round
    if not parent.has_subrounds and not parent.free_text_question:
        return []
    rows = []
    for question_round in (parent, *parent.ordered_subrounds):
        condition_text = format_condition(parent, question_round.condition) if question_round.condition else ""
        rows.append(QuestionRow(get_question_text(question_round.version.guideline), condition_text, question_round))
    if question := parent.free_text_question:
        condition_text = format_condition(parent, question["condition"]) if question["condition"] else ""
        rows.append(QuestionRow(question["prompt"], condition_text, None))
    return rows


def format_level_counts(round: Round) -> str:
    """Return the sample's size per agreement level, such as "100 A0 and 50 A+"."""
    return " and ".join(f"{count:,} {level}" for level, count in round.sample_counts_by_level.items())


def describe_settings(round: Round, has_context: bool) -> list[str]:
    """Return one phrase per sampling parameter and display option. `has_context` is `Project.has_context`."""
    phrases = _describe_sample(round)
    if round.is_imported:
        return phrases
    if has_context:
        phrases.append("with context" if round.shows_context else "without context")
    if round.layer.explains_id and not round.shows_votes:
        phrases.append("vote split hidden")
    if round.shows_explanations:
        phrases.append("with the voters’ explanations")
    if round.split_by:
        phrases.append(f"votes split by {get_dimension_name(round.split_by)}")
    if round.shows_suggestions:
        suggestion_count = round.slots.exclude(suggestion="").count()
        phrases.append(f"suggestions on {format_count(suggestion_count, 'item')}")
    if round.pass_mark:
        phrases.append(f"pass mark {round.pass_mark}%")
    return phrases


def _describe_sample(round: Round) -> list[str]:
    sample = round.sample
    if not sample:
        return []
    phrases = [f"seed {sample.get('seed', '')}"]
    if sample.get("likeliest"):
        target = "disputes"
        if round.layer.name == REASONS_LAYER:
            target = f"of {round.layer.counted_guideline.format_answer(unpack_answer(sample['likeliest']))}"
        phrases.append(f"not random: a model’s likeliest {target}")
    if sample.get("draw"):
        phrases.append(f"not random: the items {describe_draw(sample['draw'])}")
    if sample.get("split"):
        phrases.append(f"split {sample['split']}")
    if sample.get("label"):
        phrases.append(f"label {sample['label']}")
    if sample.get("metadata_field"):
        phrases.append(f"{sample['metadata_field']} is {sample.get('metadata_value', '')}")
    return phrases
