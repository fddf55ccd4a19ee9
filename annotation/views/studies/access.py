"""A participant's cookie. It is not a session, so every page that requires signing in treats them as signed out."""

from collections.abc import Callable
from datetime import timedelta
from functools import wraps

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import reverse

from annotation.models import Enrollment
from annotation.views.access import ViewFunction
from annotation.workflow import audit
from annotation.workflow.studies.enrollment import find_enrollment

COOKIE_LIFETIME = timedelta(days=365)
COOKIE_PATH = "/study/"


def require_enrollment(view: Callable[[HttpRequest, Enrollment], HttpResponseBase]) -> ViewFunction:
    """Replace the view's `pk` argument, a study link's id, with the enrollment that the request's cookie opens."""

    @login_not_required
    @wraps(view)
    def call_with_enrollment(request: HttpRequest, pk: int) -> HttpResponseBase:
        enrollment = find_request_enrollment(request, pk)
        if enrollment is None:
            message = "This browser has not joined the study. Open your personal link, or the study’s link."
            # The labelling screen's outbox treats 401 as signed out, and 404 as removed.
            status = 401 if request.content_type == "application/json" else 404
            return render_study_message(request, message, status=status)
        audit.set_actor(enrollment.participant.annotator.name)
        return view(request, enrollment)

    return call_with_enrollment


def find_request_enrollment(request: HttpRequest, link_id: int) -> Enrollment | None:
    secret = get_cookie_secret(request, link_id)
    enrollment = find_enrollment(secret) if secret else None
    return enrollment if enrollment and enrollment.link_id == link_id else None


def get_cookie_secret(request: HttpRequest, link_id: int) -> str:
    return request.COOKIES.get(_get_cookie_name(link_id), "")


def redirect_with_cookie(link_id: int, secret: str) -> HttpResponse:
    """Set the cookie, and redirect to the labelling screen."""
    response = redirect("study-label", link_id)
    response.set_cookie(
        _get_cookie_name(link_id),
        secret,
        max_age=COOKIE_LIFETIME,
        path=COOKIE_PATH,
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Lax",
    )
    return response


def delete_cookie(response: HttpResponse, link_id: int) -> None:
    response.delete_cookie(_get_cookie_name(link_id), path=COOKIE_PATH, samesite="Lax")


def build_personal_url(request: HttpRequest, secret: str) -> str:
    return request.build_absolute_uri(reverse("study-resume", args=[secret]))


def render_study_message(request: HttpRequest, message: str, status: int = 200) -> HttpResponse:
    return render(request, "studies/message.html", {"message": message}, status=status)


def _get_cookie_name(link_id: int) -> str:
    return f"study-{link_id}"
