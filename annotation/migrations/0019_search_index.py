from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

from annotation.db.search_index import rebuild_search_index

CREATE_STATEMENTS = {
    "sqlite": [
        # The tokenizer only splits at spaces: it keeps all non-ASCII characters, and the punctuation of the terms.
        "CREATE VIRTUAL TABLE annotation_search USING fts5"
        """(terms, content='', detail=none, tokenize="ascii tokenchars '#@''/%:'")""",
        "CREATE TABLE annotation_unicode_version AS SELECT '' AS version",
        "CREATE TABLE annotation_pending_purge (id integer PRIMARY KEY AUTOINCREMENT, is_compacted bool DEFAULT 0)",
    ],
    "postgresql": [
        'CREATE TABLE annotation_search (rowid bigint PRIMARY KEY, terms text[] COLLATE "C" NOT NULL)',
        "CREATE INDEX annotation_search_terms ON annotation_search USING gin (terms)",
    ],
}


def vacuum_sqlite_database(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """Earlier releases did not set secure_delete, so free space may hold copies of texts that are erased later."""
    if schema_editor.connection.vendor == "sqlite" and apps.get_model("annotation", "Project").objects.exists():
        schema_editor.execute("VACUUM")


def create_search_index(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    for statement in CREATE_STATEMENTS[schema_editor.connection.vendor]:
        schema_editor.execute(statement, params=None)
    rebuild_search_index(apps.get_model("annotation", "Item").objects.all())


def drop_search_index(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    for table in ("annotation_search", "annotation_unicode_version", "annotation_pending_purge"):
        schema_editor.execute(f"DROP TABLE IF EXISTS {table}")


class Migration(migrations.Migration):
    # VACUUM cannot run inside a transaction.
    atomic = False
    dependencies = [("annotation", "0018_transfer_jobs")]

    operations = [
        migrations.RunPython(vacuum_sqlite_database, migrations.RunPython.noop),
        migrations.RunPython(create_search_index, drop_search_index, atomic=True),
    ]
