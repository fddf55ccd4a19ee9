"""Waiting for the purge that follows an erasure or a deletion, since no server may be running to finish it."""

from django.core.management.base import OutputWrapper

from annotation.workflow.operations.purging import is_purge_pending, run_pending_purge


def wait_for_purge(stdout: OutputWrapper) -> None:
    if not is_purge_pending():
        return
    stdout.write("The database file still holds a copy. Waiting for an export or another reader to finish…")
    stdout.flush()
    while is_purge_pending():
        run_pending_purge()
    stdout.write("The copy is gone.")
