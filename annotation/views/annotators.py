from django import forms
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from annotation.models import Annotator, Member, Role
from annotation.models.judgment import SKIPPED_FILTER
from annotation.views.access import require_project_role
from annotation.views.forms import flash_errors, get_post_data
from annotation.workflow.formatting import format_count
from annotation.workflow.projects import annotators


class AnnotatorGroupForm(forms.Form):
    group = forms.CharField(required=False, max_length=200, help_text="Groups can be compared with each other.")


@require_project_role(Role.LEAD)
def show_annotator(request: HttpRequest, member: Member, pk: int) -> HttpResponse:
    annotator = get_object_or_404(member.project.annotators, pk=pk, is_anonymous=False)
    action = request.POST.get("action")
    form = AnnotatorGroupForm(get_post_data(request) if action == "group" else None, initial={"group": annotator.group})
    # Admins only: a release prints a model's real name instead of a pseudonym.
    if action in ("model", "person") and not member.is_admin:
        raise PermissionDenied
    if action in ("exclude", "include", "model", "person") or form.is_valid():
        with flash_errors(request):
            if action == "exclude":
                annotators.exclude_annotator(annotator=annotator, reason=request.POST.get("reason", ""))
            elif action == "include":
                annotators.include_annotator(annotator=annotator)
            elif action in ("model", "person"):
                annotators.set_is_model(annotator=annotator, is_model=action == "model")
            else:
                annotators.set_group(annotator=annotator, group=form.cleaned_data["group"])
            messages.success(request, "Saved.")
        return redirect("annotator", member.project.slug, pk)
    context = {"annotator": annotator, "form": form, "judgment_summary": _format_judgment_summary(annotator)}
    return render(request, "agreement/annotator.html", context)


def _format_judgment_summary(annotator: Annotator) -> str:
    """Return a sentence with the annotator's judgment and skip counts in each round."""
    rounds = annotator.judgments.values_list("round__layer__name", "round__name").order_by("round_id")
    counts = rounds.annotate(answers=Count("pk", filter=~SKIPPED_FILTER), skips=Count("pk", filter=SKIPPED_FILTER))
    clauses = []
    for layer_name, round_name, judgment_count, skip_count in counts:
        clause = format_count(judgment_count, "judgment")
        if skip_count:
            clause += f" and {format_count(skip_count, 'skip')}"
        clauses.append(f"{clause} in “{round_name}” ({layer_name})")
    if not clauses:
        return "No judgments yet."
    return "; ".join(clauses) + "."
