"""The overview's panel for each open round in which the member labels."""

from typing import NamedTuple

from annotation.models import Member, Participant
from annotation.workflow.rounds.practice import find_pending_practice
from annotation.workflow.rounds.progress import Workload, annotate_open_items, get_workload


class AssignmentPanel(NamedTuple):
    participant: Participant
    workload: Workload
    status_text: str = ""
    # Empty if the panel has no link to the labelling screen.
    button_text: str = ""
    can_retry: bool = False

    @property
    def has_next_step(self) -> bool:
        return self.can_retry or bool(self.button_text and not self.workload.is_finished)

    @property
    def count_text(self) -> str:
        if self.workload.total_count is None:
            return f"{self.workload.done_count:,} done"
        return f"{self.workload.done_count:,} of {self.workload.total_count:,}"


def list_assignment_panels(member: Member) -> list[AssignmentPanel]:
    participants = member.annotator.participations.filter(
        round__is_open=True, round__size__gt=0, round__parent=None, is_active=True, annotator__exclusion=""
    )
    participants = annotate_open_items(participants).select_related("round__version").order_by("round_id")
    panels = [_build_panel(participant) for participant in participants]
    # A panel with a next step comes first, so that a required practice precedes the round that it locks.
    return sorted(panels, key=lambda panel: not panel.has_next_step)


def _build_panel(participant: Participant) -> AssignmentPanel:
    workload = get_workload(participant)
    panel = AssignmentPanel(participant, workload)
    if workload.is_finished:
        if participant.round.is_practice:
            return panel._replace(status_text=_describe_score(participant), can_retry=not participant.has_passed)
        if not participant.done:
            return panel._replace(status_text="The others have labelled every item.")
        return panel._replace(button_text="Review")
    if pending_practice := find_pending_practice(participant):
        return panel._replace(status_text=f"It opens once you pass {pending_practice.round.name}.")
    if workload.total_count is None:
        panel = panel._replace(status_text="You have done your share, and items remain.")
    return panel._replace(button_text="Continue labelling" if participant.done else "Start labelling")


def _describe_score(participant: Participant) -> str:
    round = participant.round
    score_text = f"{participant.correct_count:,} of {round.size:,} right ({participant.practice_score}%)."
    return score_text if participant.has_passed else f"{score_text} The pass mark is {round.pass_mark}%."
