"""Zeroing the unallocated gap of each b-tree page: the bytes between its cell pointers and its cells.

When SQLite rebalances a page it can leave old copies of rows there, even with `secure_delete`. It never reads these
bytes, and no statement but VACUUM clears them. See https://www.sqlite.org/fileformat2.html#b_tree_pages.
"""

import os
import sqlite3
import struct
import time
from collections import deque
from contextlib import closing
from functools import cache
from pathlib import Path

from django.db import connection, transaction

_HEADER_SIZES_BY_PAGE_TYPE = {2: 12, 5: 12, 10: 8, 13: 8}
# Overflow and freelist pages start with a page number. Below this count, its first byte is not a b-tree page type.
_MAX_PAGE_COUNT = 2**25
_MAX_PAGES_PER_TRANSACTION = 500
_READER_TIMEOUT_SECONDS = 0.1


def clear_page_gaps() -> bool:
    """Return False if a reader prevented it. Truncate the write-ahead log before and after, as it holds pages too."""
    path = str(connection.settings_dict["NAME"])
    with connection.cursor() as cursor:
        page_size, page_count, auto_vacuum = (
            cursor.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_size", "page_count", "auto_vacuum")
        )
        if auto_vacuum or page_count >= _MAX_PAGE_COUNT:
            # The first byte does not identify the b-tree pages of such a file.
            cursor.execute("VACUUM")
            return True
        descriptor = _open_database_file(path, Path(path).stat().st_ino)
        # The first page holds only the schema.
        offsets = deque(
            offset
            for offset in range(page_size, page_count * page_size, page_size)
            if _find_uncleared_gap(os.pread(descriptor, page_size, offset))
        )
        while offsets:
            with transaction.atomic():
                # With the write lock held and the whole log copied, no checkpoint can write to the file.
                if not _copy_whole_log(path):
                    return False
                for _ in range(min(len(offsets), _MAX_PAGES_PER_TRANSACTION)):
                    offset = offsets.popleft()
                    if gap := _find_uncleared_gap(os.pread(descriptor, page_size, offset)):
                        os.pwrite(descriptor, bytes(len(gap)), offset + gap.start)
                # A commit makes the other connections discard their cached pages, and shrink_memory this one.
                (user_version,) = cursor.execute("PRAGMA user_version").fetchone()
                cursor.execute(f"PRAGMA user_version = {user_version}")
                cursor.execute("PRAGMA shrink_memory")
            os.fsync(descriptor)
    return True


@cache
def _open_database_file(path: str, inode: int) -> int:
    """Never close or duplicate the descriptor: closing one releases the POSIX locks of the process's connections."""
    return os.open(path, os.O_RDWR)


def _find_uncleared_gap(page: bytes) -> range | None:
    """Return the offsets of the gap, if `page` is a b-tree page and its gap is not all zeros."""
    if not page or page[0] not in _HEADER_SIZES_BY_PAGE_TYPE:
        return None
    cell_count, content_start = struct.unpack_from(">HH", page, 3)
    gap = range(_HEADER_SIZES_BY_PAGE_TYPE[page[0]] + 2 * cell_count, min(content_start or 2**16, len(page)))
    return gap if page[gap.start : gap.stop] != bytes(len(gap)) else None


def _copy_whole_log(path: str) -> bool:
    deadline = time.monotonic() + _READER_TIMEOUT_SECONDS
    # A connection cannot run a checkpoint inside its own transaction.
    with closing(sqlite3.connect(path)) as other_connection:
        while time.monotonic() < deadline:
            is_busy, frame_count, copied_count = other_connection.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
            if not is_busy and frame_count == copied_count:
                return True
            time.sleep(0.005)
    return False
