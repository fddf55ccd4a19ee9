"""Which pages stay open during a pending import, and the page that replaces the others."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render

from annotation.models import Member
from annotation.models.project import ImportInProgressError, allow_pending_import
from annotation.views.assignment_panels import list_assignment_panels
from annotation.workflow.importing.pending import RETRY_SECONDS, check_no_import_since
from annotation.workflow.importing.published import read_pending_changes
from annotation.workflow.importing.recovery import revert_in_background

# These routes read no imported rows, or read them through workflow/importing/published.py.
OPEN_ROUTES = {
    *("label", "answers", "history", "own-consent", "questions", "reply"),
    *("members", "member", "revoke-invitation", "tokens", "revoke-token"),
    *("import", "import-progress", "run-import", "discard-upload", "job", "job-file"),
}
# These are open unless the import changes a guideline.
GUIDELINE_ROUTES = {"guideline", "print-guideline", "guideline-yaml", "guideline-versions"}


def call_outside_import(request: HttpRequest, member: Member, view: Callable[[], HttpResponseBase]) -> HttpResponseBase:
    """Return the response of `view`, unless it may contain a part of an import."""
    project = member.project
    route = request.resolver_match.url_name if request.resolver_match else ""
    try:
        if route in OPEN_ROUTES or (route == "overview" and not member.is_lead):
            with allow_pending_import():
                return view()
        if project.has_pending_import and route in GUIDELINE_ROUTES:
            with read_pending_changes(project.pk) as changes:
                if not changes.keys() & {"is_new_layer", "new_version", "deletes_project"}:
                    return view()
        if project.has_pending_import:
            raise ImportInProgressError
        response = view()
        # A write has checked under its lock. A download has checked in its read transaction.
        if request.method == "GET" and response.status_code != 304 and not response.streaming:
            check_no_import_since(project)
    except ImportInProgressError:
        revert_in_background(project)
        return _render_waiting_page(request, member)
    return response


def _render_waiting_page(request: HttpRequest, member: Member) -> HttpResponse:
    context = {"assignments": list_assignment_panels(member)}
    response = render(request, "importing/pending.html", context, status=409)
    response["Retry-After"] = RETRY_SECONDS
    if request.method == "GET":
        response["Refresh"] = RETRY_SECONDS
    return response
