"""Measures the wall time, CPU time and peak memory of one `dissensus` command."""

import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from benchmarks.checks import require

DISSENSUS_EXECUTABLE = str(Path(sys.executable).with_name("dissensus"))
# On Linux a child inherits its parent's peak RSS, so a minimal launcher process spawns the command.
_LAUNCHER_SOURCE = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print("", time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss, end="")
sys.exit(bool(status))
"""


class CommandUsage(NamedTuple):
    stdout: str
    wall_seconds: float
    cpu_seconds: float
    # The maximum RSS of the command or of any one child process.
    peak_megabytes: int


def measure_command(home: Path, *arguments: str | Path, stdin_text: str | None = None) -> CommandUsage:
    process = subprocess.run(
        [sys.executable, "-S", "-c", _LAUNCHER_SOURCE, DISSENSUS_EXECUTABLE, *arguments],
        env=os.environ | {"DISSENSUS_HOME": str(home)},
        input=stdin_text,
        stdout=subprocess.PIPE,
        text=True,
        # A new session has no controlling terminal, so getpass reads the password from stdin.
        start_new_session=stdin_text is not None,
    )
    require(not process.returncode, f"dissensus {arguments[0]} failed with a nonzero exit status.")
    stdout, wall_seconds, cpu_seconds, peak_kilobytes = process.stdout.rsplit(" ", 3)
    return CommandUsage(stdout, float(wall_seconds), float(cpu_seconds), int(peak_kilobytes) // 1024)
