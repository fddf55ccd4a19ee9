"""The stored files of a `TransferJob`.

Progress and cancellation are files, because the job's own transaction would hide a row's changes, or block them.
"""

from contextlib import suppress
from typing import NamedTuple

import orjson
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import transaction

from annotation.models import Job, Project, TransferJob
from annotation.workflow.projects.project_data import delete_directory, get_project_directory, iter_file_paths


class JobProgress(NamedTuple):
    step: str
    # The completed fraction of `step`, from 0 to 1, or None if it is unknown.
    fraction: float | None


def get_input_path(transfer_job: TransferJob) -> str:
    return f"{transfer_job.storage_directory}/input"


def get_output_directory(transfer_job: TransferJob) -> str:
    return f"{transfer_job.storage_directory}/output"


def delete_export_outputs(project: Project) -> None:
    """Delete the finished export jobs, and the output of the others. The caller holds the project's lock."""
    for transfer_job in project.transfer_jobs.filter(kind__in=TransferJob.EXPORT_KINDS).select_related("job"):
        if transfer_job.job.state == Job.State.FINISHED:
            delete_directory(transfer_job.storage_directory)
            transfer_job.job.delete()
        else:
            delete_directory(get_output_directory(transfer_job))


def record_new_project(transfer_job: TransferJob, project: Project) -> None:
    """A kill rolls back the rows of `project`, but not its files."""
    default_storage.save(f"{transfer_job.storage_directory}/projects/{project.pk}", ContentFile(b""))


def delete_uncommitted_project_files(transfer_job: TransferJob) -> None:
    for path in list(iter_file_paths(f"{transfer_job.storage_directory}/projects")):
        project_id = int(path.rpartition("/")[2])
        # SQLite reuses the id of a rolled-back row. Its write lock excludes another unarchive that has taken it.
        with transaction.atomic():
            if not Project.objects.filter(pk=project_id).exists():
                delete_directory(get_project_directory(project_id))
        default_storage.delete(path)


def write_progress(transfer_job: TransferJob, progress: JobProgress) -> None:
    path = f"{transfer_job.storage_directory}/progress"
    # An erasure may delete the directory at any time.
    with suppress(FileNotFoundError):
        default_storage.delete(path)
        default_storage.save(path, ContentFile(orjson.dumps(tuple(progress))))


def read_progress(transfer_job: TransferJob) -> JobProgress:
    if is_cancel_requested(transfer_job):
        return JobProgress("Cancelling", None)
    path = f"{transfer_job.storage_directory}/progress"
    # The file is briefly missing or empty while it is being replaced.
    with suppress(FileNotFoundError, ValueError), default_storage.open(path) as file:
        return JobProgress(*orjson.loads(file.read()))
    return JobProgress("Working", None)


def request_cancel(transfer_job: TransferJob) -> None:
    """The job stops at its next progress report. A job that has passed its last one finishes."""
    if transfer_job.can_cancel and not is_cancel_requested(transfer_job):
        default_storage.save(f"{transfer_job.storage_directory}/cancel", ContentFile(b""))


def is_cancel_requested(transfer_job: TransferJob) -> bool:
    return default_storage.exists(f"{transfer_job.storage_directory}/cancel")
