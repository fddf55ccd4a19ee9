"""An experiment's downloadable files."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from io import BytesIO
from tempfile import TemporaryFile
from typing import IO

from annotation.models import Experiment, Member, Project, Run
from annotation.workflow import audit
from annotation.workflow.experiments import runs, scoring
from annotation.workflow.experiments.snapshots import write_votes_snapshot
from annotation.workflow.exporting.scope import check_visibility
from annotation.workflow.file_storage import open_stored_file
from modeling.evaluation.context import Evaluation
from modeling.plan import format_seed_model_name
from modeling.results.files import get_item_file_builders, get_report_file_builders

FileOpener = Callable[[], IO[bytes]]


def build_download_openers(
    experiment: Experiment, viewer: Member | None, theme: str = "light"
) -> dict[str, FileOpener]:
    """Return an opener for each file name. A file is built or read only when its opener is called."""
    openers: dict[str, FileOpener] = {}
    report = scoring.load_report(experiment)
    if report:
        for name, build_report_file in get_report_file_builders(report, theme).items():
            openers[name] = partial(_open_report_file, build_report_file)
        if experiment.snapshot:
            for name, build_item_file in get_item_file_builders(report).items():
                openers[name] = partial(_open_item_file, experiment, viewer, build_item_file)
        for name, run in get_model_runs_by_file_name(experiment).items():
            openers[name] = partial(_open_model, run)
    if experiment.snapshot:
        openers["snapshot.json"] = partial(_open_snapshot, experiment, viewer)
    return openers


def get_model_runs_by_file_name(experiment: Experiment) -> dict[str, Run]:
    model_runs = runs.list_model_runs(experiment)
    if not model_runs or not all(run.weights for run in model_runs):
        return {}
    runs_by_name = {"model.zip": model_runs[0]}
    if len(model_runs) > 1:
        for run in sorted(model_runs, key=lambda run: run.seed):
            runs_by_name[format_seed_model_name(run.seed)] = run
    return runs_by_name


def export_current_snapshot(project: Project, viewer: Member | None) -> IO[bytes]:
    _authorize_and_record_export(project, viewer, "a snapshot")
    with ExitStack() as cleanup:
        file = cleanup.enter_context(TemporaryFile())
        write_votes_snapshot(project, file)
        file.seek(0)
        cleanup.pop_all()
    return file


def _open_report_file(build_file: Callable[[], bytes]) -> IO[bytes]:
    return BytesIO(build_file())


def _open_item_file(
    experiment: Experiment, viewer: Member | None, build_file: Callable[[Evaluation], bytes]
) -> IO[bytes]:
    _authorize_and_record_export(experiment.project, viewer, f"the predictions of experiment {experiment.pk}")
    return BytesIO(build_file(scoring.load_evaluation(experiment)))


def _open_model(run: Run) -> IO[bytes]:
    detail = f"Exported the model of experiment {run.experiment_id}"
    audit.record_action(run.experiment.project_id, audit.Action.EXPORT, detail)
    return open_stored_file(run.weights)


def _open_snapshot(experiment: Experiment, viewer: Member | None) -> IO[bytes]:
    _authorize_and_record_export(experiment.project, viewer, f"the snapshot of experiment {experiment.pk}")
    return open_stored_file(experiment.snapshot)


def _authorize_and_record_export(project: Project, viewer: Member | None, description: str) -> None:
    for layer in project.layers.all():
        check_visibility(layer, viewer)
    audit.record_action(project.pk, audit.Action.EXPORT, f"Exported {description}")
