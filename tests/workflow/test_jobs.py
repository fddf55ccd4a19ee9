"""Job claims, cancellation and timeouts."""

from datetime import timedelta
from unittest.mock import Mock

import pytest
from django.db import OperationalError
from django.db.models import QuerySet
from django.utils import timezone

from annotation.models import Job
from annotation.models.job import HEARTBEAT_TIMEOUT
from annotation.workflow.jobs import job_queue
from taxonomy.errors import UserError


@pytest.fixture
def job(db):
    return Job.objects.create()


def get_state_and_message():
    return Job.objects.values_list("state", "message").get()


def test_job_delivered_twice_runs_once(job):
    calls = []

    def handle_job(*_):
        calls.append(1)
        job_queue.claim_and_run_job(job.pk, handle_job)

    job_queue.claim_and_run_job(job.pk, handle_job)
    job_queue.claim_and_run_job(job.pk, handle_job)
    assert calls == [1]
    assert get_state_and_message() == ("finished", "")


def test_cancelled_job_stops_at_its_next_status_report(job):
    def handle_job(_, report_status):
        job_queue.cancel_jobs(Job.objects.all())
        report_status(progress=0.5)
        pytest.fail("The handler was not interrupted.")

    job_queue.claim_and_run_job(job.pk, handle_job)
    assert get_state_and_message() == ("cancelled", "")


def test_user_error_fails_the_job_with_its_message(job):
    def handle_job(*_):
        raise UserError("No such model.")

    job_queue.claim_and_run_job(job.pk, handle_job)
    assert get_state_and_message() == ("failed", "No such model.")


@pytest.mark.parametrize(
    ("timeout_multiple", "attempts", "expected_state"), [(0.5, 1, "running"), (2, 1, "queued"), (2, 3, "failed")]
)
def test_timed_out_job_is_requeued_until_max_attempts(job, timeout_multiple, attempts, expected_state):
    Job.objects.update(
        state="running", attempts=attempts, touched_at=timezone.now() - timeout_multiple * HEARTBEAT_TIMEOUT
    )
    job_queue.requeue_timed_out_jobs()
    assert get_state_and_message()[0] == expected_state


def test_job_survives_a_database_outage_and_stores_its_final_state(job, monkeypatch):
    original_update = QuerySet.update
    failures = []

    def update_or_fail(*args, **kwargs):
        if failures:
            raise failures.pop()
        return original_update(*args, **kwargs)

    def handle_job(_, report_status):
        failures.extend([OperationalError()] * 3)
        report_status(progress=0.5)

    monkeypatch.setattr(QuerySet, "update", update_or_fail)
    monkeypatch.setattr(job_queue, "connection", Mock())
    monkeypatch.setattr(job_queue, "HEARTBEAT_INTERVAL", timedelta())
    job_queue.claim_and_run_job(job.pk, handle_job)
    assert get_state_and_message() == ("finished", "")
    assert failures == []


def test_clock_skew_does_not_requeue_a_running_job(job, monkeypatch):
    def handle_job(*_):
        skewed_time = timezone.now() + 10 * HEARTBEAT_TIMEOUT
        monkeypatch.setattr(timezone, "now", lambda: skewed_time)
        job_queue.requeue_timed_out_jobs()

    job_queue.claim_and_run_job(job.pk, handle_job)
    assert get_state_and_message() == ("finished", "")


def test_each_message_runs_the_oldest_job_of_its_queue(job):
    short_job = Job.objects.create(queue="short")
    later_job = Job.objects.create()
    handled_jobs = []
    for queue in ("train", "short", "short", "train"):
        job_queue.run_next_job(queue, lambda claimed_job, report_status: handled_jobs.append(claimed_job))
    assert handled_jobs == [job, short_job, later_job]
