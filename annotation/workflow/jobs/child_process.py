"""This process's one training process, which consecutive jobs on the same snapshot share."""

import atexit
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import RLock, Timer

from django.conf import settings

from annotation.workflow.jobs.job_queue import StatusCallback
from modeling.config import hash_file
from modeling.training_process import TrainingProcess

# Longer than the gap between two runs, which includes the broker's polling interval.
IDLE_TIMEOUT_SECONDS = 10.0


class TrainingSlot:
    """Starts a training process on demand, and stops it after `IDLE_TIMEOUT_SECONDS`, which frees the GPU.

    A different snapshot gets a new process, so that a busy worker does not keep erased texts in memory.
    """

    def __init__(self) -> None:
        self._lock = RLock()
        self._process: TrainingProcess | None = None
        self._snapshot_hash = ""
        self._idle_timer: Timer | None = None

    def run_command(self, arguments: Sequence[str], snapshot_hash: str, report_status: StatusCallback) -> None:
        if self._idle_timer:
            self._idle_timer.cancel()
            self._idle_timer.join()
        with self._lock:
            if self._process is None or not self._process.is_running or snapshot_hash != self._snapshot_hash:
                self.stop_process()
                self._process = TrainingProcess()
                self._snapshot_hash = snapshot_hash
            self._process.run_command(arguments, report_status)
            self._idle_timer = Timer(IDLE_TIMEOUT_SECONDS, self.stop_process)
            self._idle_timer.daemon = True
            self._idle_timer.start()

    def stop_process(self) -> None:
        with self._lock:
            if self._process:
                self._process.stop()
                self._process = None


training_slot = TrainingSlot()
atexit.register(training_slot.stop_process)


@contextmanager
def create_scratch_directory() -> Iterator[Path]:
    settings.SCRATCH_DIRECTORY.mkdir(exist_ok=True)
    with TemporaryDirectory(dir=settings.SCRATCH_DIRECTORY, ignore_cleanup_errors=True) as directory:
        yield Path(directory)


def run_modeling_command(
    command: str, snapshot_path: Path, options: Mapping[str, object], report_status: StatusCallback
) -> None:
    """Run the `command` of `python -m modeling` in the training process.

    An option with a falsy value is omitted, and one with a list is repeated.
    """
    flags = []
    for name, value in options.items():
        values = value if isinstance(value, list) else [value]
        flags += [f"--{name}={element}" for element in values if element]
    training_slot.run_command([command, str(snapshot_path), *flags], hash_file(snapshot_path), report_status)
