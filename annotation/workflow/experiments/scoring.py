"""Scores an experiment's stored predictions, by the reasons in its snapshot or by the current ones."""

import json
from dataclasses import replace
from typing import TypedDict

import orjson

from annotation.models import Experiment
from annotation.workflow.experiments import runs
from annotation.workflow.experiments.snapshots import build_snapshot
from annotation.workflow.file_storage import read_stored_file
from annotation.workflow.projects.annotator_groups import load_groups_by_annotator_name
from modeling.evaluation.context import Evaluation
from modeling.evaluation.findings.groups import count_group_members
from modeling.evaluation.schema import Report
from modeling.predictions import Predictions
from modeling.recipes import REASONS_RECIPE_NAME, build_evaluation, get_recipe
from modeling.report import build_report
from modeling.snapshot import Snapshot, compute_data_hash
from taxonomy.errors import UserError

# Format 1, which has no "format" key, has this note if it excluded tied items.
_FORMAT_1_TIES_NOTE = "Left out for having no final label"
_TIES_OMITTED_MESSAGE = (
    "An earlier version made this report, and left the items with no final label out of the soft scores and the "
    "temperature. Those are the most disputed items, so settings may rank differently. Start a new experiment."
)


class ExperimentDataChanges(TypedDict):
    # The training or prediction data has changed: texts, votes, splits, or reasons if the recipe trains on them.
    votes: bool
    # The final reasons, the label names or the annotator groups differ from those that the report uses.
    reasons: bool


def load_report(experiment: Experiment) -> Report | None:
    if not experiment.report:
        return None
    report: Report = orjson.loads(experiment.report)
    if "format" not in report and any(note.startswith(_FORMAT_1_TIES_NOTE) for note in report["notes"]):
        report["conclusions"].append(_TIES_OMITTED_MESSAGE)
    return report


def score_experiment_if_complete(experiment: Experiment) -> None:
    """Store the report once all runs have predictions. Concurrent calls are safe, as they write the same report."""
    if not experiment.snapshot or experiment.runs.filter(predictions="").exists():
        return
    snapshot, later_snapshot = _load_snapshots(experiment)
    report = experiment.config.build_report_header(experiment.data_hash) | {
        "excluded_annotators": experiment.excluded_annotators
    }
    predictions = load_predictions(experiment)
    groups = load_groups_by_annotator_name(experiment.project)
    report |= build_report(snapshot, experiment.recipe, predictions, later_snapshot, experiment.config, groups)
    experiment.report = json.dumps(report)
    Experiment.objects.filter(pk=experiment.pk).update(report=experiment.report)


def rescore_experiment(experiment: Experiment) -> None:
    """Score the stored predictions by the current final reasons. Nothing is trained."""
    check_snapshot_exists(experiment)
    if not experiment.report:
        raise UserError("The experiment has not finished, so it has no scores yet.")
    previous_snapshot_name = experiment.later_snapshot.name
    erasure_count = runs.count_erasures(experiment.project)
    current_snapshot = build_snapshot(experiment.project, experiment.config)
    with runs.open_snapshot_transaction(experiment.project, current_snapshot, erasure_count) as (snapshot_name, _):
        experiment.later_snapshot = snapshot_name
        experiment.save(update_fields=["later_snapshot"])
    score_experiment_if_complete(experiment)
    runs.delete_unreferenced_files([previous_snapshot_name])


