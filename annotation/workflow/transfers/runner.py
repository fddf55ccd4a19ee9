"""Running one `TransferJob` in the current thread, with heartbeats, progress and cancellation."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread

from django.db import connection

from annotation.models import Job, TransferJob, Upload
from annotation.models.job import HEARTBEAT_INTERVAL
from annotation.workflow import audit
from annotation.workflow.importing import uploads
from annotation.workflow.jobs import job_queue
from annotation.workflow.operations.disk_space import DISK_FULL_MESSAGE, is_disk_full_error
from annotation.workflow.progress import use_progress_callback
from annotation.workflow.projects.project_data import delete_directory
from annotation.workflow.transfers import job_files
from annotation.workflow.transfers.handlers import HANDLERS_BY_KIND, JobResult
from taxonomy.errors import UserError, serialize_message

logger = logging.getLogger(__name__)
PROGRESS_INTERVAL_SECONDS = 0.5


class _CancelledError(Exception):
    """A user cancelled the job."""


def run_transfer_job(job_id: int) -> None:
    """Do nothing if the job is not queued."""
    job_queue.claim_and_run_job(job_id, _run_attempt)


def delete_job_files(transfer_job: TransferJob) -> None:
    delete_directory(transfer_job.storage_directory)
    _delete_upload(transfer_job)


def _run_attempt(job: Job, send_heartbeat: job_queue.StatusCallback) -> None:
    transfer_job = job.transfer_job
    job_files.delete_uncommitted_project_files(transfer_job)
    # If there is a summary, an earlier attempt did the work, and was killed before the job's state changed.
    if "summary" not in transfer_job.result:
        transfer_job.result = _run_handler(transfer_job, send_heartbeat)
    if not TransferJob.objects.filter(pk=transfer_job.pk).update(result=transfer_job.result):
        # The project was deleted meanwhile.
        delete_directory(transfer_job.storage_directory)
    elif "path" not in transfer_job.result:
        delete_job_files(transfer_job)


def _run_handler(transfer_job: TransferJob, send_heartbeat: job_queue.StatusCallback) -> JobResult:
    rows = TransferJob.objects.filter(pk=transfer_job.pk)
    try:
        with audit.use_actor(transfer_job.user.get_username()), _monitor_job(transfer_job, send_heartbeat):
            return HANDLERS_BY_KIND[transfer_job.kind](transfer_job)
    except _CancelledError:
        delete_job_files(transfer_job)
        job_queue.cancel_jobs(Job.objects.filter(pk=transfer_job.job_id))
        raise job_queue.JobInterruptedError from None
    except job_queue.JobInterruptedError:
        if not rows.exists():
            delete_directory(transfer_job.storage_directory)
        raise
    except Exception as error:
        if isinstance(error, job_queue.DATABASE_OUTAGE_ERRORS) and not is_disk_full_error(error):
            raise
        # Delete first, which may free the space that the update needs.
        delete_directory(transfer_job.storage_directory)
        if isinstance(error, UserError):
            # The upload stays, so that the user can change the options.
            message = error.message
        else:
            logger.exception("A job failed")
            message = (
                DISK_FULL_MESSAGE if is_disk_full_error(error) else "It failed unexpectedly. See the server’s log."
            )
            _delete_upload(transfer_job)
        rows.filter(job__claim=transfer_job.job.claim).update(result={"error": serialize_message(message)})
        # The message may quote an item, so only `result` has it.
        raise UserError("The job failed.") from None


def _delete_upload(transfer_job: TransferJob) -> None:
    for upload in Upload.objects.filter(pk=transfer_job.upload_id or 0):
        uploads.delete_upload(upload)


@contextmanager
def _monitor_job(transfer_job: TransferJob, send_heartbeat: job_queue.StatusCallback) -> Iterator[None]:
    """Heartbeats use another thread, and so another connection, because the job may hold a transaction."""
    stop_event = Event()
    claim_lost_event = Event()
    next_report_time = time.monotonic() + PROGRESS_INTERVAL_SECONDS

    def send_heartbeats() -> None:
        try:
            while not stop_event.wait(HEARTBEAT_INTERVAL.total_seconds()):
                send_heartbeat()
        except job_queue.JobInterruptedError:
            claim_lost_event.set()
        finally:
            connection.close()

    def report_progress(step: str, fraction: float | None) -> None:
        nonlocal next_report_time
        if claim_lost_event.is_set():
            raise job_queue.JobInterruptedError
        if time.monotonic() >= next_report_time:
            if job_files.is_cancel_requested(transfer_job):
                raise _CancelledError
            job_files.write_progress(transfer_job, job_files.JobProgress(step, fraction))
            next_report_time = time.monotonic() + PROGRESS_INTERVAL_SECONDS

    if job_files.is_cancel_requested(transfer_job):
        raise _CancelledError
    # No other connection can see a job that is not committed.
    if not connection.in_atomic_block:
        Thread(target=send_heartbeats, daemon=True).start()
    try:
        with use_progress_callback(report_progress):
            yield
    finally:
        stop_event.set()
