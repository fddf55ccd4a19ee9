"""The `Worker` row, from which pages learn that queued jobs will run."""

import os
import shutil
import socket
from collections.abc import Sequence

from django.conf import settings
from django.db.models.functions import Now

from annotation.models import Worker
from annotation.workflow.jobs import devices
from modeling.config import can_fine_tune


def get_worker_name() -> str:
    return f"{socket.gethostname()}:{os.getpid()}"


def store_worker_heartbeat(name: str, queues: Sequence[str]) -> None:
    status_fields = {
        "seen_at": Now(),
        "queues": list(queues),
        "can_fine_tune": can_fine_tune(),
        "free_bytes": shutil.disk_usage(settings.DISSENSUS_HOME).free,
        **devices.get_current_device()._asdict(),
    }
    if not Worker.objects.filter(name=name).update(**status_fields):
        Worker.objects.create(name=name, **status_fields)
