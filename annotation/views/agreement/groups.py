"""The Groups tab."""

from dataclasses import replace
from typing import Any, NamedTuple

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from annotation.models import Item
from annotation.models.layer import REASONS_LAYER
from annotation.reports import group_tables
from annotation.views.agreement.base import build_agreement_query, inject_selection, render_agreement_page
from annotation.workflow.projects.annotator_groups import get_dimension_name
from annotation.workflow.statistics import JudgmentSelection, group_splits, group_text
from annotation.workflow.statistics.group_splits import DividedItem
from annotation.workflow.statistics.groups import GroupAnalysis
from annotation.workflow.statistics.selection import get_default_rounds

ITEMS_PAGE_SIZE = 10
MAX_LISTED_LABELS = 3


class DividedItemRow(NamedTuple):
    item: Item
    split: DividedItem


@inject_selection
def show_groups(request: HttpRequest, selection: JudgmentSelection) -> HttpResponse:
    analysis = GroupAnalysis(selection)
    dimension = analysis.resolve_dimension(request.GET.get("by", ""))
    if not dimension:
        return render_agreement_page(request, selection, "groups", {})
    reasons_table = group_tables.build_group_reasons_table(analysis, dimension)
    tests_table = group_tables.build_group_tests_table(analysis, dimension)
    test_rows = [
        row._replace(link=f"?{build_agreement_query(request, selection, by=by)}")
        for row, by in zip(tests_table.rows, analysis.tests, strict=True)
    ]
    context = {
        "by": dimension,
        "dimension_name": get_dimension_name(dimension),
        "dimensions": {by: get_dimension_name(by) for by in analysis.groupings},
        "groups_query": build_agreement_query(request, selection, by=dimension, level=selection.level),
        "verdict": group_text.describe_test(analysis.tests[dimension]),
        "has_figure": bool(analysis.groupings[dimension].large_group_names),
        "groups_table": group_tables.build_groups_table(analysis, dimension, MAX_LISTED_LABELS),
        "agreement_table": group_tables.build_group_agreement_table(analysis, dimension),
        "reasons_table": reasons_table,
        "has_reasons": bool(reasons_table.rows or group_splits.count_primed_items(analysis, dimension)),
        "tests_table": replace(tests_table, rows=test_rows),
    }
    return render_agreement_page(
        request, selection, "groups", context | _build_items_context(request, analysis, dimension)
    )


def _build_items_context(request: HttpRequest, analysis: GroupAnalysis, dimension: str) -> dict[str, Any]:
    item_count = len(analysis.get_splits(dimension).rank_items())
    page = Paginator(range(item_count), ITEMS_PAGE_SIZE).get_page(request.GET.get("page"))
    splits = group_splits.list_divided_items(
        analysis, dimension, slice(max(page.start_index() - 1, 0), page.end_index())
    )
    items_by_id = Item.objects.in_bulk([split.item_id for split in splits])
    layer = analysis.selection.layer
    # A draw ranks items by the default rounds of a layer that explains no other.
    has_default_rounds = not request.GET.get("round") or analysis.selection.rounds == get_default_rounds(layer)
    pilot_url = ""
    if has_default_rounds and not layer.explains_id:
        is_explained = layer.project.layers.filter(name=REASONS_LAYER, explains=layer).exists()
        query = {"layer": REASONS_LAYER if is_explained else layer.name, "kind": "pilot", "draw": f"groups:{dimension}"}
        pilot_url = reverse("new-round", args=[layer.project.slug], query=query)
    return {
        "page": page,
        "item_rows": [DividedItemRow(items_by_id[split.item_id], split) for split in splits],
        "pilot_url": pilot_url,
    }
