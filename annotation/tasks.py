"""The Celery task. Its name, `annotation.tasks.run_job`, is part of the broker messages."""

from threading import Event

from django.db import close_old_connections

from annotation.models import Job
from annotation.workflow.jobs import job_queue, llm_job, prediction_job, training
from annotation.workflow.jobs.celery_app import app

job_running_event = Event()


@app.task
def run_job(queue: str) -> None:
    job_running_event.set()
    try:
        close_old_connections()
        job_queue.run_next_job(queue, _dispatch_job)
    finally:
        job_running_event.clear()


def _dispatch_job(job: Job, report_status: job_queue.StatusCallback) -> None:
    if hasattr(job, "run"):
        training.run_training_job(job, report_status)
    elif hasattr(job, "llm_job"):
        llm_job.run_llm_job(job, report_status)
    else:
        prediction_job.run_prediction_job(job, report_status)
