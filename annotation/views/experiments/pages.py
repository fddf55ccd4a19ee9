"""The experiment list, the experiment page and its actions."""

from collections.abc import Callable
from typing import Any, NamedTuple

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRefresh

from annotation.models import Experiment, Job, Member, Role
from annotation.models.layer import REASONS_LAYER
from annotation.views.access import get_layer_or_404, require_project_role
from annotation.views.experiments import descriptions
from annotation.views.experiments.creation import find_missing_training_data
from annotation.views.experiments.curves import build_loss_plot
from annotation.views.experiments.report_context import build_report_context
from annotation.views.forms import flash_errors
from annotation.workflow.experiments import lifecycle, scoring
from annotation.workflow.experiments.status import (
    NO_WORKER_MESSAGE,
    ExperimentStatus,
    get_experiment_status,
    refresh_progress,
)
from modeling.recipes import RECIPES

ACTIONS: dict[str, Callable[[Experiment], None]] = {
    "cancel": lifecycle.cancel_experiment,
    "retry": lifecycle.retry_experiment,
    "rescore": scoring.rescore_experiment,
    "retrain": lifecycle.retrain_best_run,
    "delete": lifecycle.delete_experiment,
}


class ExperimentRow(NamedTuple):
    experiment: Experiment
    recipe_title: str
    status: ExperimentStatus
    score_range: str


@require_project_role(Role.LEAD)
def show_experiment_list(request: HttpRequest, member: Member) -> HttpResponse:
    page = Paginator(member.project.experiments.prefetch_related("runs__job"), 20).get_page(request.GET.get("page"))
    rows = [
        ExperimentRow(
            experiment=experiment,
            recipe_title=RECIPES[experiment.recipe].title,
            status=get_experiment_status(experiment),
            score_range=descriptions.describe_score_range(scoring.load_report(experiment)),
        )
        for experiment in page
    ]
    context = {"rows": rows, "page": page, "missing_data": find_missing_training_data(member.project)}
    return render(request, "experiments/index.html", context)


@require_project_role(Role.LEAD)
def show_experiment(request: HttpRequest, member: Member, pk: int) -> HttpResponse:
    experiment = refresh_progress(get_experiment_or_404(member, pk))
    status = get_experiment_status(experiment)
    context: dict[str, Any] = {
        "experiment": experiment,
        "status": status,
        "has_worker": status["message"] != NO_WORKER_MESSAGE,
        "progress_text": descriptions.describe_progress(status),
        "running_runs": [run for run in experiment.runs.all() if run.job.state == Job.State.RUNNING],
        "loss_plot": build_loss_plot(experiment),
    }
    # The progress fragment polls this view, and reloads the page when the experiment has ended.
    if request.htmx:  # type: ignore[attr-defined]
        if status["is_active"]:
            return render(request, "experiments/progress.html", context)
        return HttpResponseClientRefresh()
    context |= {
        "recipe": RECIPES[experiment.recipe],
        "reasons": get_layer_or_404(member, REASONS_LAYER).guideline,
        "config_html": descriptions.describe_config(experiment.config),
        "hyperparameters_text": descriptions.describe_hyperparameters(experiment.config),
    }
    report = scoring.load_report(experiment)
    if report:
        context |= build_report_context(experiment, report)
    return render(request, "experiments/detail.html", context)


@require_project_role(Role.LEAD)
def show_data_changes(request: HttpRequest, member: Member, pk: int) -> HttpResponse:
    """The page loads this fragment separately, because it reads the whole corpus."""
    experiment = get_experiment_or_404(member, pk)
    context = {"experiment": experiment, "changes": scoring.detect_data_changes(experiment)}
    return render(request, "experiments/changes.html", context)


@require_POST
@require_project_role(Role.LEAD)
def handle_experiment_action(request: HttpRequest, member: Member, pk: int) -> HttpResponse:
    experiment = get_experiment_or_404(member, pk)
    action = request.POST.get("action", "")
    if action not in ACTIONS:
        return HttpResponseBadRequest()
    with flash_errors(request):
        ACTIONS[action](experiment)
    if action == "delete":
        return redirect("experiments", member.project.slug)
    return redirect("experiment", member.project.slug, pk)


def get_experiment_or_404(member: Member, pk: int) -> Experiment:
    return get_object_or_404(member.project.experiments, pk=pk)
