from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import Any
from urllib.parse import urlencode

from django.core.paginator import Page, Paginator
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.urls import reverse

from annotation.agreement.descriptions import HEADLINE_NAMES
from annotation.agreement.summary import get_headline_key
from annotation.models import Layer, Member, Role
from annotation.views.access import ViewFunction, get_layer_or_404, require_project_role
from annotation.views.navigation import NavigationLink
from annotation.workflow import statistics
from annotation.workflow.projects.annotator_groups import load_described_annotator_ids
from annotation.workflow.projects.project_setup import get_main_layer
from annotation.workflow.statistics.model_selection import get_model_annotators
from annotation.workflow.statistics.selection import format_caveats, list_countable_rounds
from modeling.results.table import Table
from taxonomy.errors import UserError

PAGE_SIZE = 20
TAB_TITLES = {
    "agreement": "Summary",
    "fixes": "What to fix",
    "groups": "Groups",
    "annotators": "Annotators",
    "distribution": "Labels",
    "trend": "Rounds",
    "models": "Models",
}
# The tab that is marked as current on a page without a tab of its own.
PARENT_TABS = {"breakdown": "agreement", "model_cell": "models"}
# These tabs use all of a layer's rounds.
LAYER_WIDE_TABS = ("distribution", "trend")
# The query parameters that stay when the user chooses another round.
VIEW_PARAMETERS = ("by", "level", "epsilon")


def inject_selection(view: Callable[..., HttpResponseBase]) -> ViewFunction:
    """Replace the view's `member` argument with the selection for the query's `layer`, `round` and `level`."""

    @require_project_role(Role.LEAD)
    @wraps(view)
    def call_with_selection(request: HttpRequest, member: Member, **kwargs: Any) -> HttpResponseBase:
        layer_name = request.GET.get("layer")
        layer = get_layer_or_404(member, layer_name) if layer_name else _get_default_layer(member)
        round_name = request.GET.get("round", "")
        level = request.GET.get("level") or "subtype"
        try:
            selection = statistics.select_judgments(layer=layer, round_name=round_name, level=level, viewer=member)
            return view(request, selection, **kwargs)
        except UserError as error:
            raise Http404(str(error)) from None

    return call_with_selection


def render_agreement_page(
    request: HttpRequest, selection: statistics.JudgmentSelection, template: str, context: dict[str, Any]
) -> HttpResponse:
    layer = selection.layer
    count_matrix = selection.count_matrix
    scope = selection.layer_scope if template in LAYER_WIDE_TABS else selection.scope
    query = build_agreement_query(request, selection)
    base_context = {
        "selection": selection,
        "layer": layer,
        "scale": selection.guideline.scale,
        "headline_name": HEADLINE_NAMES[get_headline_key(selection.guideline.scale)],
        "guideline": layer.counted_guideline,
        "layers": layer.project.layers.all(),
        "rounds": list_countable_rounds(layer),
        "scope": scope,
        "selected_round_name": scope["rounds"][0] if len(scope["rounds"]) == 1 else None,
        "is_layer_wide": template in LAYER_WIDE_TABS,
        "caveats": format_caveats(scope),
        "counts": {
            "items": int(count_matrix.item_counts.sum()),
            "judgments": selection.judgment_count,
            "compared": int(count_matrix.with_overlap.item_counts.sum()),
        },
        "query": query,
        "view_parameters": [(name, request.GET[name]) for name in VIEW_PARAMETERS if name in request.GET],
        "tabs": _build_tabs(selection, query, PARENT_TABS.get(template, template)),
    }
    return render(request, f"agreement/{template}.html", base_context | context)


def build_agreement_query(request: HttpRequest, selection: statistics.JudgmentSelection, **parameters: str) -> str:
    """Return the query string that keeps the request's layer and round, with `parameters` added."""
    selection_parameters = {"layer": selection.layer.name}
    if round_name := request.GET.get("round"):
        selection_parameters["round"] = round_name
    return urlencode(selection_parameters | parameters)


def paginate_table(request: HttpRequest, table: Table) -> tuple[Table, Page[Any]]:
    page = Paginator(table.rows, PAGE_SIZE).get_page(request.GET.get("page"))
    return replace(table, rows=list(page)), page


def _build_tabs(selection: statistics.JudgmentSelection, query: str, current_route: str) -> list[NavigationLink]:
    layer = selection.layer
    queries = dict.fromkeys(TAB_TITLES, query)
    if not get_model_annotators(layer).exists():
        del queries["models"]
    described_ids = load_described_annotator_ids(layer.project)
    if not described_ids and current_route != "groups":
        del queries["groups"]
    elif layer.explains and described_ids.isdisjoint(selection.annotator_ids):
        # Usually the voters have attributes, and the linguists who give reasons have none.
        queries["groups"] = urlencode({"layer": layer.explains.name})
    return [
        NavigationLink(title, f"{reverse(route, args=[layer.project.slug])}?{queries[route]}", route == current_route)
        for route, title in TAB_TITLES.items()
        if route in queries
    ]


def _get_default_layer(member: Member) -> Layer:
    """Return the main layer or, if that has no rounds, the first layer that has one."""
    layers = [get_main_layer(member.project), *member.project.layers.all()]
    return next((layer for layer in layers if layer.rounds.exists()), layers[0])
