"""Starts `python -m modeling serve`, and sends it one command after another.

Each command is a JSON array of arguments on its standard input. It replies with `JsonProgressWriter`'s lines.
"""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from queue import Empty, SimpleQueue
from tempfile import TemporaryFile
from threading import Thread

from taxonomy.errors import UserError

_KILLED_MESSAGE = "The system ended it, as it does when memory runs out. Choose a smaller batch size or encoder."


class TrainingProcess:
    """A child process that keeps its imports and its `RunCache` between commands. It exits when its parent does."""

    def __init__(self, environment: Mapping[str, str] | None = None) -> None:
        # None marks the end of the output.
        self._lines: SimpleQueue[bytes | None] = SimpleQueue()
        with ExitStack() as stack:
            self._stderr = stack.enter_context(TemporaryFile())
            self._process = stack.enter_context(
                subprocess.Popen(
                    [sys.executable, "-P", "-m", "modeling", "serve"],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=self._stderr,
                    env=os.environ | dict(environment or {}),
                )
            )
            self._resources = stack.pop_all()
        self._reader_thread = Thread(target=self._read_stdout, daemon=True)
        self._reader_thread.start()

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    def run_command(self, arguments: Sequence[str], report_status: Callable[..., None]) -> None:
        """Call `report_status` for each output line, and after each second without output.

        Any exception, including one from `report_status`, kills the process, because its state is then unknown.
        """
        stderr_offset = os.fstat(self._stderr.fileno()).st_size
        try:
            report_status(message="Starting")
            assert self._process.stdin
            # If the process has exited, its exit code is reported below.
            with suppress(BrokenPipeError):
                self._process.stdin.write(json.dumps(arguments).encode() + b"\n")
                self._process.stdin.flush()
            if not self._forward_status_lines(report_status):
                raise UserError(self._describe_exit(stderr_offset))
        except BaseException:
            self.stop()
            raise

    def stop(self) -> None:
        self._process.kill()
        self._reader_thread.join()
        with suppress(BrokenPipeError):
            self._resources.close()

    def _read_stdout(self) -> None:
        for line in self._process.stdout or ():
            self._lines.put(line)
        self._lines.put(None)

    def _forward_status_lines(self, report_status: Callable[..., None]) -> bool:
        """Return True when the command is complete, or False if the output ends first."""
        while True:
            status = {}
            # ValueError: a library in the child process may print a line that is not JSON.
            with suppress(Empty, ValueError):
                line = self._lines.get(timeout=1)
                if line is None:
                    return False
                status = json.loads(line)
            if "error" in status:
                raise UserError(status["error"])
            if "ready" in status:
                return True
            report_status(**status)

    def _describe_exit(self, stderr_offset: int) -> str:
        exit_code = self._process.wait()
        if exit_code == -signal.SIGKILL:
            detail = _KILLED_MESSAGE
        else:
            self._stderr.seek(stderr_offset)
            detail = self._stderr.read().decode(errors="replace").strip().split("\n")[-1]
        return f"The job ended early, with code {exit_code}. {detail}"
