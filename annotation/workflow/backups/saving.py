"""Creating a backup of a running installation. It uses no model classes, so it also works on an older schema."""

import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo, is_zipfile

from django.core.files.storage import default_storage
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder
from django.utils import timezone

from annotation.db.transactions import open_read_transaction
from annotation.temporary_directories import create_temporary_directory
from annotation.workflow.backups.schema import (
    FILES_PREFIX,
    MANIFEST_FILE_NAME,
    SQLITE_FILE_NAME,
    TABLES_PREFIX,
    BackupManifest,
)
from annotation.workflow.projects.project_data import iter_file_paths
from taxonomy.errors import UserError


def create_backup(path: Path) -> None:
    """Write `path` atomically, readable only by its owner."""
    migrations = list(MigrationRecorder(connection).applied_migrations())
    if not migrations:
        raise UserError("This installation is empty, so there is nothing to back up. Is DISSENSUS_HOME right?")
    if path.exists() and not is_zipfile(path):
        raise UserError(f"{path} exists and is not a zip file, so it is not written over. Choose another name.")
    is_sqlite = connection.vendor == "sqlite"
    manifest = BackupManifest(
        database="sqlite" if is_sqlite else "postgresql", taken_at=timezone.now().isoformat(), migrations=migrations
    )
    try:
        with create_temporary_directory(path.parent) as directory:
            temporary_path = Path(directory, "backup.zip")
            temporary_path.touch(0o600)
            with ZipFile(temporary_path, "w", ZIP_DEFLATED, compresslevel=1) as backup:
                if is_sqlite:
                    _add_sqlite_database(backup, Path(directory, SQLITE_FILE_NAME))
                else:
                    manifest.tables = _add_postgres_tables(backup)
                # After the database, because a file is always stored before a row references it.
                _add_files(backup)
                backup.writestr(MANIFEST_FILE_NAME, manifest.model_dump_json())
            temporary_path.replace(path)
    except (OSError, sqlite3.Error) as error:
        reason = getattr(error, "strerror", None) or error
        raise UserError(f"The backup cannot be written to {path}: {reason}.") from None


def _add_sqlite_database(backup: ZipFile, temporary_path: Path) -> None:
    connection.ensure_connection()
    with closing(sqlite3.connect(temporary_path)) as target:
        # Copy all pages in one step. An incremental backup restarts after every concurrent write.
        connection.connection.backup(target, pages=-1)
    backup.write(temporary_path, SQLITE_FILE_NAME)


def _add_postgres_tables(backup: ZipFile) -> dict[str, list[str]]:
    """Return the column names by table name."""
    quote = connection.ops.quote_name
    tables = {}
    with open_read_transaction(), connection.cursor() as cursor, connection.wrap_database_errors:
        for table in connection.introspection.table_names(cursor):
            tables[table] = [column.name for column in connection.introspection.get_table_description(cursor, table)]
            columns = ", ".join(map(quote, tables[table]))
            with backup.open(TABLES_PREFIX + table, "w", force_zip64=True) as file:
                cursor.copy_expert(f"COPY {quote(table)} ({columns}) TO STDOUT", file)
    return tables


def _add_files(backup: ZipFile) -> None:
    for name in iter_file_paths("projects"):
        # A listed file may have been deleted since. `ZipInfo` disables compression, since most files do not shrink.
        with (
            suppress(FileNotFoundError),
            default_storage.open(name) as source,
            backup.open(ZipInfo(FILES_PREFIX + name), "w", force_zip64=True) as target,
        ):
            shutil.copyfileobj(source, target)
