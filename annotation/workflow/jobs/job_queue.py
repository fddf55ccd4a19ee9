"""Job state transitions. Each is one conditional UPDATE of the job's row, so concurrent workers are safe.

All timestamps come from the database, because the clock skew between two machines may exceed `HEARTBEAT_TIMEOUT`.
"""

import logging
import time
from collections.abc import Callable, Sequence
from functools import partial
from threading import Event
from typing import Any
from uuid import UUID, uuid4

from django.db import InterfaceError, OperationalError, connection, transaction
from django.db.models import F, QuerySet
from django.db.models.functions import Now

from annotation.models import Job
from annotation.models.job import HEARTBEAT_INTERVAL, HEARTBEAT_TIMEOUT
from modeling.errors import describe_error
from taxonomy.errors import UserError

MAX_ATTEMPTS = 3
DATABASE_OUTAGE_ERRORS = (OperationalError, InterfaceError)
# At one attempt per `HEARTBEAT_INTERVAL`, this is five minutes.
_MAX_DATABASE_ATTEMPTS = 100

logger = logging.getLogger(__name__)
# Set when this process is shutting down, so that its job is requeued.
shutdown_event = Event()
_active_claims: set[UUID] = set()
_broker_retry_time = 0.0

# Takes any of `progress`, `message` and `seconds_left`. A handler calls it at least every few seconds.
StatusCallback = Callable[..., None]
JobHandler = Callable[[Job, StatusCallback], None]


class JobInterruptedError(Exception):
    """The job was cancelled or requeued, or this process is shutting down."""


def enqueue_job(job: Job) -> None:
    if job.queue != Job.WEB_QUEUE:
        transaction.on_commit(partial(_send_job_message, job))


def run_next_job(queue: str, handler: JobHandler) -> None:
    """Run the oldest queued job. Messages carry no job id, so a lost, late or duplicate one cannot reorder jobs."""
    while job := Job.objects.filter(state=Job.State.QUEUED, queue=queue).order_by("pk").first():
        if claim_and_run_job(job.pk, handler):
            return


def claim_and_run_job(job_id: int, handler: JobHandler, on_status: Callable[[], None] = lambda: None) -> bool:
    """Return False if the job is not queued, for example because another worker claimed it first."""
    claim = uuid4()
    queued_job = Job.objects.filter(pk=job_id, state=Job.State.QUEUED)
    if not queued_job.update(state=Job.State.RUNNING, claim=claim, attempts=F("attempts") + 1, touched_at=Now()):
        return False
    claimed_job = Job.objects.filter(pk=job_id, state=Job.State.RUNNING, claim=claim)

    def report_status(**status: Any) -> None:
        if shutdown_event.is_set():
            raise JobInterruptedError
        try:
            if not claimed_job.update(touched_at=Now(), **status):
                raise JobInterruptedError
            on_status()
        except DATABASE_OUTAGE_ERRORS:
            # A database restart must not abort a long training run. The next call reconnects.
            connection.close()

    _active_claims.add(claim)
    try:
        final_fields = _run_attempt(lambda: handler(Job.objects.get(pk=job_id), report_status))
        retry_on_database_error(lambda: claimed_job.update(seconds_left=None, **final_fields))
    finally:
        _active_claims.discard(claim)
    return True


def retry_on_database_error(operation: Callable[[], object]) -> None:
    """Retry `operation` until the database is reachable, for up to five minutes or until shutdown."""
    for attempt in range(1, _MAX_DATABASE_ATTEMPTS + 1):
        try:
            operation()
            return
        except DATABASE_OUTAGE_ERRORS:
            connection.close()
            if attempt == _MAX_DATABASE_ATTEMPTS or shutdown_event.wait(HEARTBEAT_INTERVAL.total_seconds()):
                raise


def cancel_jobs(jobs: QuerySet[Job]) -> None:
    """A running job stops at its next status report."""
    jobs.filter(state__in=Job.ACTIVE_STATES).update(state=Job.State.CANCELLED, seconds_left=None)


def requeue_job(job: Job) -> None:
    """Queue a finished, failed or cancelled job again, with its attempt count reset."""
    inactive_job = Job.objects.filter(pk=job.pk).exclude(state__in=Job.ACTIVE_STATES)
    if inactive_job.update(state=Job.State.QUEUED, progress=0, message="", attempts=0, touched_at=Now()):
        enqueue_job(job)


def send_job_heartbeats() -> None:
    """Keep this process's jobs from timing out during a step that cannot report status, such as a long upload."""
    Job.objects.filter(state=Job.State.RUNNING, claim__in=list(_active_claims)).update(touched_at=Now())


def requeue_timed_out_jobs() -> None:
    """Requeue running jobs whose heartbeat has timed out, or fail them after `MAX_ATTEMPTS`."""
    timed_out_jobs = Job.objects.filter(state=Job.State.RUNNING, touched_at__lt=Now() - HEARTBEAT_TIMEOUT)
    timed_out_jobs.filter(attempts__gte=MAX_ATTEMPTS).update(
        state=Job.State.FAILED,
        message=f"The worker stopped {MAX_ATTEMPTS} times during this job. It may be running out of memory.",
        seconds_left=None,
    )
    for job in timed_out_jobs.all():
        if timed_out_jobs.filter(pk=job.pk).update(state=Job.State.QUEUED, progress=0, message="", seconds_left=None):
            enqueue_job(job)


def resend_lost_message(queues: Sequence[str]) -> None:
    """Resend the message of the oldest job queued for over `HEARTBEAT_TIMEOUT`, in case the broker lost it."""
    overdue_jobs = Job.objects.filter(
        state=Job.State.QUEUED, queue__in=queues, touched_at__lt=Now() - HEARTBEAT_TIMEOUT
    )
    job = overdue_jobs.order_by("pk").first()
    if job and overdue_jobs.filter(pk=job.pk).update(touched_at=Now()):
        _send_job_message(job)


def _run_attempt(run_handler: Callable[[], None]) -> dict[str, Any]:
    """Call `run_handler`, and return the field values to store on the job."""
    try:
        run_handler()
    except JobInterruptedError:
        return {"state": Job.State.QUEUED, "attempts": F("attempts") - 1, "progress": 0, "message": ""}
    except DATABASE_OUTAGE_ERRORS as error:
        # The state stays RUNNING, so `requeue_timed_out_jobs` requeues the job and the attempt counts.
        connection.close()
        return {"message": f"The database could not be used: {error}"}
    except Exception as error:
        if not isinstance(error, UserError):
            logger.exception("A job failed")
        return {"state": Job.State.FAILED, "message": describe_error(error)}
    return {"state": Job.State.FINISHED, "progress": 1, "message": ""}


def _send_job_message(job: Job) -> None:
    """If sending fails, the job stays queued until an idle worker calls `resend_lost_message`."""
    global _broker_retry_time
    # Celery is slow to import, and few requests need it.
    from annotation.workflow.jobs.celery_app import app

    # Back off after a failure. Otherwise a request would wait for the broker's timeout once per run of an experiment.
    if time.monotonic() < _broker_retry_time:
        return
    try:
        # Use a new connection: after a failure, kombu's pooled connection keeps a closed channel.
        with app.connection_for_write() as broker:
            app.send_task("annotation.tasks.run_job", [job.queue], queue=job.queue, connection=broker, retry=False)
    except Exception as error:  # Each transport has its own exception classes.
        _broker_retry_time = time.monotonic() + HEARTBEAT_INTERVAL.total_seconds()
        logger.warning("Could not send the broker a message for job %s: %s", job.pk, error)
