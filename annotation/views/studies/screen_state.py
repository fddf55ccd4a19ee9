"""The labelling screen's JSON for a study participant. Every `item` in it is the id of an `Assignment`."""

from collections.abc import Sequence
from operator import itemgetter
from typing import Any

from django.template.loader import render_to_string
from django.urls import reverse

from annotation.models import Assignment, Enrollment, Judgment
from annotation.views.labeling import screen_state
from annotation.workflow.labeling.claims import ClaimStatus
from annotation.workflow.studies.assignments import AssignmentResult


def build_initial_state(enrollment: Enrollment, result: AssignmentResult) -> dict[str, Any]:
    return {
        "url": reverse("study-answers", args=[enrollment.link_id]),
        "annotator": enrollment.participant.annotator_id,
        "earlier": _build_earlier_cards(enrollment),
        # They would list items and never a check.
        "examples": {},
        **build_claim_state(enrollment, result, loaded_ids=[]),
    }


def build_claim_state(enrollment: Enrollment, result: AssignmentResult, loaded_ids: Sequence[int]) -> dict[str, Any]:
    new_assignments = [assignment for assignment in result.assignments if assignment.pk not in loaded_ids]
    state = {
        "held": [assignment.pk for assignment in result.assignments],
        "cards": [_render_card(enrollment, assignment) for assignment in new_assignments],
        "supply": result.status,
        "done": result.done_count,
        "share": result.total_count,
    }
    if result.status == ClaimStatus.DONE:
        state["result"] = render_to_string("studies/completed.html", {"link": enrollment.link})
    return state


def _render_card(enrollment: Enrollment, assignment: Assignment) -> dict[str, Any]:
    check_text = assignment.attention_check.text if assignment.attention_check else ""
    viewer = enrollment.build_viewer()
    [card] = screen_state.render_cards([assignment.item_id], enrollment.participant, viewer, check_text)
    return card | {"item": assignment.pk}


def _build_earlier_cards(enrollment: Enrollment) -> list[dict[str, Any]]:
    """Return the cards of the latest answered items and checks, oldest first."""
    participant = enrollment.participant
    if not participant.round.is_open:
        return []
    assignments = list(enrollment.assignments.select_related("attention_check"))
    ids_by_item = {assignment.item_id: assignment.pk for assignment in assignments if not assignment.attention_check}
    cards = screen_state.build_earlier_cards(participant, enrollment.build_viewer(), requested_item_id=None)
    for card in cards:
        card["item"] = ids_by_item[card["item"]]
    for assignment in assignments:
        if assignment.response:
            values = dict(assignment.response)
            subround_answers = values.pop("subround_answers")
            judgment_values = screen_state.serialize_judgment(Judgment(**values), subround_answers, [])
            cards.append(_render_card(enrollment, assignment) | judgment_values)
    return sorted(cards, key=itemgetter("item"))[-screen_state.MAX_EARLIER_ANSWERS :]
