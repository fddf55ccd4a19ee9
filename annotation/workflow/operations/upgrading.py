"""Migrating the database exactly once, even if several processes start concurrently."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.db.models import QuerySet
from django.utils import timezone

from annotation.db.search_index import is_search_index_outdated, rebuild_search_index
from annotation.models import Item, Layer, Project
from annotation.models.layer import RULES_VERSION
from taxonomy.errors import UserError

_ADVISORY_LOCK_ID = 0x_D155_E115


def has_pending_migrations() -> bool:
    """Return whether a migration, or the recomputation of a layer or of the search index, has yet to run."""
    executor = MigrationExecutor(connection)
    loader = executor.loader
    if any(app == "annotation" and (app, name) not in loader.graph.nodes for app, name in loader.applied_migrations):
        raise UserError("The database was written by a newer version of Dissensus. Upgrade this installation to it.")
    if executor.migration_plan(loader.graph.leaf_nodes()):
        return True
    return _get_outdated_layers().exists() or is_search_index_outdated()


def upgrade_database(*, allow_shared_database: bool = False) -> Path | None:
    """Set up an empty database, or migrate an older one. Return the path of the automatic backup, if any."""
    # Lock before the first query: of two concurrent connections to a new SQLite file, one fails despite the timeout.
    with hold_migration_lock():
        if not has_pending_migrations():
            _revert_abandoned_imports()
            return None
        backup_path = None
        if MigrationExecutor(connection).loader.applied_migrations:
            # Other machines may still be running the older version against this database.
            if connection.vendor != "sqlite" and not allow_shared_database:
                raise UserError(
                    "The database is from an older version. Upgrade the server, and run `dissensus upgrade`."
                )
            backup_path = _back_up_sqlite_database()
        call_command("migrate", verbosity=0, skip_checks=True)
        if is_search_index_outdated():
            rebuild_search_index(Item.objects.all())
        _revert_abandoned_imports()
        _recompute_outdated_layers()
    return backup_path


@contextmanager
def hold_migration_lock() -> Iterator[None]:
    if connection.vendor == "sqlite":
        with (settings.DISSENSUS_HOME / "migrate.lock").open("wb") as lock_file:
            fcntl.flock(lock_file, fcntl.LOCK_EX)
            yield
        return
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [_ADVISORY_LOCK_ID])
        try:
            yield
        finally:
            cursor.execute("SELECT pg_advisory_unlock(%s)", [_ADVISORY_LOCK_ID])


def _get_outdated_layers() -> QuerySet[Layer]:
    return Layer.objects.filter(rules_version__lt=RULES_VERSION)


def _revert_abandoned_imports() -> None:
    if Project.objects.filter(has_pending_import=True).exists():
        from annotation.workflow.importing.recovery import revert_abandoned_imports

        revert_abandoned_imports()


def _recompute_outdated_layers() -> None:
    # Imported here because every command imports this module, and few have anything to recompute.
    from annotation.workflow.operations.recomputation import recompute_layer

    for layer in _get_outdated_layers():
        recompute_layer(layer)


def _back_up_sqlite_database() -> Path | None:
    from annotation.workflow.backups.saving import create_backup

    if connection.vendor != "sqlite":
        return None
    directory: Path = settings.DISSENSUS_HOME / "backups"
    directory.mkdir(exist_ok=True)
    path = directory / f"before-upgrade-{timezone.now():%Y%m%d-%H%M%S}.zip"
    create_backup(path)
    return path
