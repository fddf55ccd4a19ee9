"""The template context of a finished experiment's tables, figures and downloads."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from django.urls import reverse

from annotation.models import Experiment
from annotation.views.experiments import descriptions
from annotation.views.experiments.prediction_form import PredictionForm
from annotation.workflow.experiments.downloads import get_model_runs_by_file_name
from annotation.workflow.experiments.runs import list_model_runs
from modeling.config import TFIDF
from modeling.evaluation.schema import Report
from modeling.recipes import RECIPES
from modeling.results.drawing import FigureDefinition
from modeling.results.figures import FIGURES
from modeling.results.files import get_item_file_builders, list_visible_results
from modeling.results.table import Table
from modeling.results.tables import TABLES

# These tables are collapsed under a <summary>.
_TABLE_SUMMARIES = {
    "disputes": "The figure’s scores, as a table",
    "groups": "The scores against each group’s own votes",
    "averaged": "The scores with each setting’s seeds averaged",
}
_ITEM_FILE_TITLES = {
    "predictions.csv": "Predictions as CSV",
    "averaged-predictions.csv": "With seeds averaged",
    "items.csv": "Listed items as CSV",
}


class SvgLinkArea(NamedTuple):
    """A clickable rectangle over a figure. The coordinates are formatted percentages."""

    title: str
    query: str
    x: str
    y: str
    width: str
    height: str


@dataclass(frozen=True)
class ResultSection:
    """Has either `table` or `figure`."""

    name: str
    table: Table | None = None
    summary: str = ""
    figure: FigureDefinition[Report] | None = None
    link_areas: list[SvgLinkArea] = field(default_factory=list)


class ResultFile(NamedTuple):
    file_name: str
    title: str


def build_report_context(experiment: Experiment, report: Report) -> dict[str, Any]:
    model_runs = list_model_runs(experiment)
    model_files = get_model_runs_by_file_name(experiment)
    has_weights = bool(model_files)
    has_snapshot = bool(experiment.snapshot)
    is_baseline = experiment.encoder == TFIDF
    settings = report["settings"]
    has_reason_scores = bool(settings and settings[0]["subtypes"])
    has_single_test_score = len(settings) == 1 and not report["is_cross_validated"]
    return {
        "report": report,
        "files_url": reverse("experiment", args=[experiment.project.slug, experiment.pk]) + "files/",
        "lacks_reasons": "subtypes" in RECIPES[experiment.recipe].result_names and not has_reason_scores,
        "single_setting": settings[0] if has_single_test_score else None,
        "sections": [_build_section(name, report, has_snapshot) for name in list_visible_results(report)],
        "downloads": _list_downloads(report, has_weights, has_snapshot),
        "best_run": model_runs[0] if model_runs else None,
        "seed_files": [
            ResultFile(name, f"seed {run.seed}") for name, run in model_files.items() if name != "model.zip"
        ],
        "can_retrain": has_snapshot and not has_weights and not is_baseline,
        # The baseline has no stored weights: each prediction job retrains it from the snapshot.
        "can_predict": has_weights or (has_snapshot and is_baseline),
        "prediction_form": PredictionForm(),
        "prediction_count": experiment.predictions.count(),
        "versions_text": descriptions.describe_versions(report),
        "leaked_items_text": descriptions.describe_leaked_items(report),
    }


def _build_section(name: str, report: Report, has_snapshot: bool) -> ResultSection:
    if name in TABLES:
        return ResultSection(name, table=TABLES[name](report), summary=_TABLE_SUMMARIES.get(name, ""))
    figure = FIGURES[name]
    link_areas = []
    # The linked item lists are read from the snapshot, which an erasure deletes.
    if has_snapshot:
        for area in figure.build_link_areas(report):
            coordinates = [f"{value:f}" for value in area.box]
            link_areas.append(SvgLinkArea(area.title, area.query, *coordinates))
    return ResultSection(name, figure=figure, link_areas=link_areas)


def _list_downloads(report: Report, has_weights: bool, has_snapshot: bool) -> list[ResultFile]:
    files = []
    if has_weights:
        files.append(ResultFile("model.zip", "Best model"))
    if has_snapshot:
        item_files = get_item_file_builders(report)
        files += [ResultFile(name, title) for name, title in _ITEM_FILE_TITLES.items() if name in item_files]
        files.append(ResultFile("snapshot.json", "Snapshot"))
    files.append(ResultFile("report.json", "Report as JSON"))
    return files
