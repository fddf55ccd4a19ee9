"""The lock that a running import holds, and reverting the imports that have failed or whose process has died."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Thread

from django.db import Error, connection, transaction

from annotation.db.named_locks import try_named_lock
from annotation.formats import ImportProgressCallback
from annotation.models import Project
from annotation.models.project import allow_pending_import
from annotation.workflow.importing.pending import MAX_ATOMIC_ROW_COUNT, PendingImport
from annotation.workflow.importing.reverting import revert_pending_import

LOCK_POLL_SECONDS = 0.05

logger = logging.getLogger(__name__)


@contextmanager
def hold_import_lock(slug: str, progress: ImportProgressCallback = lambda step, fraction: None) -> Iterator[None]:
    """Wait for any other import into the project `slug`, which need not exist. Revert one that was abandoned."""
    while True:
        with try_named_lock(slug) as is_acquired:
            if is_acquired:
                with allow_pending_import():
                    revert_pending_import(slug)
                    yield
                return
        progress("Waiting for another import", 0)
        time.sleep(LOCK_POLL_SECONDS)


@contextmanager
def open_pending_import(
    slug: str, row_count: int, progress: ImportProgressCallback = lambda step, fraction: None
) -> Iterator[PendingImport]:
    """Undo the block's writes if it raises. `row_count` estimates its work. The caller holds the import lock."""
    if row_count <= MAX_ATOMIC_ROW_COUNT:
        with transaction.atomic():
            yield PendingImport(progress, is_atomic=True)
        return
    try:
        yield PendingImport(progress)
    except BaseException:
        try:
            revert_pending_import(slug)
        except Error:
            logger.exception("The failed import into %s will be reverted when the database is available.", slug)
        raise


def revert_abandoned_imports() -> None:
    for slug in list(Project.objects.filter(has_pending_import=True).values_list("slug", flat=True)):
        _revert_if_abandoned(slug)


def revert_in_background(project: Project) -> None:
    """If the pending import of `project` was abandoned, start a thread that reverts it."""
    with try_named_lock(project.slug) as is_abandoned:
        pass
    if is_abandoned:
        Thread(target=_revert_and_disconnect, args=[project.slug], daemon=True).start()


def _revert_and_disconnect(slug: str) -> None:
    try:
        _revert_if_abandoned(slug)
    finally:
        connection.close()


def _revert_if_abandoned(slug: str) -> None:
    with try_named_lock(slug) as is_acquired, allow_pending_import():
        if is_acquired:
            revert_pending_import(slug)
