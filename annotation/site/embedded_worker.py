"""The server's own Celery worker, which runs only while there are jobs. An idle one would double the memory in use."""

import logging
import mmap
import socket
import time
from contextlib import suppress

from django.db import Error, connection

from annotation.models import Job, Worker
from annotation.models.job import HEARTBEAT_INTERVAL
from annotation.site.worker_process import WorkerProcess
from annotation.workflow.jobs import devices
from annotation.workflow.jobs.worker_status import get_worker_name, store_worker_heartbeat
from annotation.workflow.operations import cleanup, purging

logger = logging.getLogger(__name__)
IDLE_TIMEOUT_SECONDS = 60
_POLL_INTERVAL_SECONDS = 1


class EmbeddedWorker:
    """The supervisor forks, so it has no threads or connections. The router process watches the jobs for it."""

    def __init__(self) -> None:
        self._name = get_worker_name()
        self._process = WorkerProcess()
        # One byte that forked processes share.
        self._is_required = mmap.mmap(-1, 1)
        self._stop_time = 0.0
        self._next_heartbeat_time = 0.0
        self._next_cleanup_time = 0.0

    @property
    def is_required(self) -> bool:
        return bool(self._is_required[0])

    def start_or_stop_process(self) -> None:
        if self.is_required:
            self._process.ensure_running()
        else:
            self._process.request_exit()

    def stop(self) -> None:
        self._process.stop()
        with suppress(Error):
            Worker.objects.filter(name=self._name).delete()

    def watch_jobs(self) -> None:
        while True:
            try:
                self.check_jobs(time.monotonic())
            except Exception as error:
                logger.error("The server cannot check for jobs, and will try again: %s", " ".join(str(error).split()))
                connection.close()
                time.sleep(HEARTBEAT_INTERVAL.total_seconds())
            time.sleep(_POLL_INTERVAL_SECONDS)

    def check_jobs(self, now: float) -> None:
        """While the worker is not required, send heartbeats and delete expired data in its stead."""
        active_jobs = Job.objects.filter(state__in=Job.ACTIVE_STATES, queue__in=Job.Queue.values)
        # Time estimates count one `Worker` row for each concurrent run, so a worker with several always runs.
        if active_jobs.exists() or len(devices.build_run_environments(None)) > 1:
            self._stop_time = now + IDLE_TIMEOUT_SECONDS
        self._is_required[0] = now < self._stop_time
        purging.run_pending_purge(timeout=0)
        if self.is_required:
            # If the worker fails to start, this row expires, and pages report that there is no worker.
            local_names = set(self._list_local_worker_names())
            if {self._name} < local_names:
                Worker.objects.filter(name=self._name).delete()
            return
        if now >= self._next_heartbeat_time:
            store_worker_heartbeat(self._name, Job.Queue.values)
            self._next_heartbeat_time = now + HEARTBEAT_INTERVAL.total_seconds()
        if now >= self._next_cleanup_time:
            self._next_cleanup_time = now + cleanup.CLEANUP_INTERVAL_SECONDS
            cleanup.delete_expired_data()

    def _list_local_worker_names(self) -> list[str]:
        local_workers = Worker.objects.alive().filter(name__startswith=f"{socket.gethostname()}:")
        return list(local_workers.values_list("name", flat=True))
