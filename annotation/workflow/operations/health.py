"""Health checks of an installation's components, for the status page, the health endpoint and `doctor`."""

import os
import shutil
import socket
import sqlite3
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple
from uuid import uuid4

from django.conf import settings
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import connection, transaction
from django.template.defaultfilters import filesizeformat

from annotation.models import Job, Worker
from annotation.workflow import file_storage
from annotation.workflow.formatting import format_count
from annotation.workflow.jobs import devices
from annotation.workflow.operations import upgrading
from taxonomy.errors import UserError

# Enough for a base-size model while it is saved and zipped, or for a large import.
MIN_FREE_BYTES = 2 * 2**30
# Several times what one saved answer adds to the write-ahead log.
_WRITE_PROBE_BYTES = 256 * 2**10


class HealthCheckResult(NamedTuple):
    component: str
    is_ok: bool
    detail: str


def run_health_checks(components: Iterable[str]) -> list[HealthCheckResult]:
    results = []
    for component in components:
        try:
            detail = HEALTH_CHECKS[component]()
        except Exception as error:  # Any exception means that the check failed.
            detail = " ".join(str(error).split()) or type(error).__name__
            results.append(HealthCheckResult(component, is_ok=False, detail=detail))
        else:
            results.append(HealthCheckResult(component, is_ok=True, detail=detail))
    return results


def _check_database() -> str:
    version = ".".join(map(str, connection.get_database_version()))
    if upgrading.has_pending_migrations():
        raise UserError("It is not set up for this version yet. Run `dissensus upgrade`, or `dissensus serve`.")
    return f"{connection.display_name} {version}, up to date."


def _check_writes() -> str:
    """Take no lock that a writer may hold."""
    if connection.vendor == "sqlite":
        database_directory = Path(connection.settings_dict["NAME"]).parent
        try:
            with TemporaryFile(dir=database_directory) as file:
                # Random, because a file system may compress zeros to nothing.
                file.write(os.urandom(_WRITE_PROBE_BYTES))
        except OSError as error:
            raise UserError(f"Answers cannot be saved in {database_directory}: {error.strerror}.") from None
    else:
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("CREATE TEMPORARY TABLE write_probe AS SELECT 1")
            transaction.set_rollback(True)
    return "The database takes writes."


def _check_broker() -> str:
    url = settings.CELERY_BROKER_URL
    # Connect directly: kombu's SQLAlchemy transport leaks a connection per check until its pool is exhausted.
    if url.startswith("sqla"):
        with closing(sqlite3.connect(url.partition(":///")[2], timeout=0)) as database:
            try:
                database.execute("BEGIN IMMEDIATE")
            except sqlite3.OperationalError as error:
                # A broker that another process has locked is in use, not broken.
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    raise
        return "Embedded, in the data folder."
    import redis

    with redis.Redis.from_url(url, socket_connect_timeout=3, socket_timeout=3) as client:
        client.ping()
    return "Redis answers."


def _check_storage() -> str:
    # On a full disk the file is created before the write fails.
    probe_name = f"probe-{uuid4().hex}"
    try:
        default_storage.save(probe_name, ContentFile(b"probe"))
    finally:
        default_storage.delete(probe_name)
    file_storage.check_files_exist(limit=3)
    return f"The {'bucket' if settings.BUCKET_URL else 'data folder'} takes files."


def _check_workers() -> str:
    workers = list(Worker.objects.alive())
    for queue in Job.Queue:
        if not any(queue in worker.queues for worker in workers):
            raise UserError(f"No worker takes {queue.label}. Start one with `dissensus worker`.")
    states = list(Job.objects.filter(state__in=Job.ACTIVE_STATES).values_list("state", flat=True))
    running_jobs = format_count(states.count(Job.State.RUNNING), "job")
    queued_count = states.count(Job.State.QUEUED)
    detail = f"{format_count(len(workers), 'worker')}. {running_jobs} running, {queued_count:,} queued."
    if not any(worker.can_fine_tune for worker in Worker.objects.list_for_queue(Job.Queue.TRAIN)):
        detail += " For transformers, install the `train` extra: pip install '.[train]' in the source folder."
    return detail


def _check_gpu() -> str:
    workers = Worker.objects.list_for_queue(Job.Queue.TRAIN)
    gpu_names = {worker.device for worker in workers} - {devices.CPU}
    sentences = sorted({worker.gpu_problem for worker in workers} - {""})
    if gpu_names:
        sentences.insert(0, f"Training on: {', '.join(sorted(gpu_names))}.")
    if sentences:
        return " ".join(sentences)
    local_device = devices.get_current_device()
    if local_device.device != devices.CPU:
        return f"This machine has one ({local_device.device}), and no training worker uses it."
    return local_device.gpu_problem or "None. Training uses the CPU."


def _check_disk_space() -> str:
    free_bytes = shutil.disk_usage(settings.DISSENSUS_HOME).free
    free_space = filesizeformat(free_bytes)
    if free_bytes < MIN_FREE_BYTES:
        raise UserError(f"Only {free_space} are free for the data folder. Delete old experiments or backups.")
    if worker := Worker.objects.alive().filter(free_bytes__lt=MIN_FREE_BYTES).first():
        raise UserError(f"The worker {worker.name} has only {filesizeformat(worker.free_bytes or 0)} free.")
    return f"{free_space} free for the data folder."


def _check_local_worker() -> str:
    if not Worker.objects.alive().filter(name__startswith=f"{socket.gethostname()}:").exists():
        raise UserError("No worker on this machine has been heard from.")
    return "A worker on this machine is alive."


# Each function returns a description of the component, or raises an exception.
HEALTH_CHECKS: dict[str, Callable[[], str]] = {
    "database": _check_database,
    "writes": _check_writes,
    "broker": _check_broker,
    "files": _check_storage,
    "workers": _check_workers,
    "gpu": _check_gpu,
    "disk": _check_disk_space,
    "this-worker": _check_local_worker,
}
DEFAULT_COMPONENTS = [component for component in HEALTH_CHECKS if component != "this-worker"]
