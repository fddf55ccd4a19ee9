"""Starting, resuming, downloading and deleting a `TransferJob`."""

from datetime import timedelta
from threading import Thread
from typing import IO, Any, cast

from django.core.files import File
from django.core.files.storage import default_storage
from django.db import connection, transaction
from django.db.models import Q, QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from annotation.models import Job, Member, Project, TransferJob, Upload, User
from annotation.models.job import HEARTBEAT_TIMEOUT
from annotation.workflow.exporting.scope import check_visibility
from annotation.workflow.exporting.storage import EXPORT_LIFETIME
from annotation.workflow.jobs import job_queue
from annotation.workflow.projects.project_data import delete_directory
from annotation.workflow.transfers import job_files, runner
from taxonomy.errors import UserError

# A job sends no heartbeat while its input file is being stored.
_INPUT_STORAGE_TIMEOUT = timedelta(minutes=5)


def create_transfer_job(
    *,
    user: User,
    project: Project | None,
    kind: TransferJob.Kind,
    title: str,
    arguments: dict[str, Any],
    upload: Upload | None = None,
    input_file: "File[bytes] | None" = None,
) -> TransferJob:
    """Return a queued job. The rows precede `input_file`, so that a killed request leaves no unreferenced file."""
    with transaction.atomic():
        job = Job(queue=Job.WEB_QUEUE)
        if input_file:
            job.touched_at = Now() + _INPUT_STORAGE_TIMEOUT
        job.save()
        transfer_job = TransferJob.objects.create(
            job=job, user=user, project=project, kind=kind, title=title, arguments=arguments, upload=upload
        )
    if input_file:
        try:
            default_storage.save(job_files.get_input_path(transfer_job), input_file)
        except BaseException:
            delete_transfer_job(transfer_job)
            raise
    return transfer_job


def start_transfer_job(transfer_job: TransferJob, timeout: float | None) -> TransferJob | None:
    """Run the job, and wait until it ends or for `timeout` seconds. Return it reloaded, or None if it was deleted."""
    # Another thread's connection would not see an uncommitted job.
    if timeout is None or connection.in_atomic_block:
        runner.run_transfer_job(transfer_job.job_id)
    else:
        thread = Thread(target=_run_and_close_connection, args=[transfer_job.job_id], daemon=True)
        thread.start()
        thread.join(timeout)
    return get_transfer_jobs().filter(pk=transfer_job.pk).first()


def get_transfer_jobs() -> QuerySet[TransferJob]:
    """Return the jobs that have not expired, latest first."""
    return TransferJob.objects.exclude(_build_expired_filter()).select_related("job", "project", "user").order_by("-pk")


def open_job_output(transfer_job: TransferJob, viewer: Member) -> IO[bytes]:
    """Check blindness again: `viewer` may not be the job's creator, or may have joined a round since."""
    for layer in viewer.project.layers.filter(name__in=transfer_job.result["layers"]):
        check_visibility(layer, viewer)
    try:
        file = default_storage.open(transfer_job.result["path"])
    except FileNotFoundError:
        raise UserError("This file is no longer kept. Export it again.") from None
    # A bucket's file is downloaded on first use, and the caller may delete it before then.
    file.seek(0)
    return cast("IO[bytes]", file)


def delete_transfer_job(transfer_job: TransferJob) -> None:
    delete_directory(transfer_job.storage_directory)
    Job.objects.filter(pk=transfer_job.job_id).delete()


def delete_expired_transfer_jobs() -> None:
    for transfer_job in TransferJob.objects.filter(_build_expired_filter()):
        delete_transfer_job(transfer_job)


def get_abandoned_jobs() -> QuerySet[TransferJob]:
    """Return the jobs whose process has died: those still active, and those that failed after `MAX_ATTEMPTS`."""
    is_timed_out = Q(job__state__in=Job.ACTIVE_STATES, job__touched_at__lt=Now() - HEARTBEAT_TIMEOUT)
    return TransferJob.objects.filter(is_timed_out | Q(job__state=Job.State.FAILED, result={})).order_by("pk")


def resume_abandoned_jobs() -> None:
    job_queue.requeue_timed_out_jobs()
    for transfer_job in get_abandoned_jobs().select_related("job"):
        if transfer_job.is_active:
            runner.run_transfer_job(transfer_job.job_id)
        else:
            job_files.delete_uncommitted_project_files(transfer_job)
            runner.delete_job_files(transfer_job)
            message = "The server stopped during each attempt. It may be running out of memory."
            TransferJob.objects.filter(pk=transfer_job.pk).update(result={"error": message})


def _build_expired_filter() -> Q:
    return Q(job__touched_at__lt=timezone.now() - EXPORT_LIFETIME) & ~Q(job__state__in=Job.ACTIVE_STATES)


def _run_and_close_connection(job_id: int) -> None:
    try:
        runner.run_transfer_job(job_id)
    finally:
        connection.close()
