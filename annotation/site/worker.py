"""A Celery worker that runs one job at a time, and writes a heartbeat to the database."""

import logging
import os
import signal
import time
import warnings
from collections.abc import Callable, Sequence
from threading import Thread
from typing import Any

from celery.exceptions import SecurityWarning
from celery.signals import worker_ready, worker_shutting_down
from django.db import close_old_connections, connection
from django.db.migrations.recorder import MigrationRecorder

from annotation import tasks
from annotation.models import Worker
from annotation.models.job import HEARTBEAT_INTERVAL
from annotation.site.priority import lower_cpu_priority
from annotation.site.worker_process import WorkerProcess
from annotation.workflow.jobs import devices, job_queue, training
from annotation.workflow.jobs.celery_app import app
from annotation.workflow.jobs.worker_status import get_worker_name, store_worker_heartbeat
from annotation.workflow.operations import cleanup, purging

logger = logging.getLogger(__name__)
# After a database outage, wait this long for other workers' heartbeats before requeuing their jobs.
_GRACE_PERIOD_SECONDS = 3 * HEARTBEAT_INTERVAL.total_seconds()


def run_worker(
    *, queues: Sequence[str], concurrency: int | None, parent_pid: int | None, on_ready: Callable[[], None]
) -> None:
    """Run jobs until SIGTERM or until `parent_pid` exits. A `concurrency` above 1 starts child processes."""
    if parent_pid:
        lower_cpu_priority()
    # Celery's warning about running as root concerns pickled messages, and this app accepts only JSON.
    warnings.simplefilter("ignore", SecurityWarning)
    own_environment, *child_environments = devices.build_run_environments(concurrency)
    child_options = ["--runs=1", *(f"--queue={queue}" for queue in queues)]
    worker_processes = [WorkerProcess(child_options, environment) for environment in child_environments]
    os.environ.update(own_environment)
    worker_ready.connect(lambda **_: on_ready(), weak=False)
    heartbeat_thread = HeartbeatThread(queues, parent_pid, worker_processes)
    heartbeat_thread.start()
    try:
        app.Worker(pool="solo", queues=queues, loglevel="ERROR", quiet=True, without_mingle=True).start()
    finally:
        job_queue.shutdown_event.set()
        heartbeat_thread.join()
        for worker_process in worker_processes:
            worker_process.stop()
        close_old_connections()
        Worker.objects.filter(name=heartbeat_thread.name).delete()


@worker_shutting_down.connect
def _request_shutdown(**_: Any) -> None:
    job_queue.shutdown_event.set()


class HeartbeatThread(Thread):
    def __init__(self, queues: Sequence[str], parent_pid: int | None, worker_processes: list[WorkerProcess]) -> None:
        super().__init__(name=get_worker_name())
        self.queues = queues
        self.parent_pid = parent_pid
        self.worker_processes = worker_processes
        self.last_heartbeat_time = time.monotonic()
        self.migration_count = MigrationRecorder.Migration.objects.count()
        self.requeue_start_time = 0.0
        self.next_cleanup_time = 0.0

    def run(self) -> None:
        while not job_queue.shutdown_event.is_set():
            if self.parent_pid and os.getppid() != self.parent_pid:
                os.kill(os.getpid(), signal.SIGTERM)
            try:
                for worker_process in self.worker_processes:
                    worker_process.ensure_running()
                self._send_heartbeat()
                self._run_maintenance()
            except Exception as error:
                logger.error(
                    "The worker cannot reach its database, and will try again: %s", " ".join(str(error).split())
                )
                connection.close()
            job_queue.shutdown_event.wait(HEARTBEAT_INTERVAL.total_seconds())

    def _send_heartbeat(self) -> None:
        store_worker_heartbeat(self.name, self.queues)
        job_queue.send_job_heartbeats()
        now = time.monotonic()
        if now - self.last_heartbeat_time > _GRACE_PERIOD_SECONDS:
            self.requeue_start_time = now + _GRACE_PERIOD_SECONDS
        self.last_heartbeat_time = now

    def _run_maintenance(self) -> None:
        if MigrationRecorder.Migration.objects.count() != self.migration_count:
            logger.error("The database has been upgraded, so this worker stops. Start it again in the same version.")
            os.kill(os.getpid(), signal.SIGTERM)
        if self.last_heartbeat_time >= self.requeue_start_time:
            job_queue.requeue_timed_out_jobs()
        if not tasks.job_running_event.is_set():
            job_queue.resend_lost_message(self.queues)
            training.clear_scratch_directory()
        purging.run_pending_purge(timeout=0)
        if self.last_heartbeat_time >= self.next_cleanup_time:
            self.next_cleanup_time = self.last_heartbeat_time + cleanup.CLEANUP_INTERVAL_SECONDS
            cleanup.delete_expired_data()
