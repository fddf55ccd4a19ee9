"""Restoring a backup into an empty installation."""

import sqlite3
import zlib
from contextlib import closing
from pathlib import Path, PurePosixPath
from zipfile import BadZipFile, ZipFile

from django.conf import settings
from django.core.files import File
from django.core.files.storage import default_storage
from django.core.management.color import no_style
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.graph import MigrationGraph
from pydantic import ValidationError

from annotation.db.bulk import SEARCH_TABLE
from annotation.models import Project, User, Worker
from annotation.temporary_directories import create_temporary_directory
from annotation.workflow.backups.schema import (
    FILES_PREFIX,
    MANIFEST_FILE_NAME,
    SQLITE_FILE_NAME,
    TABLES_PREFIX,
    BackupManifest,
)
from annotation.workflow.file_storage import iter_file_columns
from annotation.workflow.operations import upgrading
from taxonomy.errors import UserError

_VENDOR_NAMES = {"sqlite": "SQLite", "postgresql": "PostgreSQL"}


def restore_backup(path: Path) -> BackupManifest:
    """Restore the files first and then the database atomically, so that a failed restore can be retried."""
    try:
        with ZipFile(path) as backup:
            manifest = _validate_backup(backup)
            with upgrading.hold_migration_lock():
                _check_installation_empty()
                _restore_files(backup)
                if manifest.database == "sqlite":
                    _restore_sqlite(backup)
                else:
                    _restore_postgres(backup, manifest)
    except (BadZipFile, KeyError, ValidationError, zlib.error, sqlite3.DatabaseError):
        raise UserError(f"{path.name} is not a backup of this version of Dissensus, or it is damaged.") from None
    except OSError as error:
        raise UserError(f"{error.filename or path} cannot be used: {error.strerror}.") from None
    upgrading.upgrade_database(allow_shared_database=True)
    Worker.objects.all().delete()
    _clear_missing_file_references(set(_list_stored_file_names(path)))
    return manifest


def _validate_backup(backup: ZipFile) -> BackupManifest:
    manifest = BackupManifest.model_validate_json(backup.read(MANIFEST_FILE_NAME))
    if manifest.database != connection.vendor:
        backup_vendor = _VENDOR_NAMES[manifest.database]
        raise UserError(
            f"The backup is of {backup_vendor}, and this installation uses {_VENDOR_NAMES[connection.vendor]}. "
            "To change databases, move each project with `dissensus archive` and `dissensus unarchive`."
        )
    if not set(manifest.migrations) <= MigrationExecutor(connection).loader.graph.nodes.keys():
        raise UserError("The backup was made by a newer version of Dissensus. Upgrade this installation first.")
    if backup.testzip() or any(".." in PurePosixPath(name).parts or "//" in name for name in backup.namelist()):
        raise BadZipFile
    return manifest


def _check_installation_empty() -> None:
    tables = connection.introspection.table_names()
    if any(model._meta.db_table in tables and model.objects.exists() for model in (Project, User)):
        raise UserError("This installation holds projects or accounts. A backup restores only into an empty one.")


def _list_stored_file_names(path: Path) -> list[str]:
    with ZipFile(path) as backup:
        return [name.removeprefix(FILES_PREFIX) for name in backup.namelist() if name.startswith(FILES_PREFIX)]


def _restore_files(backup: ZipFile) -> None:
    for entry in backup.infolist():
        if entry.filename.startswith(FILES_PREFIX):
            name = entry.filename.removeprefix(FILES_PREFIX)
            default_storage.delete(name)
            with backup.open(entry) as file:
                default_storage.save(name, File(file))


def _restore_sqlite(backup: ZipFile) -> None:
    with (
        create_temporary_directory(settings.DISSENSUS_HOME) as directory,
        closing(sqlite3.connect(backup.extract(SQLITE_FILE_NAME, directory))) as source,
    ):
        source.backup(connection.connection)


@transaction.atomic
def _restore_postgres(backup: ZipFile, manifest: BackupManifest) -> None:
    """Migrate an empty database to `manifest.migrations`, and load the tables."""
    quote = connection.ops.quote_name
    introspection = connection.introspection
    with connection.cursor() as cursor, connection.wrap_database_errors:
        # Drop only this project's tables, because the database may be shared with another application.
        for table in {*introspection.django_table_names(only_existing=True), "django_migrations", SEARCH_TABLE}:
            cursor.execute(f"DROP TABLE IF EXISTS {quote(table)} CASCADE")
        executor = MigrationExecutor(connection)
        targets = _list_latest_migrations(executor.loader.graph, set(manifest.migrations))
        unrelated_tables = set(introspection.table_names(cursor))
        state = executor.migrate(targets)
        # A migration may have set the constraints to IMMEDIATE, and the tables are not loaded in dependency order.
        cursor.execute("SET CONSTRAINTS ALL DEFERRED")
        for table in sorted(set(introspection.table_names(cursor)) - unrelated_tables - {"django_migrations"}):
            with backup.open(TABLES_PREFIX + table) as file:
                columns = ", ".join(map(quote, manifest.tables[table]))
                cursor.copy_expert(f"COPY {quote(table)} ({columns}) FROM STDIN", file)
        models = state.apps.get_models(include_auto_created=True)
        for statement in connection.ops.sequence_reset_sql(no_style(), models):
            cursor.execute(statement)
        cursor.execute("ANALYZE")


def _list_latest_migrations(graph: MigrationGraph, migrations: set[tuple[str, str]]) -> list[tuple[str, str]]:
    """Return the elements of `migrations` that have no successor from the same app in `migrations`."""
    latest_migrations = []
    for app_label, name in sorted(migrations):
        children = graph.node_map[app_label, name].children
        if not any(child.key in migrations and child.key[0] == app_label for child in children):
            latest_migrations.append((app_label, name))
    return latest_migrations


def _clear_missing_file_references(restored_names: set[str]) -> None:
    """A file is missing from a backup if it was deleted after the database snapshot and before it was copied."""
    for rows, column in iter_file_columns():
        missing_names = set(rows.values_list(column, flat=True)) - restored_names
        rows.filter(**{f"{column}__in": missing_names}).update(**{column: ""})
