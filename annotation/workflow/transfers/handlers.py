"""The work of each kind of `TransferJob`. Each function can run again after its process was killed."""

from collections.abc import Callable
from functools import partial
from typing import IO, Any, cast

import orjson
from django.core.files import File
from django.core.files.storage import default_storage
from django.db import transaction
from pydantic import TypeAdapter

from annotation.models import Member, Role, TransferJob
from annotation.workflow.archives.loader import load_archive
from annotation.workflow.archives.writer import write_archive
from annotation.workflow.exporting.layer_export import export_layer
from annotation.workflow.exporting.privacy import PrivacyOptions
from annotation.workflow.exporting.releases import build_release
from annotation.workflow.exporting.result import ExportResult
from annotation.workflow.exporting.scope import ExportFilters
from annotation.workflow.exporting.storage import check_no_removal_since, count_removals
from annotation.workflow.importing import uploads
from annotation.workflow.importing.importer import import_files
from annotation.workflow.importing.options import ImportOptions
from annotation.workflow.importing.report import EFFECT_TEMPLATES
from annotation.workflow.importing.undo import find_latest_import, undo_import
from annotation.workflow.progress import report_progress
from annotation.workflow.projects.project_data import delete_directory
from annotation.workflow.projects.project_setup import find_layer
from annotation.workflow.transfers import job_files
from taxonomy.errors import UserError

# Every result has a `summary`. That of a download also has `path`, `file_name`, `content_type` and `layers`.
JobResult = dict[str, Any]


def dump_import_options(options: ImportOptions) -> str:
    """Return JSON text, because a jsonb object would reorder the keys of `columns`."""
    return TypeAdapter(ImportOptions).dump_json(options).decode()


def load_import_options(text: str) -> ImportOptions:
    return TypeAdapter(ImportOptions).validate_python(orjson.loads(text))


def _run_import(transfer_job: TransferJob) -> JobResult:
    project = _get_admin(transfer_job).project
    if transfer_job.upload is None:
        raise UserError(uploads.MISSING_FILES_MESSAGE)
    report = import_files(
        project_name=project.slug,
        files=uploads.iter_upload_files(transfer_job.upload),
        options=load_import_options(transfer_job.arguments["options"]),
        progress=report_progress,
    )
    lines = [report.format_summary(), *report.format_counts(EFFECT_TEMPLATES)]
    if report.transfer == find_latest_import(project):
        lines.append("You can undo this on the Import page.")
    return {"summary": "\n".join(lines), "layer": report.layer}


def _run_undo(transfer_job: TransferJob) -> JobResult:
    transfer = _get_admin(transfer_job).project.transfers.get(pk=transfer_job.arguments["transfer"])
    if not (transfer.undone_at and transfer_job.job.attempts > 1):
        undo_import(transfer=transfer)
    return {"summary": "The import is undone."}


def _run_unarchive(transfer_job: TransferJob) -> JobResult:
    path = job_files.get_input_path(transfer_job)
    if not default_storage.exists(path):
        raise UserError(uploads.MISSING_FILES_MESSAGE)
    with default_storage.open(path) as file:
        project = load_archive(
            file=cast("IO[bytes]", file),
            name=transfer_job.arguments["name"],
            admin=transfer_job.user,
            on_project_created=partial(job_files.record_new_project, transfer_job),
        )
    TransferJob.objects.filter(pk=transfer_job.pk).update(project=project)
    return {"summary": f"“{project.name}” is here, with its history."}


def _build_layer_export(viewer: Member, arguments: dict[str, Any]) -> ExportResult:
    return export_layer(
        layer=find_layer(viewer.project, arguments["layer"]),
        content=arguments["content"],
        file_format=arguments["file_format"],
        viewer=viewer,
        filters=ExportFilters(**arguments["filters"]),
        privacy=PrivacyOptions(**arguments["privacy"]),
    )


def _build_release(viewer: Member, arguments: dict[str, Any]) -> ExportResult:
    return build_release(project=viewer.project, viewer=viewer, **arguments)


def _build_archive(viewer: Member, arguments: dict[str, Any]) -> ExportResult:
    return write_archive(project=viewer.project, viewer=viewer)


def _run_export(build_export: Callable[[Member, dict[str, Any]], ExportResult], transfer_job: TransferJob) -> JobResult:
    viewer = _get_admin(transfer_job)
    output_directory = job_files.get_output_directory(transfer_job)
    # A killed attempt may have left a partial file.
    delete_directory(output_directory)
    initial_removal_count = count_removals(viewer.project)
    export = build_export(viewer, transfer_job.arguments)
    with export.file:
        path = default_storage.save(f"{output_directory}/{transfer_job.job.claim}", File(export.file))
    with transaction.atomic():
        check_no_removal_since(viewer.project, initial_removal_count)
    return {
        "summary": f"Wrote {export.content_summary.removesuffix(',')}.",
        "path": path,
        "file_name": export.file_name,
        "content_type": export.content_type,
        "layers": export.layers,
    }


def _get_admin(transfer_job: TransferJob) -> Member:
    """The user's role may have changed before a job resumes."""
    members = Member.objects.filter(project=transfer_job.project_id, user=transfer_job.user_id, role__gte=Role.ADMIN)
    member = members.select_related("project").first()
    if member is None:
        raise UserError("The user who started this job is no longer an admin of the project.")
    return member


HANDLERS_BY_KIND: dict[str, Callable[[TransferJob], JobResult]] = {
    TransferJob.Kind.IMPORT: _run_import,
    TransferJob.Kind.UNDO: _run_undo,
    TransferJob.Kind.EXPORT: partial(_run_export, _build_layer_export),
    TransferJob.Kind.RELEASE: partial(_run_export, _build_release),
    TransferJob.Kind.ARCHIVE: partial(_run_export, _build_archive),
    TransferJob.Kind.UNARCHIVE: _run_unarchive,
}
