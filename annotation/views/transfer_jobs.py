"""Running an import or an export as a job, and the page of a job that outlasts its request."""

from collections.abc import Collection
from typing import NamedTuple

from django.contrib import messages
from django.db.models import QuerySet
from django.http import FileResponse, Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django_htmx.http import HttpResponseClientRedirect
from django_htmx.middleware import HtmxDetails

from annotation.models import Job, Member, Role, TransferJob
from annotation.views.access import require_project_role
from annotation.views.forms import flash_errors
from annotation.views.message_rendering import render_for_page
from annotation.workflow.archives import accounts
from annotation.workflow.projects.overview import has_numeric_label_names
from annotation.workflow.transfers import job_files, lifecycle
from taxonomy.errors import UserError, deserialize_message

Kind = TransferJob.Kind
IMPORT_KINDS = (Kind.IMPORT, Kind.UNDO)
EXPORT_KINDS = TransferJob.EXPORT_KINDS
# A browser gets the result of a job that ends within this time, and otherwise the job's page.
RESULT_TIMEOUT_SECONDS = 3.0
MAX_LISTED_JOBS = 20


class JobRow(NamedTuple):
    transfer_job: TransferJob
    url: str


def run_job(request: HttpRequest, transfer_job: TransferJob, viewer: Member | None = None) -> HttpResponseBase:
    """Respond with the job's result or redirect to its page. Raise `UserError` if it fails before then."""
    # A script would save the job's page as its download, so it waits for the result.
    is_browser = HtmxDetails(request) or "text/html" in request.headers.get("Accept", "")
    started_job = lifecycle.start_transfer_job(transfer_job, RESULT_TIMEOUT_SECONDS if is_browser else None)
    if started_job is None:
        raise Http404
    if started_job.is_active and not is_browser:
        # The database was unreachable, so the job will run again.
        return HttpResponse(status=503)
    if started_job.is_active:
        return redirect_to_url(request, get_job_url(started_job))
    try:
        if started_job.job.state != Job.State.FINISHED:
            raise UserError(_get_error_message(started_job))
        if viewer and started_job.kind in EXPORT_KINDS:
            return _build_file_response(started_job, viewer)
        return _redirect_to_result(request, started_job)
    finally:
        lifecycle.delete_transfer_job(started_job)


def list_project_jobs(member: Member, kinds: Collection[str]) -> list[JobRow]:
    return build_job_rows(lifecycle.get_transfer_jobs().filter(project=member.project, kind__in=kinds))


def build_job_rows(transfer_jobs: QuerySet[TransferJob]) -> list[JobRow]:
    return [JobRow(transfer_job, get_job_url(transfer_job)) for transfer_job in transfer_jobs[:MAX_LISTED_JOBS]]


def get_job_url(transfer_job: TransferJob) -> str:
    if transfer_job.project and transfer_job.kind != Kind.UNARCHIVE:
        return reverse("job", args=[transfer_job.project.slug, transfer_job.pk])
    return reverse("from-archive", query={"job": transfer_job.pk})


def redirect_to_url(request: HttpRequest, url: str) -> HttpResponse:
    return HttpResponseClientRedirect(url) if HtmxDetails(request) else redirect(url)


@require_project_role(Role.ADMIN)
def show_job(request: HttpRequest, member: Member, pk: int) -> HttpResponse:
    transfer_job = get_object_or_404(lifecycle.get_transfer_jobs(), project=member.project, pk=pk)
    return render_job(request, transfer_job)


@require_project_role(Role.ADMIN)
def download_job_output(request: HttpRequest, member: Member, pk: int) -> HttpResponseBase:
    finished_jobs = lifecycle.get_transfer_jobs().filter(kind__in=EXPORT_KINDS, job__state=Job.State.FINISHED)
    transfer_job = get_object_or_404(finished_jobs, project=member.project, pk=pk)
    with flash_errors(request):
        return _build_file_response(transfer_job, member)
    return redirect("export", member.project.slug)


def render_job(request: HttpRequest, transfer_job: TransferJob) -> HttpResponse:
    """POST cancels the job. An htmx request is the page's poll, which continues to the result once there is one."""
    is_poll = bool(HtmxDetails(request))
    if request.method == "POST":
        job_files.request_cancel(transfer_job)
        if not is_poll:
            return redirect(get_job_url(transfer_job))
    is_finished = transfer_job.job.state == Job.State.FINISHED
    is_export = transfer_job.kind in EXPORT_KINDS
    if is_poll and is_finished and not is_export:
        return _redirect_to_result(request, transfer_job)
    context = {
        "transfer_job": transfer_job,
        "job_url": get_job_url(transfer_job),
        "list_url": _get_list_url(transfer_job),
        "is_export": is_export,
        "starts_download": is_poll,
    }
    if transfer_job.is_active:
        context["progress"] = job_files.read_progress(transfer_job)
    elif is_finished:
        context["result_url"] = _get_result_url(transfer_job)
    else:
        context["error_message"] = render_for_page(_get_error_message(transfer_job))
    return render(request, "jobs/status.html" if is_poll else "jobs/detail.html", context)


def _build_file_response(transfer_job: TransferJob, viewer: Member) -> FileResponse:
    file = lifecycle.open_job_output(transfer_job, viewer)
    result = transfer_job.result
    return FileResponse(file, as_attachment=True, filename=result["file_name"], content_type=result["content_type"])


def _get_error_message(transfer_job: TransferJob) -> str:
    if transfer_job.job.state == Job.State.CANCELLED:
        return "The job was cancelled, and changed nothing."
    return deserialize_message(transfer_job.result.get("error", transfer_job.job.message))


def _redirect_to_result(request: HttpRequest, transfer_job: TransferJob) -> HttpResponse:
    messages.success(request, transfer_job.result["summary"])
    return redirect_to_url(request, _get_result_url(transfer_job))


def _get_list_url(transfer_job: TransferJob) -> str:
    if transfer_job.project is None or transfer_job.kind == Kind.UNARCHIVE:
        return reverse("from-archive")
    return reverse("export" if transfer_job.kind in EXPORT_KINDS else "import", args=[transfer_job.project.slug])


def _get_result_url(transfer_job: TransferJob) -> str:
    project = transfer_job.project
    assert project
    if transfer_job.kind in EXPORT_KINDS:
        return reverse("job-file", args=[project.slug, transfer_job.pk])
    if transfer_job.kind == Kind.UNDO:
        return reverse("import", args=[project.slug])
    if transfer_job.kind == Kind.UNARCHIVE:
        has_unlinked_annotators = accounts.get_unlinked_annotators(project).exists()
        return reverse("settings" if has_unlinked_annotators else "overview", args=[project.slug])
    layer = project.layers.filter(name=transfer_job.result["layer"]).first()
    if layer and has_numeric_label_names(layer):
        return reverse("name-labels", args=[project.slug, layer.name])
    return reverse("overview", args=[project.slug])
