"""When the server's own worker runs, and what the `Worker` rows say meanwhile."""

import socket

import pytest

from annotation.models import Job, Worker
from annotation.site.embedded_worker import IDLE_TIMEOUT_SECONDS, EmbeddedWorker
from annotation.workflow.jobs.worker_status import get_worker_name, store_worker_heartbeat


@pytest.fixture
def embedded_worker(db, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    embedded_worker = EmbeddedWorker()
    embedded_worker.check_jobs(now=0)
    return embedded_worker


def list_worker_names():
    return [worker.name for worker in Worker.objects.list_for_queue(Job.Queue.TRAIN)]


def test_worker_is_available_throughout_and_runs_only_around_jobs(embedded_worker):
    assert (embedded_worker.is_required, list_worker_names()) == (False, [get_worker_name()])
    job = Job.objects.create()
    embedded_worker.check_jobs(now=10)
    assert (embedded_worker.is_required, list_worker_names()) == (True, [get_worker_name()])

    process_name = f"{socket.gethostname()}:0"
    store_worker_heartbeat(process_name, Job.Queue.values)
    job.delete()
    embedded_worker.check_jobs(now=20)
    assert (embedded_worker.is_required, list_worker_names()) == (True, [process_name])

    embedded_worker.check_jobs(now=10 + IDLE_TIMEOUT_SECONDS)
    assert not embedded_worker.is_required
    assert get_worker_name() in list_worker_names()


def test_worker_that_fails_to_start_is_not_reported_as_available(embedded_worker):
    Job.objects.create()
    Worker.objects.update(seen_at="2020-01-01T00:00Z")
    embedded_worker.check_jobs(now=100)
    assert list_worker_names() == []
