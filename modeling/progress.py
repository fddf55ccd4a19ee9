"""Progress reporting for a run: as JSON lines for a parent process, or as a log."""

import os
import sys
import threading
import time
from collections.abc import Sequence
from typing import Protocol

import orjson

REPORT_INTERVAL_SECONDS = 1.0
LOSS_CURVE_POINT_COUNT = 30


class RunProgressCallback(Protocol):
    def __call__(
        self, fraction: float, message: str, seconds_left: int | None = None, losses: Sequence[float] = (), /
    ) -> None: ...


class JsonProgressWriter:
    """Takes exclusive use of standard output, and repeats the last line after `REPORT_INTERVAL_SECONDS` of silence.

    The repeats continue during downloads and slow steps, so the process exits soon after the reader closes the pipe.
    """

    def __init__(self) -> None:
        self._output = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)  # Redirect library output to standard error.
        self._lock = threading.RLock()
        self._finished = threading.Event()
        self.report_start()
        threading.Thread(target=self._repeat_last_line, daemon=True).start()

    def __call__(
        self, fraction: float, message: str, seconds_left: int | None = None, losses: Sequence[float] = (), /
    ) -> None:
        line: dict[str, object] = {"progress": round(fraction, 4), "message": message, "seconds_left": seconds_left}
        if losses:
            line["losses"] = losses
        self._write_line(line)

    def report_start(self) -> None:
        self(0.0, "Starting")
        self._finished.clear()

    def report_ready(self) -> None:
        """Tell a `TrainingProcess` that its command is complete."""
        self._write_line({"ready": True})

    def report_success(self) -> None:
        self._finished.set()
        self(1.0, "Finished", 0)

    def report_failure(self, message: str) -> None:
        self._finished.set()
        self._write_line({"error": message})

    def _repeat_last_line(self) -> None:
        while True:
            time.sleep(REPORT_INTERVAL_SECONDS / 4)
            with self._lock:
                if not self._finished.is_set() and time.monotonic() - self._written_at >= REPORT_INTERVAL_SECONDS:
                    self._write_line(self._last_line)

    def _write_line(self, line: dict[str, object]) -> None:
        with self._lock:
            self._last_line = line
            self._written_at = time.monotonic()
            try:
                self._output.write(orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE))
                self._output.flush()
            except OSError:
                # sys.exit would end only this thread, and the orphaned run would keep the GPU.
                os._exit(1)


class ProgressLogger:
    """Writes a line to standard error for each tenth of a run."""

    def __init__(self, title: str) -> None:
        self._title = title
        self._last_decile = -1

    def __call__(
        self, fraction: float, message: str, seconds_left: int | None = None, losses: Sequence[float] = (), /
    ) -> None:
        decile = int(10 * fraction)
        if decile > self._last_decile:
            self._last_decile = decile
            print(f"{self._title}: {fraction:.0%} {message}", file=sys.stderr, flush=True)


class ProgressMeter:
    """Maps completed work to a fraction between `start_fraction` and `end_fraction`, and estimates the time left."""

    def __init__(
        self, progress: RunProgressCallback, total_work: float, start_fraction: float, end_fraction: float
    ) -> None:
        self._progress = progress
        self._total_work = total_work
        self._start_fraction = start_fraction
        self._end_fraction = end_fraction
        self._completed_work = 0.0
        self._started_at = self._reported_at = time.monotonic()

    def add_work(self, work: float) -> bool:
        """Record `work` as completed, and return whether a report is due."""
        self._completed_work += work
        # Report early, so that a new line precedes JsonProgressWriter's repeat of the last one.
        return time.monotonic() - self._reported_at >= 0.8 * REPORT_INTERVAL_SECONDS

    def report_progress(self, message: str, losses: Sequence[float] = ()) -> None:
        self._reported_at = time.monotonic()
        completed_fraction = min(self._completed_work / self._total_work, 1.0)
        seconds_left = None
        if completed_fraction:
            elapsed_seconds = self._reported_at - self._started_at
            seconds_left = round(elapsed_seconds * (1 - completed_fraction) / completed_fraction)
        fraction = self._start_fraction + completed_fraction * (self._end_fraction - self._start_fraction)
        self._progress(fraction, message, seconds_left, losses)
