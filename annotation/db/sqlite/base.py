"""Django loads a backend from its `base` module."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from django.db.backends.sqlite3 import base

from annotation.db.sqlite.write_lock import WriteLock

# The statements that take SQLite's write lock outside a transaction.
_WRITE_STATEMENT = re.compile(
    r"\s*(BEGIN IMMEDIATE|INSERT|UPDATE|DELETE|VACUUM|PRAGMA wal_checkpoint\(T)", re.IGNORECASE
)


@lru_cache(maxsize=1024)
def _convert_placeholders(sql: str) -> str:
    return sql % (("?",) * sql.replace("%%", "").count("%s"))


class DatabaseWrapper(base.DatabaseWrapper):
    """Holds a `WriteLock` during each write transaction, and each write in autocommit mode."""

    _write_lock: WriteLock | None = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.execute_wrappers.append(self._execute_with_write_lock)

    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        if not self.is_in_memory_db():
            self._write_lock = WriteLock(str(conn_params["database"]), conn_params["timeout"])
        return super().get_new_connection(conn_params)

    @property
    def can_bypass_cursor(self) -> bool:
        """False if Django's cursor would connect, capture the query, call a wrapper or report a broken transaction."""
        is_observed = self.force_debug_cursor or len(self.execute_wrappers) > 1
        return self.connection is not None and not is_observed and not self.needs_rollback

    def fetch_rows(self, sql: str, parameters: list[Any]) -> list[Any]:
        """Run a SELECT without Django's cursor, which takes as long as a lookup by index."""
        with self.wrap_database_errors:
            return list(self.connection.execute(_convert_placeholders(sql), parameters))

    def _execute_with_write_lock(self, execute: Callable[..., Any], sql: str, *arguments: Any) -> Any:
        if self._write_lock is None or self.connection.in_transaction or not _WRITE_STATEMENT.match(sql):
            return execute(sql, *arguments)
        with self.wrap_database_errors:
            self._write_lock.acquire()
        try:
            return execute(sql, *arguments)
        finally:
            if not self.connection.in_transaction:
                self._write_lock.release()

    def _commit(self) -> None:
        # Django rolls back after a failed commit.
        super()._commit()  # type: ignore[misc]
        self._release_write_lock()

    def _rollback(self) -> None:
        try:
            super()._rollback()  # type: ignore[misc]
        finally:
            self._release_write_lock()

    def _close(self) -> None:
        try:
            super()._close()  # type: ignore[misc]
        finally:
            self._release_write_lock()

    def _release_write_lock(self) -> None:
        if self._write_lock:
            self._write_lock.release()