def detect_data_changes(experiment: Experiment) -> ExperimentDataChanges:
    recipe = get_recipe(experiment.recipe)
    try:
        check_snapshot_exists(experiment)
        current_snapshot = build_snapshot(experiment.project, experiment.config)
        if not experiment.later_snapshot and compute_data_hash(current_snapshot.to_bytes()) == experiment.data_hash:
            return ExperimentDataChanges(votes=False, reasons=_has_new_groups(experiment, current_snapshot))
        snapshot, later_snapshot = _load_snapshots(experiment)
        # The generated split depends on the format version, so compare both under the same version.
        current_snapshot = replace(current_snapshot, format_version=snapshot.format_version)
        include_auxiliary = "auxiliary" in recipe.option_names
        original_data = _extract_training_data(recipe.transform_snapshot(snapshot), include_auxiliary)
        current_data = _extract_training_data(recipe.transform_snapshot(current_snapshot), include_auxiliary)
    except UserError:
        return ExperimentDataChanges(votes=True, reasons=False)
    with_current_reasons = snapshot.replace_reasons(current_snapshot)
    with_scored_reasons = snapshot.replace_reasons(later_snapshot or snapshot)
    has_new_reasons = with_current_reasons.examples != with_scored_reasons.examples
    has_new_names = _extract_label_names(with_current_reasons) != _extract_label_names(with_scored_reasons)
    can_rescore = experiment.recipe != REASONS_RECIPE_NAME
    needs_rescoring = (can_rescore and (has_new_reasons or has_new_names)) or _has_new_groups(experiment, snapshot)
    return ExperimentDataChanges(votes=original_data != current_data, reasons=needs_rescoring)


def load_evaluation(experiment: Experiment, setting: str | None = None) -> Evaluation:
    """If `setting` is given and the recipe's settings are independent, load only that setting's predictions."""
    snapshot, later_snapshot = _load_snapshots(experiment)
    if not get_recipe(experiment.recipe).allows_setting_subset:
        setting = None
    predictions = load_predictions(experiment, setting)
    return build_evaluation(snapshot, experiment.recipe, predictions, later_snapshot, experiment.config)


def load_predictions(experiment: Experiment, setting: str | None = None) -> dict[str, list[Predictions]]:
    """Return the finished runs' predictions by setting name."""
    finished_runs = experiment.runs.finished()
    if setting:
        finished_runs = finished_runs.filter(setting=setting)
    predictions: dict[str, list[Predictions]] = {}
    for run in finished_runs.only("setting", "predictions", "experiment"):
        predictions.setdefault(run.setting, []).append(Predictions.from_bytes(read_stored_file(run.predictions)))
    return predictions


def check_snapshot_exists(experiment: Experiment) -> None:
    if not experiment.snapshot:
        raise UserError("This experiment’s snapshot was deleted when texts were erased. Only its scores remain.")


def _has_new_groups(experiment: Experiment, snapshot: Snapshot) -> bool:
    """Compare the groups' names and sizes. A report does not store their members."""
    report = load_report(experiment)
    if report is None or experiment.recipe == REASONS_RECIPE_NAME:
        return False
    current_sizes = count_group_members(snapshot, load_groups_by_annotator_name(experiment.project))
    return current_sizes != report.get("group_sizes", {})


def _load_snapshots(experiment: Experiment) -> tuple[Snapshot, Snapshot | None]:
    """Return the training snapshot, and the snapshot of the latest rescoring if there was one."""
    check_snapshot_exists(experiment)
    later_snapshot = None
    if experiment.later_snapshot:
        later_snapshot = Snapshot.from_bytes(read_stored_file(experiment.later_snapshot))
    return Snapshot.from_bytes(read_stored_file(experiment.snapshot)), later_snapshot


def _extract_training_data(snapshot: Snapshot, include_auxiliary: bool) -> list[object]:
    """Return the values that determine training, for an equality comparison."""
    examples = [replace(example, reasons=()) for example in snapshot.examples]
    values: list[object] = [snapshot.labels, examples, snapshot.unvoted]
    if include_auxiliary:
        values.append([(example.fields, example.spans) for example in snapshot.examples])
    return values


def _extract_label_names(snapshot: Snapshot) -> list[object]:
    """Return the label metadata that a report displays, for an equality comparison."""
    labels = list(snapshot.task.labels)
    if snapshot.reasons:
        labels += snapshot.reasons.labels
    return [
        [(label.key, label.name, label.category) for label in labels],
        snapshot.category_names,
        bool(snapshot.reasons_by_model),
    ]
