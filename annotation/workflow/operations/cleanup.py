"""Deleting expired rows and files, so that an unattended server does not run out of disk space."""

import tempfile
from datetime import timedelta
from pathlib import Path

from axes.models import AccessAttempt
from django.conf import settings
from django.contrib.sessions.backends.db import SessionStore
from django.utils import timezone

from annotation.models import Invitation, Transfer, Worker
from annotation.temporary_directories import delete_abandoned_directories
from annotation.workflow.exporting.storage import EXPORT_LIFETIME, delete_exports
from annotation.workflow.importing import uploads
from annotation.workflow.importing.recovery import revert_abandoned_imports
from annotation.workflow.transfers.lifecycle import delete_expired_transfer_jobs

CLEANUP_INTERVAL_SECONDS = 3600


def delete_expired_data() -> None:
    cutoff = timezone.now() - timedelta(days=1)
    revert_abandoned_imports()
    uploads.delete_expired_uploads()
    delete_expired_transfer_jobs()
    delete_exports(Transfer.objects.filter(kind=Transfer.Kind.EXPORT, created_at__lt=timezone.now() - EXPORT_LIFETIME))
    for directory in (settings.DISSENSUS_HOME, settings.DISSENSUS_HOME / "backups", Path(tempfile.gettempdir())):
        delete_abandoned_directories(directory)
    SessionStore.clear_expired()
    Invitation.objects.filter(expires_at__lt=cutoff).delete()
    Worker.objects.filter(seen_at__lt=cutoff).delete()
    AccessAttempt.objects.filter(attempt_time__lt=cutoff).delete()
