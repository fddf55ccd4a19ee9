"""The views that upload files, preview and run their import, and undo an import."""

from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse, HttpResponseBase, QueryDict
from django.shortcuts import get_object_or_404, redirect, render, resolve_url
from django.utils.text import Truncator
from django.views.decorators.http import require_POST

from annotation.formats import SUPPORTED_SUFFIXES, read_corpora
from annotation.models import Job, Member, Role, Transfer, TransferJob, Upload
from annotation.models.layer import VOTES_LAYER
from annotation.views import transfer_jobs
from annotation.views.access import require_project_role
from annotation.views.forms import flash_errors
from annotation.views.importing import layouts, suggestions
from annotation.views.importing.choices import list_choices
from annotation.views.importing.forms import ImportForm
from annotation.views.importing.preview import ImportPreview
from annotation.views.message_rendering import render_for_page
from annotation.workflow.importing import uploads
from annotation.workflow.importing.importer import preview_import
from annotation.workflow.importing.result import ImportResult, load_notes
from annotation.workflow.importing.undo import find_latest_import, get_undo_blocker
from annotation.workflow.transfers.handlers import dump_import_options
from annotation.workflow.transfers.lifecycle import create_transfer_job
from taxonomy.errors import UserError

PAGE_SIZE = 20
MAX_FILES_LISTED = 4


class ImportHistoryRow(NamedTuple):
    transfer_id: int
    created_at: datetime
    file_names: list[str]
    hidden_file_count: int
    summary: str
    notes: list[str]
    is_undone: bool
    can_undo: bool


@require_project_role(Role.ADMIN)
def show_import_page(request: HttpRequest, member: Member) -> HttpResponse:
    project = member.project
    uploads.delete_expired_uploads()
    if request.method == "POST":
        with flash_errors(request):
            upload = uploads.store_upload(project=project, files=request.FILES.getlist("files"))
            return _redirect_to_route(request, "preview-import", project.slug, upload.pk)
        return _redirect_to_route(request, "import", project.slug)
    transfers = project.transfers.filter(kind=Transfer.Kind.IMPORT).exclude(result__dry_run=True).defer("changes")
    page = Paginator(transfers.order_by("-pk"), PAGE_SIZE).get_page(request.GET.get("page"))
    latest_import = find_latest_import(project)
    has_items = not project.has_pending_import and project.items.exists()
    idle_uploads = project.uploads.exclude(transfer_jobs__job__state__in=Job.ACTIVE_STATES)
    context = {
        "accepted_suffixes": ",".join(SUPPORTED_SUFFIXES),
        "lacks_votes": has_items and not project.layers.filter(name=VOTES_LAYER).exists(),
        "pending_uploads": [upload for upload in idle_uploads.order_by("-pk") if all(upload.names)],
        "job_rows": transfer_jobs.list_project_jobs(member, transfer_jobs.IMPORT_KINDS),
        "page": page,
        "history_rows": [_build_history_row(transfer, latest_import) for transfer in page],
    }
    return render(request, "importing/index.html", context)


@require_project_role(Role.ADMIN)
def show_import_preview(request: HttpRequest, member: Member, pk: int) -> HttpResponse:
    """GET returns the form without reading the files. The form POSTs for the preview on load and on each change."""
    if response := _redirect_if_unavailable(request, member, pk):
        return response
    upload = get_object_or_404(member.project.uploads, pk=pk)
    if request.method == "POST":
        return _render_preview(request, member, upload, _apply_clicked_button(request.POST, upload))
    return render(request, "importing/preview.html", {"upload": upload, "form": ImportForm()})


@require_project_role(Role.ADMIN)
@require_POST
def handle_import(request: HttpRequest, member: Member, pk: int) -> HttpResponseBase:
    if response := _redirect_if_unavailable(request, member, pk):
        return response
    upload = get_object_or_404(member.project.uploads, pk=pk)
    try:
        options = ImportForm(request.POST).build_import_options()
        transfer_job = create_transfer_job(
            user=member.user,
            project=member.project,
            kind=TransferJob.Kind.IMPORT,
            title=f"Import of {Truncator(', '.join(upload.names)).chars(120)}",
            arguments={"options": dump_import_options(options)},
            upload=upload,
        )
        return transfer_jobs.run_job(request, transfer_job)
    except UserError as error:
        if member.project.uploads.filter(pk=pk).exists():
            return _render_preview(request, member, upload, request.POST)
        messages.error(request, render_for_page(error.message))
        return _redirect_to_route(request, "import", member.project.slug)


