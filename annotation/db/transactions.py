"""Read-only transactions with snapshot isolation."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from django.db import connection, transaction


@contextmanager
def open_read_transaction() -> Iterator[None]:
    """All queries inside the block read one snapshot, and do not block writers."""
    database = transaction.get_connection()
    with ExitStack() as stack:
        if database.in_atomic_block:
            pass
        elif database.vendor == "sqlite":
            database.ensure_connection()
            # The configured mode, IMMEDIATE, would take the database's write lock. The attribute is private to Django.
            stack.callback(vars(database).update, transaction_mode=vars(database)["transaction_mode"])
            vars(database)["transaction_mode"] = "DEFERRED"
            stack.enter_context(transaction.atomic())
        else:
            stack.enter_context(transaction.atomic())
            with connection.cursor() as cursor:
                cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        yield
