"""Starts, cancels, retries and deletes experiments."""

from collections.abc import Callable, Collection
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet

from annotation.models import Experiment, Job, Prediction, Project, Run
from annotation.workflow import audit
from annotation.workflow.experiments import predicting, runs, scoring
from annotation.workflow.experiments.snapshots import build_snapshot
from annotation.workflow.jobs import job_queue
from annotation.workflow.projects.annotators import list_exclusions
from modeling.config import TFIDF, hash_local_encoder
from modeling.language import suggest_multilingual_encoder
from modeling.plan import ExperimentConfig, PlannedRun, build_trials, exclude_settings
from taxonomy.errors import UserError


def start_experiment(
    *,
    project: Project,
    config: ExperimentConfig,
    skipped_settings: Collection[str] = (),
    use_workers: bool = True,
    reuse_active: bool = False,
    on_suggestion: Callable[[str], None] | None = None,
) -> Experiment:
    """Store a snapshot and queue each run that has no reusable result. Without `use_workers`, the caller runs them.

    With `reuse_active`, an unfinished experiment with the same options and data is returned instead.
    """
    erasure_count = runs.count_erasures(project)
    snapshot = build_snapshot(project, config)
    config = config.model_copy(
        update={"encoder_digest": hash_local_encoder(config.encoder, settings.ENCODERS_DIRECTORY)}
    )
    if on_suggestion:
        suggestion = suggest_multilingual_encoder(config, (example.texts for example in snapshot.examples))
        if suggestion:
            on_suggestion(suggestion)
    trials = build_trials(snapshot, config)
    config = exclude_settings(config, trials, skipped_settings)
    planned_runs = runs.plan_project_runs(project, trials, config)
    results_by_key = runs.find_reusable_results(project, [run.key for run in planned_runs], config)
    with runs.open_snapshot_transaction(project, snapshot, erasure_count) as (snapshot_name, data_hash):
        if reuse_active:
            active_experiments = project.experiments.filter(data_hash=data_hash, runs__job__state__in=Job.ACTIVE_STATES)
            for experiment in active_experiments.distinct():
                if experiment.config == config:
                    return experiment
        experiment = project.experiments.create(
            **config.model_dump(include=set(Experiment.CONFIG_COLUMNS)),
            options=config.model_dump(exclude=set(Experiment.CONFIG_COLUMNS)),
            snapshot=snapshot_name,
            data_hash=data_hash,
            excluded_annotators=[exclusion["annotator"] for exclusion in list_exclusions(project)],
        )
        new_runs = [_build_run(experiment, run, results_by_key.get(run.key, {})) for run in planned_runs]
        Job.objects.bulk_create([run.job for run in new_runs])
        for run in Run.objects.bulk_create(new_runs):
            if use_workers and not run.predictions:
                job_queue.enqueue_job(run.job)
    runs.prune_weights(experiment)
    scoring.score_experiment_if_complete(experiment)
    return experiment


def _build_run(experiment: Experiment, planned_run: PlannedRun, reused_results: dict[str, Any]) -> Run:
    """Return an unsaved run and job. The job is already finished if `reused_results` is not empty."""
    job = Job(queue=runs.select_job_queue(experiment.encoder))
    if reused_results:
        job.state = Job.State.FINISHED
        job.progress = 1
    return Run(
        experiment=experiment,
        job=job,
        setting=planned_run.config.setting,
        seed=planned_run.config.seed,
        key=planned_run.key,
        work=planned_run.token_cost,
        **reused_results,
    )


def get_warm_start_options(project: Project, experiment_id: int | None, encoder: str | None) -> dict[str, str]:
    """Return the options that initialize the encoder from the best run of experiment `experiment_id`."""
    if experiment_id is None:
        return {}
    experiment = project.experiments.filter(pk=experiment_id).first()
    best_run = next(iter(runs.list_model_runs(experiment)), None) if experiment else None
    if not (best_run and best_run.weights and best_run.experiment.report):
        raise UserError(f"The project has no finished experiment {experiment_id} with a model to start from.")
    if encoder not in (None, best_run.experiment.encoder):
        raise UserError("Give an encoder or an experiment to start from, not both.")
    return {"encoder": best_run.experiment.encoder, "earlier_model": best_run.key}


def get_experiment_jobs(experiment: Experiment) -> QuerySet[Job]:
    return Job.objects.filter(run__experiment=experiment).order_by("pk")


def cancel_experiment(experiment: Experiment) -> None:
    job_queue.cancel_jobs(get_experiment_jobs(experiment))


def retry_experiment(experiment: Experiment) -> None:
    """Requeue the failed and cancelled runs."""
    scoring.check_snapshot_exists(experiment)
    for job in get_experiment_jobs(experiment).filter(state__in=[Job.State.FAILED, Job.State.CANCELLED]):
        job_queue.requeue_job(job)


def retrain_best_run(experiment: Experiment) -> None:
    """Requeue the best run if it has no weights. A run reused from an experiment in which it was not best has none."""
    scoring.check_snapshot_exists(experiment)
    model_runs = runs.list_model_runs(experiment)
    if not (model_runs and experiment.report) or experiment.encoder == TFIDF:
        raise UserError("Only a finished experiment with a transformer has a model to keep.")
    for run in model_runs:
        if not run.weights:
            experiment.runs.filter(pk=run.pk).update(needs_weights=True)
            job_queue.requeue_job(run.job)


def delete_experiment(experiment: Experiment) -> None:
    file_names = [experiment.snapshot.name, experiment.later_snapshot.name]
    job_ids = []
    with transaction.atomic():
        audit.record_action(experiment.project_id, audit.Action.ERASURE, f"Deleted experiment {experiment.pk}")
        predicting.delete_predictions(experiment.predictions.all())
        for job_id, predictions_name, weights_name in experiment.runs.values_list("job_id", "predictions", "weights"):
            job_ids.append(job_id)
            file_names += [predictions_name, weights_name]
        experiment.delete()
        Job.objects.filter(pk__in=job_ids).delete()
    runs.delete_unreferenced_files(file_names)


def delete_training_data(project: Project) -> None:
    """Cancel the project's jobs, and delete its snapshots, weights and predictions for new files. Reports remain."""
    project_runs = Run.objects.filter(experiment__project=project)
    job_queue.cancel_jobs(Job.objects.filter(run__experiment__project=project))
    predicting.delete_predictions(Prediction.objects.filter(experiment__project=project))
    file_names = list(project_runs.values_list("weights", flat=True))
    for snapshot_names in project.experiments.values_list("snapshot", "later_snapshot"):
        file_names += snapshot_names
    project.experiments.update(snapshot="", later_snapshot="")
    project_runs.update(weights="")
    runs.delete_unreferenced_files(file_names)
