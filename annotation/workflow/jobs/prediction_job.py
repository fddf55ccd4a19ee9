"""The job that labels a file. Like a training run, it runs in a child process."""

import time

from django.core.files import File
from django.core.files.storage import default_storage

from annotation.models import Job, Prediction
from annotation.workflow.experiments import predicting, runs
from annotation.workflow.file_storage import copy_stored_file
from annotation.workflow.jobs import child_process, job_queue
from taxonomy.errors import UserError


def run_prediction_job(job: Job, report_status: job_queue.StatusCallback) -> None:
    prediction = job.prediction
    experiment = prediction.experiment
    # A previous attempt stored the labels, and its worker died before it marked the job as finished.
    if prediction.labels:
        return
    model_runs = predicting.get_model_runs(experiment)
    best_run = model_runs[0]
    with child_process.create_scratch_directory() as directory:
        labels_path = directory / "labels.csv"
        options = {
            "config": experiment.config.build_run_config(best_run.setting, best_run.seed).model_dump_json(),
            "texts": copy_stored_file(prediction.texts, directory / "texts.json"),
            "out": labels_path,
            "model": [copy_stored_file(run.weights, directory / f"{run.pk}.zip") for run in model_runs if run.weights],
        }
        snapshot_path = copy_stored_file(experiment.snapshot, directory / "snapshot.json")
        child_process.run_modeling_command("label", snapshot_path, options, report_status)
        with labels_path.open("rb") as file:
            labels_name = default_storage.save(predicting.generate_storage_path(experiment, "csv"), File(file))
    claimed_prediction = Prediction.objects.filter(pk=prediction.pk, job__state=Job.State.RUNNING, job__claim=job.claim)
    if claimed_prediction.update(labels=labels_name, texts=""):
        runs.delete_unreferenced_files([prediction.texts.name])
    else:
        runs.delete_unreferenced_files([labels_name])


def run_prediction_locally(prediction: Prediction) -> None:
    """Run the job in this process, or wait for it if a worker claims it first."""
    job = Job.objects.get(pk=prediction.job_id)
    while job.state in Job.ACTIVE_STATES:
        if not job_queue.claim_and_run_job(job.pk, run_prediction_job):
            time.sleep(1)
            job_queue.requeue_timed_out_jobs()
        job = Job.objects.get(pk=prediction.job_id)
    if job.state != Job.State.FINISHED:
        raise UserError(job.message)
    prediction.refresh_from_db()
