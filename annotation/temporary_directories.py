"""Temporary directories that do not outlive a killed process. They may hold item texts, or a copy of the database."""

import fcntl
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PREFIX = ".dissensus-tmp-"
# `read` returns when the last writer of the pipe closes it, or dies.
_DELETE_SCRIPT = 'read -r line; rm -rf -- "$1"'


@contextmanager
def create_temporary_directory(parent_directory: Path | None = None) -> Iterator[Path]:
    """A child process deletes the directory after SIGKILL. If that is killed too, the next call does."""
    parent_directory = parent_directory or Path(tempfile.gettempdir())
    delete_abandoned_directories(parent_directory)
    with tempfile.TemporaryDirectory(prefix=_PREFIX, dir=parent_directory) as directory:
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            # Some network file systems cannot lock a directory. Nothing then counts as abandoned.
            with suppress(OSError):
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            command = ["/bin/sh", "-c", _DELETE_SCRIPT, "sh", directory]
            with subprocess.Popen(command, stdin=subprocess.PIPE, env={"PATH": os.defpath}, start_new_session=True):
                yield Path(directory)
        finally:
            os.close(descriptor)


def delete_abandoned_directories(parent_directory: Path) -> None:
    for directory in parent_directory.glob(f"{_PREFIX}*"):
        with suppress(OSError):
            # An empty directory may be one that its owner has not locked yet.
            if any(directory.iterdir()):
                _delete_unless_locked(directory)


def _delete_unless_locked(directory: Path) -> None:
    descriptor = os.open(directory, os.O_RDONLY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        shutil.rmtree(directory)
    finally:
        os.close(descriptor)
