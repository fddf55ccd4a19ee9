"""The item lists and downloads that an experiment's page links to."""

from collections.abc import Iterable
from typing import NamedTuple

from django.core.paginator import Paginator
from django.http import FileResponse, Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from annotation.models import Item, Member, Outcome, Role
from annotation.models.layer import REASONS_LAYER
from annotation.views.access import get_layer_or_404, require_project_role
from annotation.views.experiments.pages import get_experiment_or_404
from annotation.views.forms import flash_errors
from annotation.workflow.experiments import downloads, model_suggestions
from annotation.workflow.experiments.mistakes import Misclassification, find_misclassifications
from modeling import recipes
from modeling.evaluation.findings.listing import ItemListingRow
from modeling.evaluation.slices import REASON_COUNT_TITLES
from modeling.recipes import RECIPES
from modeling.results.drawing import THEMES
from taxonomy.errors import UserError

_PAGE_SIZE = 50


class MistakeRow(NamedTuple):
    key: str
    # None if the item has been deleted from the project since the snapshot.
    item: Item | None
    mistake: Misclassification


class ListingRow(NamedTuple):
    key: str
    item: Item | None
    prediction: ItemListingRow


@require_project_role(Role.LEAD)
def show_mistakes(request: HttpRequest, member: Member, pk: int) -> HttpResponse:
    experiment = get_experiment_or_404(member, pk)
    query = request.GET.dict()
    with flash_errors(request):
        result = find_misclassifications(
            experiment=experiment, setting=query.get("setting", ""), slice_filters=query, viewer=member
        )
        page = Paginator(result.misclassifications, _PAGE_SIZE).get_page(query.get("page"))
        items_by_key = _load_items_by_key(member, (mistake.item.key for mistake in page))
        context = {
            "experiment": experiment,
            "recipe": RECIPES[experiment.recipe],
            "query": query,
            "reason_count_title": REASON_COUNT_TITLES.get(query.get("reason_counts", "")),
            "snapshot": result.snapshot,
            "item_count": result.item_count,
            "hidden_count": result.hidden_count,
            "page": page,
            "rows": [MistakeRow(mistake.item.key, items_by_key.get(mistake.item.key), mistake) for mistake in page],
        }
        return render(request, "experiments/mistakes.html", context)
    return redirect("experiment", member.project.slug, pk)


@require_project_role(Role.LEAD)
def show_item_listing(request: HttpRequest, member: Member, pk: int) -> HttpResponse:
    experiment = get_experiment_or_404(member, pk)
    query = request.GET.dict()
    with flash_errors(request):
        listing, hidden_count = model_suggestions.build_visible_listing(
            experiment=experiment, query=query, viewer=member
        )
        page = Paginator(list(listing.rows), _PAGE_SIZE).get_page(query.get("page"))
        items_by_key = _load_items_by_key(member, page)
        is_reasons_recipe = experiment.recipe == recipes.REASONS_RECIPE_NAME
        task_layer_name = REASONS_LAYER if is_reasons_recipe else experiment.config.layer
        rows = [ListingRow(key, items_by_key.get(key), listing.rows[key]) for key in page]
        context = {
            "experiment": experiment,
            "recipe": RECIPES[experiment.recipe],
            "query": query,
            "reasons": get_layer_or_404(member, REASONS_LAYER).guideline,
            "task": get_layer_or_404(member, task_layer_name).guideline,
            "listing": listing,
            "hidden_count": hidden_count,
            "can_start_round": bool(is_reasons_recipe and query.get("labels") and rows),
            "page": page,
            "rows": rows,
        }
        return render(request, "experiments/listing.html", context)
    return redirect("experiment", member.project.slug, pk)


@require_POST
@require_project_role(Role.LEAD)
def handle_queue_slips(request: HttpRequest, member: Member, pk: int) -> HttpResponse:
    experiment = get_experiment_or_404(member, pk)
    slug = member.project.slug
    with flash_errors(request):
        if not model_suggestions.queue_slips(experiment):
            raise UserError("Each of these items has been decided or has changed since, so none is left to check.")
        return redirect(reverse("queue", args=[slug, experiment.config.layer], query={"show": Outcome.Queue.SLIP}))
    return redirect("experiment", slug, pk)


@require_project_role(Role.LEAD)
def download_result_file(request: HttpRequest, member: Member, pk: int, name: str) -> HttpResponseBase:
    experiment = get_experiment_or_404(member, pk)
    theme = request.GET.get("theme", "light")
    if theme not in THEMES:
        raise Http404
    openers = downloads.build_download_openers(experiment, member, theme)
    if name not in openers:
        raise Http404
    with flash_errors(request):
        file_name = f"{member.project.slug}-{experiment.recipe}-{name}"
        return FileResponse(openers[name](), as_attachment=True, filename=file_name)
    return redirect("experiment", member.project.slug, pk)


@require_project_role(Role.LEAD)
def download_snapshot(request: HttpRequest, member: Member) -> HttpResponseBase:
    with flash_errors(request):
        file = downloads.export_current_snapshot(member.project, member)
        return FileResponse(file, as_attachment=True, filename="snapshot.json")
    return redirect("new-experiment", member.project.slug)


def _load_items_by_key(member: Member, keys: Iterable[str]) -> dict[str, Item]:
    return {item.key: item for item in member.project.items.filter(key__in=list(keys))}
