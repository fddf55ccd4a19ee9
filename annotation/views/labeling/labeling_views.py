"""The labelling screen, and the endpoint with which its script saves an answer and claims more items."""

from functools import partial
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.loader import render_to_string
from django.urls import reverse
from django.views.decorators.csrf import ensure_csrf_cookie
from django.views.decorators.http import require_POST

from annotation.db.prepared import prepare_query
from annotation.models import Member, Participant, Role
from annotation.views.access import require_project_role
from annotation.views.forms import get_query_integer
from annotation.views.labeling import screen_state
from annotation.views.labeling.answer_requests import SaveAnswerRequest, respond_to_answer_request
from annotation.workflow.labeling import answer_submission, briefing, claims, questions
from annotation.workflow.rounds import practice
from annotation.workflow.studies.consent import is_member_consent_pending

# The screen claims the current item and prefetches the next ones. It claims fewer if the participant labels only a part
# of the round, because a claim then withholds the item from other annotators.
MAX_CLAIM_COUNT = 10
MAX_CONTENDED_CLAIM_COUNT = 4


@ensure_csrf_cookie
@require_project_role(Role.ANNOTATOR)
def show_labeling_screen(request: HttpRequest, member: Member, pk: int) -> HttpResponse:
    participant = _get_participant_or_404(member, pk)
    round = participant.round
    if round.parent_id:
        return redirect(reverse("label", args=[member.project.slug, round.parent_id], query=request.GET))
    if not participant.is_briefed and is_member_consent_pending(member.project, participant.annotator):
        return redirect(reverse("own-consent", args=[member.project.slug], query={"round": round.pk}))
    if request.method == "POST":
        if "again" in request.POST:
            practice.restart_practice(participant=participant)
        else:
            briefing.mark_participant_briefed(participant=participant)
        return redirect(request.get_full_path())

    requested_item_id = get_query_integer(request, "item")
    # The screen must still open to revise an earlier answer, or to send those that are in the browser's outbox.
    if round.is_open and not requested_item_id and "unsent" not in request.GET:
        pending_practice = practice.find_pending_practice(participant)
        if pending_practice:
            context = {"round": round, "practice_round": pending_practice.round}
            return render(request, "labeling/practice_first.html", context)
    if participant.is_active and not participant.is_briefed:
        pending_briefing = briefing.build_briefing(participant)
        if pending_briefing:
            return render(request, "labeling/briefing.html", {"round": round, "briefing": pending_briefing})
        briefing.mark_participant_briefed(participant=participant)

    state = screen_state.build_initial_state(participant, member, _claim_items(participant), requested_item_id)
    return render(
        request,
        "labeling/screen.html",
        screen_state.build_screen_context(round, state)
        | {"unread_reply_count": questions.get_unread_replies(member).count()},
    )


@require_POST
@require_project_role(Role.ANNOTATOR)
def save_answer_and_claim(request: HttpRequest, member: Member, pk: int) -> HttpResponse:
    participant = _get_participant_or_404(member, pk)
    if participant.round.parent_id:
        raise Http404
    return respond_to_answer_request(request, member.annotator_id, partial(_save_and_claim, member, participant))


def _save_and_claim(member: Member, participant: Participant, payload: SaveAnswerRequest) -> dict[str, Any]:
    judgment = None
    # Save and claim in one transaction, so that there is one fsync.
    with transaction.atomic():
        if payload.answer:
            judgment = answer_submission.save_answer_in_transaction(
                member=member, participant=participant, **vars(payload.answer)
            )
        claim_result = _claim_items(participant, is_locked=judgment is not None)
    body = {
        "revision": judgment.revision if judgment else None,
        **screen_state.build_claim_state(claim_result, participant, member, payload.loaded_item_ids),
    }
    round = participant.round
    if judgment and round.is_practice:
        feedback = practice.grade_practice_answer(round, judgment.item_id, judgment.answer)
        body["feedback"] = render_to_string("labeling/feedback.html", {"feedback": feedback, "round": round})
    return body


def _claim_items(participant: Participant, is_locked: bool = False) -> claims.ClaimResult:
    if participant.share >= participant.round.size:
        claim_count = MAX_CLAIM_COUNT
    else:
        claim_count = min(MAX_CONTENDED_CLAIM_COUNT, participant.share)
    return claims.claim_items(participant=participant, claim_count=claim_count, is_locked=is_locked)


def _get_participant_or_404(member: Member, round_id: int) -> Participant:
    # Cap `round_id`, because a prepared query fails on an integer beyond 64 bits.
    participants = _query_participants(member.annotator_id, min(round_id, 2**60))
    if not participants:
        raise Http404
    return participants[0]


@prepare_query
def _query_participants(annotator_id: int, round_id: int) -> QuerySet[Participant]:
    participants = Participant.objects.filter(round=round_id, annotator=annotator_id)
    return participants.select_related("annotator", "round__version", "round__layer__explains")
