"""Resuming the imports and exports whose process has died, as after a restart."""

import logging
import os
import subprocess
import sys
import time
from threading import Thread

from django.db import connection

from annotation.models.job import HEARTBEAT_INTERVAL
from annotation.workflow.transfers import lifecycle

logger = logging.getLogger(__name__)


def start_job_recovery() -> None:
    Thread(target=_watch_abandoned_jobs, daemon=True).start()


def resume_jobs() -> None:
    """Run the abandoned jobs, at a low priority. Exit early if the parent process does."""
    os.nice(10)
    Thread(target=_exit_with_parent, args=[os.getppid()], daemon=True).start()
    lifecycle.resume_abandoned_jobs()


def _watch_abandoned_jobs() -> None:
    """The jobs run in a child process, so that they take neither this process's GIL nor its memory."""
    command = [sys.executable, "-P", "-m", "annotation.site.cli", "resumejobs"]
    while True:
        time.sleep(HEARTBEAT_INTERVAL.total_seconds())
        try:
            if lifecycle.get_abandoned_jobs().exists():
                subprocess.run(command, check=True, start_new_session=True)
        except Exception as error:
            logger.error("The server cannot resume jobs, and will try again: %s", " ".join(str(error).split()))
            connection.close()


def _exit_with_parent(parent_pid: int) -> None:
    while os.getppid() == parent_pid:
        time.sleep(1)
    os._exit(1)
