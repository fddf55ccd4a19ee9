"""The backup format: a zip file with a manifest, a consistent snapshot of the database, and the stored files."""

from typing import Literal

from pydantic import BaseModel

MANIFEST_FILE_NAME = "dissensus-backup.json"
SQLITE_FILE_NAME = "database.sqlite3"
TABLES_PREFIX = "tables/"
FILES_PREFIX = "files/"


class BackupManifest(BaseModel):
    """The field names are stored. `version` covers the zip file's layout, and `migrations` the database schema."""

    version: Literal[1] = 1
    database: Literal["sqlite", "postgresql"]
    # In ISO 8601 format.
    taken_at: str
    # The applied migrations, as (app label, migration name).
    migrations: list[tuple[str, str]]
    # PostgreSQL only: the column names of each table, in the order of its `COPY` file.
    tables: dict[str, list[str]] = {}
