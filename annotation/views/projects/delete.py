"""Erasing texts, and deleting the project."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from annotation.models import Erasure, Judgment, Member, Role
from annotation.views.access import require_project_role
from annotation.views.forms import add_errors_to_form, get_post_data
from annotation.workflow.formatting import format_count
from annotation.workflow.items import text_erasure
from annotation.workflow.operations.purging import is_purge_pending
from annotation.workflow.projects.project_data import get_project_rows
from annotation.workflow.projects.project_deletion import delete_project

MAX_PREVIEW_ITEMS = 20
MAX_LISTED_ERASURES = 50
# An id has up to 250 characters, and a line break two. A percent-encoded character takes up to 12 bytes.
MAX_ERASURE_FORM_BYTES = text_erasure.MAX_ITEMS * 252 * 12


class ErasureForm(forms.Form):
    ids = forms.CharField(label="Ids of the items, one a line", widget=forms.Textarea({"class": "mono id-list"}))


class ProjectDeletionForm(forms.Form):
    name = forms.CharField(max_length=200, widget=forms.TextInput({"autocomplete": "off"}))


@require_project_role(Role.ADMIN)
def handle_text_erasure(request: HttpRequest, member: Member) -> HttpResponse:
    """The first POST previews the items. Only the preview has the `confirm` button that erases them."""
    project = member.project
    plan = None
    form = ErasureForm(get_post_data(request), initial={"ids": request.GET.get("item", "")})
    if "change" not in request.POST and form.is_valid():
        keys = form.cleaned_data["ids"].splitlines()
        with add_errors_to_form(form):
            if "confirm" in request.POST:
                erasure_plan = text_erasure.erase_items(project=project, keys=keys, actor=member)
                messages.success(
                    request, f"Erased the texts of {format_count(len(erasure_plan.items), 'item')}. The labels stay."
                )
                return redirect("erase", project.slug)
            plan = text_erasure.plan_erasure(project=project, keys=keys)
    erasures = get_project_rows(Erasure, project).order_by("-pk")
    erasure_count = erasures.count()
    erasures_heading = format_count(erasure_count, "erased text")
    if erasure_count > MAX_LISTED_ERASURES:
        erasures_heading += f", the latest {MAX_LISTED_ERASURES}"
    planned_items = plan.items if plan else []
    context = {
        "form": form,
        "plan": plan,
        "is_purge_pending": is_purge_pending(),
        "preview_items": planned_items[:MAX_PREVIEW_ITEMS],
        "remaining_item_count": len(planned_items[MAX_PREVIEW_ITEMS:]),
        "erasures_heading": erasures_heading,
        "latest_erasures": erasures[:MAX_LISTED_ERASURES],
    }
    return render(request, "exporting/erase.html", context)


# Read by `LargeFormMiddleware`.
handle_text_erasure.max_form_bytes = MAX_ERASURE_FORM_BYTES  # type: ignore[attr-defined]


@require_project_role(Role.ADMIN)
def handle_project_deletion(request: HttpRequest, member: Member) -> HttpResponse:
    project = member.project
    form = ProjectDeletionForm(get_post_data(request))
    form.fields["name"].label = f"Type “{project.name}” to confirm"
    if form.is_valid():
        with add_errors_to_form(form):
            delete_project(project=project, typed_name=form.cleaned_data["name"])
            messages.success(request, f"The project “{project.name}” is deleted.")
            if is_purge_pending():
                messages.warning(request, "The database file keeps a copy until the running exports and reads finish.")
            return redirect("home")
    return render(
        request, "exporting/delete.html", {"form": form, "judgment_count": get_project_rows(Judgment, project).count()}
    )
