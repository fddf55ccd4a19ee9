"""Stores the results of runs, and reuses them for later runs with the same key."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.files import File
from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models.fields.files import FieldFile

from annotation.models import Erasure, Experiment, Job, Project, Run
from annotation.models.project import allow_pending_import
from annotation.workflow.experiments.snapshots import store_snapshot
from annotation.workflow.file_storage import open_stored_file
from annotation.workflow.jobs import devices
from annotation.workflow.jobs.job_queue import JobInterruptedError
from modeling.config import TFIDF
from modeling.plan import ExperimentConfig, PlannedRun, plan_runs, select_best_setting
from modeling.predictions import Predictions
from modeling.setting import Trial
from modeling.snapshot import Snapshot
from modeling.training.model_archive import read_training_keys
from taxonomy.errors import UserError

_RESULT_FIELDS = ("predictions", "weights", "dev_score", "losses")


def select_job_queue(encoder: str) -> str:
    return Job.Queue.SHORT if encoder == TFIDF else Job.Queue.TRAIN


def plan_project_runs(project: Project, trials: list[Trial], config: ExperimentConfig) -> list[PlannedRun]:
    if config.earlier_model:
        with open_stored_file(find_weights_file(project, config.earlier_model)) as model_file:
            # This raises UserError if the earlier model was trained on a test item.
            for trial in trials:
                read_training_keys(model_file, trial.splits)
    return plan_runs(trials, config, settings.ENCODERS_DIRECTORY)


def find_weights_file(project: Project, key: str) -> FieldFile:
    run = Run.objects.filter(experiment__project=project, key=key).exclude(weights="").first()
    if run is None:
        raise UserError("The model that this experiment starts from has been deleted. Start another.")
    return run.weights


def count_erasures(project: Project) -> int:
    return Erasure.objects.filter(project=project).count()


@contextmanager
def open_snapshot_transaction(project: Project, snapshot: Snapshot, erasure_count: int) -> Iterator[tuple[str, str]]:
    """Store `snapshot`, and yield its storage name and hash in a transaction.

    `erasure_count` is `count_erasures` from before the snapshot was built. Raise UserError if it has changed.
    """
    name, data_hash = store_snapshot(project, snapshot)
    try:
        with transaction.atomic(), allow_pending_import():
            # An erasure takes this lock, and then deletes the snapshots that experiments reference.
            project.lock()
            if count_erasures(project) != erasure_count:
                raise UserError("Texts were erased while the data was read. Try again.")
            yield name, data_hash
    finally:
        delete_unreferenced_files([name])


def load_run_results(project: Project, keys: list[str], config: ExperimentConfig) -> dict[str, dict[str, Any]]:
    """Return the result fields by run key. Among finished runs with the same key, prefer one that has weights."""
    finished_runs = Run.objects.finished().filter(experiment__project=project, key__in=set(keys))
    if config.keeps_seed_weights:
        finished_runs = finished_runs.exclude(weights="")
    results_by_key = {}
    # Empty `weights` sort first, and a later row overwrites an earlier one.
    for results in finished_runs.order_by("weights", "pk").values("key", *_RESULT_FIELDS):
        key = results.pop("key")
        results_by_key[key] = results
    return results_by_key


def find_reusable_results(project: Project, keys: list[str], config: ExperimentConfig) -> dict[str, dict[str, Any]]:
    """Like `load_run_results`, but omit runs whose predictions file is missing from storage."""
    results_by_key = load_run_results(project, keys, config)
    return {key: results for key, results in results_by_key.items() if default_storage.exists(results["predictions"])}


def reuse_results(run: Run) -> bool:
    """Copy the results of a finished run with the same key to `run`. Return whether there was one."""
    results = find_reusable_results(run.experiment.project, [run.key], run.experiment.config).get(run.key)
    if results:
        Run.objects.filter(pk=run.pk).update(**results)
    return bool(results)


def has_running_duplicate(run: Run) -> bool:
    # Only the run with the higher id waits, so two duplicates cannot deadlock.
    duplicates = Run.objects.filter(experiment__project=run.experiment.project_id, key=run.key, pk__lt=run.pk)
    return duplicates.filter(job__state=Job.State.RUNNING).exists()


def store_run_results(run: Run, predictions_path: Path, model_path: Path) -> None:
    predictions = Predictions.from_bytes(predictions_path.read_bytes())
    # A run that is retrained for its weights may score slightly lower on another machine. It must remain the best.
    dev_score = run.dev_score if run.needs_weights else predictions.dev_score
    has_better_run = run.experiment.runs.finished().filter(dev_score__gt=dev_score).exists()
    paths_by_field = {"predictions": predictions_path}
    if model_path.exists() and (run.experiment.config.keeps_seed_weights or not has_better_run):
        paths_by_field["weights"] = model_path
    names_by_field = {}
    try:
        for field, path in paths_by_field.items():
            name = f"projects/{run.experiment.project_id}/{field}/{run.pk}-{run.job.claim}{path.suffix}"
            # Record the name before saving, so that a partially written file is deleted too.
            names_by_field[field] = name
            with path.open("rb") as file:
                names_by_field[field] = default_storage.save(name, File(file))
        claimed_run = Run.objects.filter(pk=run.pk, job__state=Job.State.RUNNING, job__claim=run.job.claim)
        updated_count = claimed_run.update(
            needs_weights=False,
            dev_score=dev_score,
            losses=predictions.losses,
            device=str(devices.Device(predictions.device, devices.count_cores())),
            seconds=predictions.seconds,
            **names_by_field,
        )
        if not updated_count:
            raise JobInterruptedError
    finally:
        delete_unreferenced_files([*names_by_field.values(), run.predictions.name])


def list_model_runs(experiment: Experiment) -> list[Run]:
    """Return the runs that `predict` averages, best first: the best run, or every seed of the best setting."""
    return _select_model_runs(experiment, list(experiment.runs.best_first()))


def _select_model_runs(experiment: Experiment, ranked_runs: list[Run]) -> list[Run]:
    if not (ranked_runs and experiment.config.keeps_seed_weights):
        return ranked_runs[:1]
    runs_in_plan_order = sorted(ranked_runs, key=lambda run: run.pk)
    best_setting = select_best_setting((run.setting, run.dev_score) for run in runs_in_plan_order)
    return [run for run in ranked_runs if run.setting == best_setting]


def prune_weights(experiment: Experiment) -> None:
    """Delete the weights of the runs that are not in `list_model_runs`."""
    if experiment.config.keeps_seed_weights and experiment.runs.filter(predictions="").exists():
        return  # Any setting can still have the best mean.
    # Rank in a single query. A run that finishes afterwards is handled by its own call.
    ranked_runs = list(experiment.runs.best_first())
    model_runs = _select_model_runs(experiment, ranked_runs)
    names_by_run_id = {run.pk: run.weights.name for run in ranked_runs if run.weights and run not in model_runs}
    if names_by_run_id:
        Run.objects.filter(pk__in=names_by_run_id).update(weights="")
        delete_unreferenced_files(names_by_run_id.values())


def delete_unreferenced_files(names: Iterable[str | None]) -> None:
    """On commit, delete the stored files in `names` that no experiment or run references."""
    unreferenced_names = {name for name in names if name}
    for model, fields in ((Experiment, ("snapshot", "later_snapshot")), (Run, ("predictions", "weights"))):
        for field in fields:
            referencing_rows = model.objects.filter(**{f"{field}__in": unreferenced_names})
            unreferenced_names -= set(referencing_rows.values_list(field, flat=True))

    def delete_files() -> None:
        for name in unreferenced_names:
            default_storage.delete(name)

    transaction.on_commit(delete_files)
