"""All that a study participant can reach: the labelling screen, its endpoint, and a page about their participation."""

from functools import partial
from typing import Any

from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.csrf import ensure_csrf_cookie
from django.views.decorators.http import require_POST

from annotation.models import Enrollment
from annotation.views.labeling.answer_requests import SaveAnswerRequest, respond_to_answer_request
from annotation.views.labeling.screen_state import build_screen_context
from annotation.views.studies import access, screen_state
from annotation.workflow.labeling.briefing import mark_participant_briefed
from annotation.workflow.studies import assignments, consent


@access.require_enrollment
@ensure_csrf_cookie
def show_study_screen(request: HttpRequest, enrollment: Enrollment) -> HttpResponse:
    participant = enrollment.participant
    if participant.annotator.withdrawn_at:
        return redirect("study-participation", enrollment.link_id)
    if request.method == "POST":
        mark_participant_briefed(participant=participant)
        return redirect("study-label", enrollment.link_id)
    if not participant.is_briefed:
        # The content warning has changed since the person joined.
        context = {"content_warning": participant.annotator.project.content_warning}
        return render(request, "studies/resume.html", context)
    state = screen_state.build_initial_state(enrollment, assignments.claim_assignments(enrollment=enrollment))
    return render(
        request, "studies/screen.html", build_screen_context(participant.round, state) | {"enrollment": enrollment}
    )


@access.require_enrollment
@require_POST
def save_answer_and_claim(request: HttpRequest, enrollment: Enrollment) -> HttpResponse:
    return respond_to_answer_request(request, enrollment.participant.annotator_id, partial(_save_and_claim, enrollment))


@access.require_enrollment
def show_participation(request: HttpRequest, enrollment: Enrollment) -> HttpResponse:
    annotator = enrollment.participant.annotator
    action = request.POST.get("action")
    if action == "withdraw":
        consent.withdraw_consent(annotator=annotator)
        return redirect("study-participation", enrollment.link_id)
    if action == "forget":
        response = access.render_study_message(request, "This browser no longer opens your answers.")
        access.delete_cookie(response, enrollment.link_id)
        return response
    context = {
        "enrollment": enrollment,
        "annotator": annotator,
        "consent": annotator.consents.select_related("version").last(),
        "personal_url": access.build_personal_url(request, access.get_cookie_secret(request, enrollment.link_id)),
    }
    return render(request, "studies/participation.html", context)


def _save_and_claim(enrollment: Enrollment, payload: SaveAnswerRequest) -> dict[str, Any]:
    revision = None
    # Save and claim in one transaction, so that there is one fsync.
    with transaction.atomic():
        if payload.answer:
            answer_values = dict(vars(payload.answer))
            assignment_id = answer_values.pop("item_id")
            revision = assignments.save_assignment_answer(
                enrollment=enrollment, assignment_id=assignment_id, **answer_values
            )
        result = assignments.claim_assignments(enrollment=enrollment, is_locked=revision is not None)
    return {"revision": revision, **screen_state.build_claim_state(enrollment, result, payload.loaded_item_ids)}
