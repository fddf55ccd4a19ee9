"""A lock that threads and processes acquire in order of arrival.

SQLite has no queue for its write lock: a blocked writer polls, at intervals of up to 100 ms. A bulk writer that begins
each transaction right after its last commit would therefore starve all others.
"""

import fcntl
import os
from sqlite3 import OperationalError
from threading import Thread


class WriteLock:
    """Only orders the writers. SQLite's own lock still excludes them, and any other program."""

    def __init__(self, database_path: str, timeout: float) -> None:
        # The first waiter holds the queue file. So a writer that releases the lock cannot acquire it again before them.
        self._paths = (f"{database_path}-queue.lock", f"{database_path}-write.lock")
        self._timeout = timeout
        self._descriptor: int | None = None

    def acquire(self) -> None:
        self.release()
        queue_descriptor = _open_lock_file(self._paths[0])
        try:
            self._descriptor = _open_lock_file(self._paths[1])
            if not (_try_lock(queue_descriptor) and _try_lock(self._descriptor)):
                self._wait_for_lock(queue_descriptor, self._descriptor)
        except BaseException:
            self.release()
            raise
        finally:
            os.close(queue_descriptor)

    def release(self) -> None:
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            os.close(descriptor)

    def _wait_for_lock(self, *descriptors: int) -> None:
        # flock has no timeout, so another thread blocks in it. A lock lasts until all duplicates of its descriptor are
        # closed, so one that the thread acquires after the timeout is released at once.
        thread = Thread(target=_lock_and_close, args=[os.dup(descriptor) for descriptor in descriptors], daemon=True)
        thread.start()
        thread.join(self._timeout)
        if thread.is_alive():
            raise OperationalError("database is locked")


def _open_lock_file(path: str) -> int:
    try:
        return os.open(path, os.O_RDONLY | os.O_CREAT, 0o666)
    except OSError as error:
        raise OperationalError(f"cannot open {path}: {error.strerror}") from error


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _lock_and_close(*descriptors: int) -> None:
    try:
        for descriptor in descriptors:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
    finally:
        for descriptor in descriptors:
            os.close(descriptor)