@require_project_role(Role.ADMIN)
def show_import_progress(request: HttpRequest, member: Member) -> HttpResponse:
    progress = uploads.read_import_progress(member)
    if progress is None:
        return HttpResponse(status=204)
    return render(request, "importing/progress.html", {"progress": progress})


@require_project_role(Role.ADMIN)
@require_POST
def handle_discard_upload(request: HttpRequest, member: Member, pk: int) -> HttpResponse:
    if response := _redirect_if_unavailable(request, member, pk):
        return response
    uploads.delete_upload(get_object_or_404(member.project.uploads, pk=pk))
    return redirect("import", member.project.slug)


@require_project_role(Role.ADMIN)
@require_POST
def handle_undo_import(request: HttpRequest, member: Member, pk: int) -> HttpResponseBase:
    transfer = get_object_or_404(member.project.transfers, kind=Transfer.Kind.IMPORT, pk=pk)
    with flash_errors(request):
        transfer_job = create_transfer_job(
            user=member.user,
            project=member.project,
            kind=TransferJob.Kind.UNDO,
            title="Undo of the latest import",
            arguments={"transfer": transfer.pk},
        )
        return transfer_jobs.run_job(request, transfer_job)
    return redirect("import", member.project.slug)


def _redirect_if_unavailable(request: HttpRequest, member: Member, upload_id: int) -> HttpResponse | None:
    """The browser's Back button leads to the preview of an upload that is being imported, or was deleted."""
    active_jobs = member.project.transfer_jobs.filter(upload=upload_id, job__state__in=Job.ACTIVE_STATES)
    if active_jobs.exists() or not Upload.objects.filter(pk=upload_id).exists():
        return _redirect_to_route(request, "import", member.project.slug)
    return None


def _build_history_row(transfer: Transfer, latest_import: Transfer | None) -> ImportHistoryRow:
    result: ImportResult = transfer.result
    file_names = [file["name"] for file in result.get("files", ())]
    notes = []
    if not transfer.undone_at:
        notes = [render_for_page(note) for note in load_notes(result.get("notes", []))]
    can_undo = False
    # Only `latest_import` can be undone. Unlike `transfer`, it has `changes` loaded.
    if latest_import and transfer == latest_import:
        if blocker := get_undo_blocker(latest_import):
            notes.append(f"Cannot be undone. {blocker}")
        can_undo = not blocker
    return ImportHistoryRow(
        transfer_id=transfer.pk,
        created_at=transfer.created_at,
        file_names=file_names[:MAX_FILES_LISTED],
        hidden_file_count=len(file_names[MAX_FILES_LISTED:]),
        summary=result.get("summary", ""),
        notes=notes,
        is_undone=bool(transfer.undone_at),
        can_undo=can_undo,
    )


def _apply_clicked_button(post_data: QueryDict, upload: Upload) -> QueryDict:
    """Return `post_data` with the changes that a suggestion's button, a layout's picture or a new header row makes."""
    data = post_data.copy()
    if data.get("previous_header_row", data.get("header_row")) != data.get("header_row"):
        # The columns have other names now.
        data.setlist("column", [])
    suggestions.apply_changes(data, suggestions.parse_changes(data.get("suggestion", "")))
    if (layout_key := data.get("layout", "")) in layouts.LAYOUTS_BY_KEY:
        layouts.clear_layout(data, layout_key)
        # `_render_preview` raises the same error again, and shows it.
        with suppress(UserError):
            options = ImportForm(data).build_import_options()
            corpora = read_corpora(uploads.iter_upload_files(upload), options)
            suggestions.apply_changes(data, layouts.propose_changes(corpora, layout_key))
    return data


def _render_preview(request: HttpRequest, member: Member, upload: Upload, data: QueryDict) -> HttpResponse:
    form = ImportForm(data)
    try:
        options = form.build_import_options()
        with uploads.open_progress_reporter(member) as progress:
            files = uploads.iter_upload_files(upload)
            plan = preview_import(project=member.project, files=files, options=options, progress=progress)
    except UserError as error:
        error_context = {"error_message": render_for_page(error.message), "choices": list_choices(data)}
        return render(request, "importing/preview_error.html", error_context)
    preview = ImportPreview(plan, picked_layout=request.POST.get("layout", ""))
    # A button may have changed a field that is outside the swapped element.
    has_changed_fields = "suggestion" in request.POST or "layout" in request.POST
    context = {"upload": upload, "preview": preview, "changed_form": form if has_changed_fields else None}
    return render(request, "importing/preview_result.html", context)


def _redirect_to_route(request: HttpRequest, route_name: str, *route_arguments: str | int) -> HttpResponse:
    return transfer_jobs.redirect_to_url(request, resolve_url(route_name, *route_arguments))
