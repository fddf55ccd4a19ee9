"""SQLite's writers take turns, on a database file of the test's own."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import OperationalError
from django.db.utils import ConnectionHandler

from annotation.site.environment import build_database_settings
from tests.installation import is_file_locked, wait_until


@pytest.fixture
def connect(tmp_path, django_db_blocker):
    connections = []

    def create_connection(timeout=30):
        database_settings = build_database_settings("", tmp_path)
        database_settings["OPTIONS"]["timeout"] = timeout
        connection = ConnectionHandler({"default": database_settings})["default"]
        connection.inc_thread_sharing()
        connections.append(connection)
        return connection

    with django_db_blocker.unblock():
        execute(create_connection(), "CREATE TABLE log (writer TEXT)")
        yield create_connection
        for connection in connections:
            connection.close()


def execute(connection, sql):
    with connection.cursor() as cursor:
        return cursor.execute(sql).fetchall()


def test_waiting_writer_precedes_next_transaction_of_bulk_writer(connect, tmp_path):
    bulk_connection = connect()
    execute(bulk_connection, "BEGIN IMMEDIATE")
    execute(bulk_connection, "INSERT INTO log VALUES ('first batch')")
    with ThreadPoolExecutor() as pool:
        save = pool.submit(execute, connect(), "INSERT INTO log VALUES ('save')")
        wait_until(lambda: is_file_locked(tmp_path / "dissensus.sqlite3-queue.lock"), interval=0.01)
        assert execute(connect(), "SELECT * FROM log") == []
        bulk_connection.commit()
        execute(bulk_connection, "INSERT INTO log VALUES ('second batch')")
        save.result()
    assert execute(connect(), "SELECT * FROM log ORDER BY rowid") == [("first batch",), ("save",), ("second batch",)]


@pytest.mark.parametrize("method_name", ["commit", "rollback", "close"])
def test_lock_is_free_after_timeout_and_end_of_transaction(connect, method_name):
    holder = connect()
    execute(holder, "BEGIN IMMEDIATE")
    with pytest.raises(OperationalError, match="database is locked"):
        execute(connect(timeout=0.01), "INSERT INTO log VALUES ('late')")
    getattr(holder, method_name)()
    assert execute(connect(), "INSERT INTO log VALUES ('next') RETURNING writer") == [("next",)]


def test_failed_write_releases_lock(connect):
    with pytest.raises(OperationalError, match="no such table"):
        execute(connect(), "DELETE FROM missing")
    assert execute(connect(timeout=0), "DELETE FROM log") == []


def test_commits_are_durable(connect):
    connection = connect()
    assert [execute(connection, f"PRAGMA {name}") for name in ("synchronous", "fullfsync")] == [[(2,)], [(1,)]]
