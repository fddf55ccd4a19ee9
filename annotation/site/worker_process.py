"""A worker in a child process, restarted whenever it exits."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence

_RESTART_DELAY_SECONDS = 5


class WorkerProcess:
    def __init__(self, options: Sequence[str] = (), environment: dict[str, str] | None = None) -> None:
        self._command = [sys.executable, "-P", "-m", "annotation.site.cli", "worker", "--parent", str(os.getpid())]
        self._command += options
        self._environment = os.environ | (environment or {})
        self._process: subprocess.Popen[bytes] | None = None
        self._next_start_time = 0.0
        self._is_exiting = False

    def ensure_running(self) -> None:
        is_running = self._process is not None and self._process.poll() is None
        if not is_running and time.monotonic() >= self._next_start_time:
            # With start_new_session, Ctrl+C does not signal the child directly. It is terminated once, by `stop`.
            self._process = subprocess.Popen(self._command, env=self._environment, start_new_session=True)
            self._is_exiting = False
            self._next_start_time = time.monotonic() + _RESTART_DELAY_SECONDS

    def request_exit(self) -> None:
        """Send SIGTERM without waiting. `ensure_running` may start the worker again."""
        if self._process and not self._is_exiting:
            self._process.terminate()
            self._is_exiting = True

    def stop(self) -> None:
        self._next_start_time = float("inf")
        self.request_exit()
        if self._process:
            self._process.wait()
