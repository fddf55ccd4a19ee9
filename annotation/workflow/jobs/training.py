"""The job that trains one run. It uses the training process, which can be killed and frees the GPU when it exits."""

import shutil
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from django.conf import settings
from django.db.models import Max

from annotation.models import Experiment, Job, Run
from annotation.workflow.experiments import runs, scoring
from annotation.workflow.experiments.lifecycle import cancel_experiment, get_experiment_jobs
from annotation.workflow.experiments.status import ExperimentStatus, get_experiment_status
from annotation.workflow.file_storage import copy_stored_file
from annotation.workflow.jobs import child_process, job_queue
from modeling.config import hash_local_encoder
from modeling.evaluation.schema import Report
from taxonomy.errors import UserError

_FEATURE_CACHE_PREFIX = "features-"


def run_training_job(job: Job, report_status: job_queue.StatusCallback) -> None:
    run = job.run
    experiment = run.experiment
    _delete_unused_feature_caches()
    while runs.has_running_duplicate(run):
        report_status(message="Waiting for the same run on another worker")
        job_queue.requeue_timed_out_jobs()
        time.sleep(1)
    try:
        if run.needs_weights or not runs.reuse_results(run):
            _train_in_child_process(run, report_status)
    except UserError as error:
        _cancel_on_repeated_failure(run, str(error))
        raise
    runs.prune_weights(experiment)
    scoring.score_experiment_if_complete(Experiment.objects.get(pk=experiment.pk))


def run_experiment_locally(
    experiment: Experiment, on_status: Callable[[ExperimentStatus], None] = lambda status: None
) -> Report:
    """Run the experiment's jobs in this process, and return its report."""
    try:
        while get_experiment_status(experiment)["is_active"]:
            job = get_experiment_jobs(experiment).filter(state=Job.State.QUEUED).first()
            if job:
                job_queue.claim_and_run_job(
                    job.pk, run_training_job, on_status=lambda: on_status(get_experiment_status(experiment))
                )
            else:
                # Workers have claimed the remaining jobs.
                time.sleep(1)
                job_queue.requeue_timed_out_jobs()
    finally:
        child_process.training_slot.stop_process()
        cancel_experiment(experiment)
        clear_scratch_directory()
    experiment.refresh_from_db()
    report = scoring.load_report(experiment)
    if not report:
        status = get_experiment_status(experiment)
        raise UserError(status["message"] if status["failed_runs"] else "The experiment was cancelled.")
    return report


def clear_scratch_directory() -> None:
    """Delete the unused feature caches and, if no job is active, the directories that killed runs left."""
    _delete_unused_feature_caches()
    # List before the query, so that the directory of a run that starts in between is not deleted.
    directories = list(settings.SCRATCH_DIRECTORY.glob("*"))
    if directories and not Job.objects.filter(state__in=Job.ACTIVE_STATES).exists():
        for directory in directories:
            shutil.rmtree(directory, ignore_errors=True)


def _delete_unused_feature_caches() -> None:
    """Features reveal their texts, so a cache is kept only while an active run has its snapshot."""
    for directory in settings.SCRATCH_DIRECTORY.glob(f"{_FEATURE_CACHE_PREFIX}*"):
        data_hash = directory.name.removeprefix(_FEATURE_CACHE_PREFIX)
        if not Run.objects.filter(experiment__data_hash=data_hash, job__state__in=Job.ACTIVE_STATES).exists():
            shutil.rmtree(directory, ignore_errors=True)


def _train_in_child_process(run: Run, report_status: job_queue.StatusCallback) -> None:
    scoring.check_snapshot_exists(run.experiment)
    config = run.experiment.config
    if hash_local_encoder(config.encoder, settings.ENCODERS_DIRECTORY) != config.encoder_digest:
        raise UserError(
            f"The files of “{config.encoder}” on the worker {socket.gethostname()} are not those that the server had "
            "when the experiment started. Put the same files in both encoders directories, then retry or start another."
        )
    with child_process.create_scratch_directory() as directory:
        predictions_path = directory / "run.npz"
        model_path = directory / "model.zip"
        options = {
            "config": config.build_run_config(run.setting, run.seed).model_dump_json(),
            "out": predictions_path,
            "model": model_path,
            "encoders": settings.ENCODERS_DIRECTORY,
            "cache": settings.SCRATCH_DIRECTORY / f"{_FEATURE_CACHE_PREFIX}{run.experiment.data_hash}",
        }
        if not (run.needs_weights or config.keeps_seed_weights):
            # The child process saves the model only if it reaches this dev score.
            options["model-from"] = run.experiment.runs.aggregate(max_score=Max("dev_score"))["max_score"]
        if config.earlier_model:
            initial_weights = runs.find_weights_file(run.experiment.project, config.earlier_model)
            options["start-from"] = copy_stored_file(initial_weights, directory / "earlier.zip")
        snapshot_path = copy_stored_file(run.experiment.snapshot, directory / "snapshot.json")
        report_run_status = partial(_report_run_status, run, report_status)
        child_process.run_modeling_command("run", snapshot_path, options, report_run_status)
        job_queue.retry_on_database_error(lambda: runs.store_run_results(run, predictions_path, model_path))


def _report_run_status(
    run: Run, report_status: job_queue.StatusCallback, losses: list[float] | None = None, **status: Any
) -> None:
    report_status(**status)
    if losses and losses != run.losses:
        with suppress(*job_queue.DATABASE_OUTAGE_ERRORS):
            Run.objects.filter(pk=run.pk).update(losses=losses)
            run.losses = losses


def _cancel_on_repeated_failure(run: Run, message: str) -> None:
    """Cancel the remaining runs if two have failed with the same `message` and none has succeeded."""
    other_jobs = get_experiment_jobs(run.experiment).exclude(pk=run.job_id)
    is_repeated = other_jobs.filter(state=Job.State.FAILED, message=message).exists()
    if is_repeated and not other_jobs.filter(run__seconds__gt=0).exists():
        job_queue.cancel_jobs(other_jobs)
