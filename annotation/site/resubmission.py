"""Ignoring a form that is submitted again, as after a reload. static/forms.js prevents a concurrent second request."""

from http import HTTPStatus
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.utils.crypto import salted_hmac
from django.utils.deprecation import MiddlewareMixin

SESSION_KEY = "submissions"
MAX_STORED_SUBMISSIONS = 20


class ResubmissionMiddleware(MiddlewareMixin):
    """A view signals success with a redirect, or with status 201 if its page shows a new secret."""

    def process_view(self, request: HttpRequest, *view_arguments: Any) -> HttpResponse | None:
        digest = _compute_submission_digest(request)
        if digest is None:
            return None
        location = request.session.get(SESSION_KEY, {}).get(digest)
        if location is None:
            request.submission_digest = digest  # type: ignore[attr-defined]
            return None
        messages.info(request, "That form had already been sent, so nothing was done twice.")
        return HttpResponseRedirect(location)

    def process_response(self, request: HttpRequest, response: HttpResponseBase) -> HttpResponseBase:
        digest = getattr(request, "submission_digest", None)
        is_successful = response.status_code in (HTTPStatus.CREATED, HTTPStatus.FOUND)
        if digest and is_successful and request.user.is_authenticated:
            locations = request.session.get(SESSION_KEY, {})
            locations[digest] = response.get("Location", request.get_full_path())
            request.session[SESSION_KEY] = dict(list(locations.items())[-MAX_STORED_SUBMISSIONS:])
        return response


def _compute_submission_digest(request: HttpRequest) -> str | None:
    """Hash the URL and the fields. Django masks the CSRF token anew for each page, so it identifies the rendering.

    Return None for any request that is not a signed-in user's form. htmx repeats a request on purpose, for a preview.
    """
    if "csrfmiddlewaretoken" not in request.POST or "HX-Request" in request.headers:
        return None
    if not request.user.is_authenticated:
        return None
    files = [(file.name, file.size) for _, field_files in request.FILES.lists() for file in field_files]
    submission = f"{request.get_full_path()} {request.POST.urlencode()} {files}"
    return salted_hmac(SESSION_KEY, submission, algorithm="sha256").hexdigest()[:32]
