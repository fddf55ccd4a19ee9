"""Removing deleted content from SQLite's files, without delaying writers as VACUUM would.

`secure_delete` overwrites the content in its pages. Copies remain in the search index, the write-ahead log and the
gaps of pages. The main file keeps its old pages until a checkpoint, which must wait for readers of older snapshots.
"""

import fcntl
import time

from django.conf import settings
from django.db import connection

from annotation.db.search_index import compact_search_index
from annotation.db.sqlite.page_gaps import clear_page_gaps
from annotation.models import Item

PURGE_TIMEOUT_SECONDS = 2
# How long a checkpoint may block writers while it waits for readers.
_CHECKPOINT_TIMEOUT_MILLISECONDS = 150
_RETRY_INTERVAL_SECONDS = 0.2


def request_purge() -> None:
    """Call it in the transaction that deletes the content. The request outlives the process."""
    if connection.vendor == "sqlite":
        with connection.cursor() as cursor:
            cursor.execute("INSERT INTO annotation_pending_purge DEFAULT VALUES")


def is_purge_pending() -> bool:
    return bool(_get_last_request_id())


def run_pending_purge(timeout: float = PURGE_TIMEOUT_SECONDS) -> None:
    """Wait up to `timeout` seconds for readers. If that is not enough, the request stays pending for the next call.

    With a `timeout` of 0, do not wait for another process's purge either.
    """
    if not is_purge_pending():
        return
    with (settings.DISSENSUS_HOME / "purge.lock").open("wb") as lock_file, connection.cursor() as cursor:
        try:
            fcntl.flock(lock_file, fcntl.LOCK_EX if timeout else fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return
        request_id = _get_last_request_id()
        cursor.execute(
            "SELECT count(*) FROM annotation_pending_purge WHERE id <= %s AND NOT is_compacted", [request_id]
        )
        if cursor.fetchone()[0]:
            compact_search_index(Item.objects.all())
            cursor.execute("UPDATE annotation_pending_purge SET is_compacted = 1 WHERE id <= %s", [request_id])
        if request_id and _overwrite_stale_pages(timeout):
            cursor.execute("DELETE FROM annotation_pending_purge WHERE id <= %s", [request_id])


def _get_last_request_id() -> int:
    if connection.vendor != "sqlite":
        return 0
    with connection.cursor() as cursor:
        cursor.execute("SELECT max(id) FROM annotation_pending_purge")
        return cursor.fetchone()[0] or 0


def _overwrite_stale_pages(timeout: float) -> bool:
    return _truncate_log(timeout) and clear_page_gaps() and _truncate_log(timeout)


def _truncate_log(timeout: float) -> bool:
    """Return whether the write-ahead log was copied into the main file and emptied."""
    _, initial_frame_count, _ = _run_checkpoint("PASSIVE")
    deadline = time.monotonic() + timeout
    while True:
        # A passive checkpoint blocks nobody. If it cannot copy the initial frames, a long reader is still active.
        _, frame_count, copied_count = _run_checkpoint("PASSIVE")
        if copied_count >= min(initial_frame_count, frame_count):
            is_busy, _, _ = _run_checkpoint("TRUNCATE")
            if not is_busy:
                return True
        if time.monotonic() >= deadline:
            return False
        time.sleep(_RETRY_INTERVAL_SECONDS)


def _run_checkpoint(mode: str) -> tuple[int, int, int]:
    """Return whether the checkpoint was blocked, the log's frame count, and how many of the frames are copied."""
    with connection.cursor() as cursor:
        (busy_timeout,) = cursor.execute("PRAGMA busy_timeout").fetchone()
        cursor.execute(f"PRAGMA busy_timeout = {_CHECKPOINT_TIMEOUT_MILLISECONDS}")
        try:
            is_busy, frame_count, copied_count = cursor.execute(f"PRAGMA wal_checkpoint({mode})").fetchone()
        finally:
            cursor.execute(f"PRAGMA busy_timeout = {busy_timeout}")
    return is_busy, frame_count, copied_count
