"""The page that starts an experiment, and its estimate fragment."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from annotation.models import Job, Member, Outcome, Project, Role, Worker
from annotation.models.layer import VOTES_LAYER
from annotation.views.access import require_project_role
from annotation.views.experiments import descriptions
from annotation.views.experiments.forms import PRESET_CHOICES, ExperimentForm, SettingRow
from annotation.views.forms import add_errors_to_form, get_post_data
from annotation.workflow.experiments.estimates import estimate_experiment
from annotation.workflow.experiments.lifecycle import start_experiment
from modeling.config import TFIDF, can_fine_tune
from modeling.presets import DEFAULT_PRESET
from modeling.recipes import REASONS_RECIPE_NAME, RECIPE_GROUPS, RECIPES
from modeling.recipes.multi_view import DEFAULT_TASK_WEIGHT


def find_missing_training_data(project: Project) -> str:
    """Return "texts" or "labels" if the project has none to train on, and otherwise an empty string."""
    voted_outcomes = Outcome.objects.filter(layer__in=list(project.layers.all())).exclude(votes={})
    if voted_outcomes.exclude(item__texts=[]).exists():
        return ""
    return "labels" if project.items.exclude(texts=[]).exists() else "texts"


@require_project_role(Role.LEAD)
def show_new_experiment_form(request: HttpRequest, member: Member) -> HttpResponse:
    project = member.project
    if request.method == "GET":
        missing_data = find_missing_training_data(project)
        if missing_data:
            return render(request, "experiments/index.html", {"missing_data": missing_data})
    has_torch = _can_workers_fine_tune()
    initial = {"preset": DEFAULT_PRESET if has_torch else TFIDF}
    if not project.layers.filter(name=VOTES_LAYER).exists():
        initial["recipe"] = REASONS_RECIPE_NAME
    form = ExperimentForm(get_post_data(request), project, initial=initial)
    if form.is_valid():
        with add_errors_to_form(form):
            experiment = start_experiment(
                project=project, config=form.build_config(), skipped_settings=form.skipped_settings
            )
            return redirect("experiment", project.slug, experiment.pk)
    context = {
        "form": form,
        "recipe_groups": RECIPE_GROUPS,
        "presets": PRESET_CHOICES,
        "default_task_weight": DEFAULT_TASK_WEIGHT,
        "has_worker": Worker.objects.alive().exists(),
        "can_fine_tune": has_torch,
    }
    return render(request, "experiments/new.html", context)


@require_project_role(Role.LEAD)
def show_experiment_estimate(request: HttpRequest, member: Member) -> HttpResponse:
    form = ExperimentForm(request.GET, member.project)
    skipped_settings = form.skipped_settings
    estimate = None
    if form.is_valid():
        with add_errors_to_form(form):
            estimate = estimate_experiment(
                project=member.project, config=form.build_config(), skipped_settings=skipped_settings
            )
    if estimate is None:
        return render(request, "experiments/estimate.html", {"form": form})
    recipe = RECIPES[estimate.config.recipe]
    settings = [
        SettingRow(name, is_checked=name not in skipped_settings, train_item_count=count)
        for name, count in estimate.train_item_counts.items()
    ]
    context = {
        "form": form,
        "estimate": estimate,
        "recipe": recipe,
        "settings": settings,
        "is_selectable": recipe.allows_setting_subset and len(settings) > 1,
        "run_count_text": descriptions.describe_run_count(estimate),
        "devices_text": descriptions.describe_devices(estimate),
        "config_html": descriptions.describe_config(estimate.config),
        "held_out_text": descriptions.describe_held_out_items(estimate),
    }
    return render(request, "experiments/estimate.html", context)


def _can_workers_fine_tune() -> bool:
    """If no training worker is running, assume that one would have this process's packages."""
    workers = Worker.objects.list_for_queue(Job.Queue.TRAIN)
    if not workers:
        return can_fine_tune()
    return any(worker.can_fine_tune for worker in workers)
