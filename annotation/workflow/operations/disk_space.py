"""Recognizing a full disk, in the exceptions of the file system and of both databases."""

import errno
import sqlite3

DISK_FULL_MESSAGE = "The server’s disk is full, so nothing was stored. Free some space, and try again."
_POSTGRES_DISK_FULL_CODE = "53100"
# SQLite cannot create or extend its shared-memory file on a full disk.
_SQLITE_DISK_FULL_CODES = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE)


def is_disk_full_error(error: BaseException | None) -> bool:
    while error:
        if (
            getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
            or getattr(error, "sqlite_errorcode", None) in _SQLITE_DISK_FULL_CODES
            or getattr(error, "pgcode", None) == _POSTGRES_DISK_FULL_CODE
        ):
            return True
        error = error.__cause__ or error.__context__
    return False
