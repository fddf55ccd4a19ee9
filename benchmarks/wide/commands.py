"""Times each management command as a whole process."""

import os
import pkgutil
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from annotation.management import commands
from benchmarks.resource_usage import DISSENSUS_EXECUTABLE, measure_command
from benchmarks.tools.server import ServerProcess

# A record with only the "name" key marks an operation that was not timed.
TimingRecord = dict[str, Any]
STDIN_BY_COMMAND = {"changepassword": "a long new password\n" * 2}


def time_all_commands(home: Path, slug: str, is_selected: Callable[[str], bool]) -> Iterator[TimingRecord]:
    with TemporaryDirectory(dir=home) as directory:
        output_directory = Path(directory)
        (output_directory / "new.csv").write_text("id,text\n1,A new text")
        # In dependency order. The project "copy" is the target of `experiment`, `erase` and `delete`.
        arguments_by_command: dict[str, list[str | Path]] = {
            "upgrade": [],
            "resumejobs": [],
            "doctor": ["--only", "database", "--only", "disk"],
            "token": [slug],
            "changepassword": [f"{slug}-0"],
            "agreement": [slug, "--json"],
            "export": [slug, "--out", output_directory / "votes.csv"],
            "release": [slug, "--out", output_directory / "release.zip"],
            "archive": [slug, "--out", output_directory / "archive.zip"],
            "backup": [output_directory / "backup.zip"],
            "restore": [output_directory / "backup.zip"],
            "unarchive": [output_directory / "archive.zip", "--name", "copy"],
            "experiment": ["copy", "soft-labels", "--setting", "Soft labels", "--encoder", "tfidf"],
            "predict": [slug, "1", output_directory / "new.csv", "--out", output_directory / "labels.csv"],
            "layer": ["copy", "votes", "--rule", "majority"],
            "erase": ["copy", "--from", home / "one-id.txt"],
            "delete": ["copy", "--confirm", "copy"],
            "secrets": [output_directory, "--database", "postgres:5432", "--redis", "redis:6379"],
        }
        discovered_names = [module.name for module in pkgutil.iter_modules(commands.__path__)]
        for name in dict.fromkeys([*arguments_by_command, *discovered_names]):
            row_name = f"dissensus {name}"
            if not is_selected(row_name):
                continue
            if name == "restore":
                yield time_command(output_directory / "empty", name, *arguments_by_command[name])
            elif name in arguments_by_command:
                yield time_command(home, name, *arguments_by_command[name])
            elif name == "demo":
                # With a new data directory, the time includes creating the demo project.
                yield _time_startup(output_directory.resolve(), name)
            elif name in ("serve", "worker"):
                yield _time_startup(home.resolve(), name)
            elif name != "import":
                yield {"name": row_name}
            elif slug == "demo":
                # For other projects, the import that creates the project is timed instead.
                measure_command(home, "export", slug, "--out", output_directory / "demo.csv")
                yield time_command(home, name, "imported", output_directory / "demo.csv")
                measure_command(home, "delete", "imported", "--confirm", "imported")


def time_command(home: Path, name: str, *arguments: str | Path) -> TimingRecord:
    usage = measure_command(home, name, *arguments, stdin_text=STDIN_BY_COMMAND.get(name))
    return {
        "name": f"dissensus {name}",
        "wall": usage.wall_seconds,
        "cpu": usage.cpu_seconds,
        "megabytes": usage.peak_megabytes,
    }


def _time_startup(home: Path, name: str) -> TimingRecord:
    """Time a command until it serves a page or accepts jobs. Memory is the PSS of its process tree at that point."""
    environment = os.environ | {"DISSENSUS_HOME": str(home)}
    with closing(ServerProcess(Path(DISSENSUS_EXECUTABLE), home, environment)) as server:
        start_time = time.perf_counter()
        if name == "worker":
            server.start_and_wait(lambda: "waiting for jobs" in server.log_path.read_text(), name, directory=Path.cwd())
        else:
            server.start(name, directory=Path.cwd())
        wall_seconds = time.perf_counter() - start_time
        cpu_seconds = server.get_cpu_seconds()
        megabytes = server.get_memory_bytes() // 2**20
        return {"name": f"dissensus {name}", "wall": wall_seconds, "cpu": cpu_seconds, "megabytes": megabytes}
