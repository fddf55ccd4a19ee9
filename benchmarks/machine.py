"""Describes the hardware and software that a benchmark runs on."""

import os
import platform
import re
import shutil
import sqlite3
import subprocess
from pathlib import Path


def find_chromium() -> str | None:
    return shutil.which("chromium") or shutil.which("google-chrome")


def describe_machine(*, with_browser: bool) -> list[str]:
    cpu_info = Path("/proc/cpuinfo").read_text()
    model_match = re.search(r"^model name\s*: (.+)", cpu_info, re.MULTILINE)
    descriptions = [
        model_match[1] if model_match else platform.machine(),
        f"{len(os.sched_getaffinity(0))} cores",
        f"Python {platform.python_version()}",
        f"SQLite {sqlite3.sqlite_version}",
    ]
    executable = find_chromium()
    if with_browser and executable:
        version_output = subprocess.run([executable, "--version"], capture_output=True, text=True, timeout=60).stdout
        descriptions += re.findall(r"^\D+\d+", version_output)
    return descriptions
