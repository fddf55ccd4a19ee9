"""Loading a project archive, and linking its annotators to members."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from annotation.models import Member, Role, TransferJob
from annotation.views import transfer_jobs
from annotation.views.access import require_project_role
from annotation.views.forms import add_errors_to_form, flash_errors, get_post_data, get_query_integer, parse_integer
from annotation.views.projects.project_views import require_project_creator
from annotation.workflow.archives import accounts
from annotation.workflow.transfers import lifecycle
from taxonomy.errors import UserError


class ArchiveForm(forms.Form):
    file = forms.FileField(label="Archive")
    name = forms.CharField(
        label="Name (optional)", max_length=60, required=False, help_text="By default, the one it had."
    )


def handle_archive_upload(request: HttpRequest) -> HttpResponseBase:
    """With `?job=ID`, show that job: it has no project under which to have a URL."""
    user = require_project_creator(request)
    own_jobs = lifecycle.get_transfer_jobs().filter(user=user, kind=TransferJob.Kind.UNARCHIVE)
    if job_id := get_query_integer(request, "job"):
        return transfer_jobs.render_job(request, get_object_or_404(own_jobs, pk=job_id))
    form = ArchiveForm(get_post_data(request), request.FILES or None)
    if form.is_valid():
        with add_errors_to_form(form):
            transfer_job = lifecycle.create_transfer_job(
                user=user,
                project=None,
                kind=TransferJob.Kind.UNARCHIVE,
                title=f"Project from {form.cleaned_data['file'].name}",
                arguments={"name": form.cleaned_data["name"]},
                input_file=form.cleaned_data["file"],
            )
            return transfer_jobs.run_job(request, transfer_job)
    context = {"form": form, "job_rows": transfer_jobs.build_job_rows(own_jobs)}
    return render(request, "exporting/from_archive.html", context)


@require_POST
@require_project_role(Role.ADMIN)
def handle_annotator_reassignment(request: HttpRequest, member: Member, pk: int) -> HttpResponse:
    annotator = get_object_or_404(member.project.annotators, pk=pk, is_anonymous=False)
    target_member = member.project.members.filter(pk=parse_integer(request.POST.get("member", "")) or 0).first()
    with flash_errors(request):
        if target_member is None:
            raise UserError("Choose a member.")
        accounts.link_member_to_annotator(annotator=annotator, member=target_member)
        messages.success(request, f"{target_member.user.username} now has the work of “{annotator.name}”.")
    return redirect("settings", member.project.slug)
