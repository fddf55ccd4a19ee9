from datetime import timedelta
from typing import Self

from django.db import models
from django.db.models.functions import Now

HEARTBEAT_INTERVAL = timedelta(seconds=3)
# A process without a heartbeat for this long is considered dead.
HEARTBEAT_TIMEOUT = timedelta(seconds=30)


class Job(models.Model):
    """A background job. This row is the source of truth: a broker message only notifies a worker."""

    class State(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        FINISHED = "finished"
        FAILED = "failed"
        CANCELLED = "cancelled"

    class Queue(models.TextChoices):
        SHORT = "short", "short jobs"
        TRAIN = "train", "fine-tuning"

    # No Celery worker takes this queue. The web server runs its jobs, so they never wait for a training run.
    WEB_QUEUE = "web"
    ACTIVE_STATES = (State.QUEUED, State.RUNNING)

    state = models.CharField(max_length=10, choices=State, default=State.QUEUED, db_index=True)
    queue = models.CharField(max_length=10, choices=[*Queue.choices, (WEB_QUEUE, "transfers")], default=Queue.TRAIN)
    progress = models.FloatField(default=0)
    message = models.TextField(blank=True)
    seconds_left = models.PositiveIntegerField(null=True)
    attempts = models.PositiveSmallIntegerField(default=0)
    # A fencing token, regenerated on each claim, so that an earlier worker detects that it has lost the job.
    claim = models.UUIDField(null=True)
    # While queued, the time of the last broker message. While running, the time of the last heartbeat.
    touched_at = models.DateTimeField(db_default=Now())


class WorkerQuerySet(models.QuerySet["Worker"]):
    def alive(self) -> Self:
        return self.filter(seen_at__gte=Now() - HEARTBEAT_TIMEOUT)

    def list_for_queue(self, queue: str) -> list["Worker"]:
        return [worker for worker in self.alive() if queue in worker.queues]


class Worker(models.Model):
    name = models.CharField(max_length=300, unique=True)
    can_fine_tune = models.BooleanField()
    device = models.CharField(max_length=200, default="CPU")
    cores = models.PositiveSmallIntegerField(default=1)
    gpu_problem = models.TextField(blank=True, default="", db_default="")
    queues = models.JSONField(default=list)
    free_bytes = models.BigIntegerField(null=True)
    seen_at = models.DateTimeField()

    objects = WorkerQuerySet.as_manager()
