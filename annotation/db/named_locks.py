"""Locks that outlast transactions, and that are released when their process dies."""

import fcntl
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from django.conf import settings
from django.db import Error, connection

_ADVISORY_LOCK_CLASS = 0x_D155
# An advisory lock is reentrant within a session, so this process tracks its own.
_held_lock_ids: set[int] = set()


@contextmanager
def try_named_lock(name: str) -> Iterator[bool]:
    """Yield whether the lock was acquired, without waiting. Names with the same checksum share a lock."""
    lock_id = zlib.crc32(name.encode()) >> 1
    if connection.vendor == "sqlite":
        directory = settings.DISSENSUS_HOME / "locks"
        directory.mkdir(exist_ok=True)
        with (directory / f"{lock_id:08x}.lock").open("wb") as lock_file:
            is_acquired = False
            with suppress(BlockingIOError):
                fcntl.flock(lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                is_acquired = True
            yield is_acquired
        return
    if lock_id in _held_lock_ids:
        yield False
        return
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_try_advisory_lock(%s, %s)", [_ADVISORY_LOCK_CLASS, lock_id])
        is_acquired = cursor.fetchone()[0]
    if is_acquired:
        _held_lock_ids.add(lock_id)
    try:
        yield is_acquired
    finally:
        if is_acquired:
            _held_lock_ids.discard(lock_id)
            # A lost connection has released the lock.
            with suppress(Error), connection.cursor() as cursor:
                cursor.execute("SELECT pg_advisory_unlock(%s, %s)", [_ADVISORY_LOCK_CLASS, lock_id])
