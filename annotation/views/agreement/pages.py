from collections.abc import Mapping
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

from django import forms
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from annotation.agreement import descriptions
from annotation.agreement.breakdowns import get_subset_coefficient
from annotation.agreement.confusions import get_headline_gain
from annotation.agreement.intervals import Estimate
from annotation.models import Item
from annotation.reports import tables
from annotation.views.agreement.base import (
    PAGE_SIZE,
    build_agreement_query,
    inject_selection,
    paginate_table,
    render_agreement_page,
)
from annotation.views.agreement.matrix import ConfusionRow, build_confusion_rows, build_pair_query
from annotation.views.agreement.retest import build_retest_context
from annotation.views.forms import get_post_data
from annotation.workflow.projects.annotators import list_exclusions
from annotation.workflow.statistics import JudgmentSelection, advice, breakdown, distribution, methods_text, trends
from taxonomy.errors import UserError
from taxonomy.guideline import unpack_answer

PAIRS_PAGE_SIZE = 15
MAX_CONFUSED_PAIRS = 8
EXAMPLES_PER_PAIR = 2
MAX_WARNINGS = 10
MAX_EXCERPT_LENGTH = 160
PAIRS_DESCRIPTION = (
    "Two people’s agreement beyond chance, on the items that both labelled. Those who share most come first."
)
COMPETENCE_DESCRIPTION = (
    "From 0 to 1: how often each goes with the majority, is right by Dawid–Skene, and answers from knowledge by MACE. "
    "All three assume one true label, so a consistent minority scores low. Open an annotator to group or exclude them."
)
SCALE_COMPETENCE_NOTE = " These scores treat ratings as unordered, so a near miss counts as wrong."
BIMODAL_DESCRIPTION = "Their ratings form two groups at least a third of the scale apart, so a mean describes nobody."


class TargetKappaForm(forms.Form):
    target = forms.FloatField(min_value=0.05, max_value=0.99, widget=forms.NumberInput({"step": 0.01}))


class LevelMatrix(NamedTuple):
    level: str
    query: str
    rows: list[ConfusionRow]


class HeatmapRow(NamedTuple):
    annotator_name: str
    kappas: list[float | None]


class ConfusedPair(NamedTuple):
    confusion: Mapping[str, Any]
    gain: Estimate
    query: str
    examples: list[Item]
    editable_keys: list[str]


class WarningRow(NamedTuple):
    warning: Mapping[str, Any]
    annotator_id: int


@inject_selection
def show_summary(request: HttpRequest, selection: JudgmentSelection) -> HttpResponse:
    selection = selection.with_level("subtype")
    document = selection.agreement_document
    page = Paginator(range(document["pairs_total"]), PAIRS_PAGE_SIZE).get_page(request.GET.get("page"))
    pair_rows = slice(max(page.start_index() - 1, 0), page.end_index())
    clusters = advice.find_annotator_clusters(selection)
    kappas = clusters.get("quadratic_kappas", clusters["kappas"])
    matrices = []
    for level_selection in tables.list_level_selections(selection):
        summary = level_selection.summary
        rows = build_confusion_rows(level_selection.agreement_document["confusion"], summary.shape, summary.scale)
        query = build_agreement_query(request, selection, level=level_selection.level)
        matrices.append(LevelMatrix(level_selection.level, query, rows))
    context = _build_verdict_context(selection) | {
        "document": document,
        "coefficients_table": tables.build_coefficients_table(selection, {}),
        "single_judgments_note": tables.describe_single_judgments(selection),
        "pairs_table": tables.build_pairs_table(selection, {"rows": pair_rows}),
        "pairs_description": PAIRS_DESCRIPTION,
        "page": page,
        "clusters": clusters,
        "heatmap": [HeatmapRow(*row) for row in zip(clusters["annotators"], kappas, strict=True)],
        "camp_estimates": [(part["name"], get_subset_coefficient(part)) for part in clusters["agreement"]],
        "matrices": matrices,
    }
    return render_agreement_page(request, selection, "agreement", context)


@inject_selection
def show_confused_pairs(request: HttpRequest, selection: JudgmentSelection) -> HttpResponse:
    selection = selection.with_level("subtype")
    warnings = advice.find_annotator_warnings(selection)
    listed_warnings = warnings if "all" in request.GET else warnings[:MAX_WARNINGS]
    ids_by_name = dict(zip(selection.annotator_names, selection.annotator_ids, strict=True))
    context = {
        "confused_pairs": _build_confused_pairs(selection),
        "warning_rows": [WarningRow(warning, ids_by_name[warning["annotator"]]) for warning in listed_warnings],
        "unlisted_warning_count": len(warnings) - len(listed_warnings),
        "camps": advice.find_annotator_clusters(selection)["camps"],
    }
    return render_agreement_page(request, selection, "fixes", context)


@inject_selection
def show_breakdown(request: HttpRequest, selection: JudgmentSelection) -> HttpResponse:
    by = request.GET.get("by") or _get_default_dimension(selection)
    table, page = paginate_table(request, tables.build_breakdown_table(selection, {"by": by}))
    context = {
        "table": table,
        "page": page,
        "by": by,
        "dimensions": breakdown.get_breakdown_dimensions(selection),
        "dimension_description": _describe_dimension(by, is_scale=bool(selection.summary.scale)),
    }
    return render_agreement_page(request, selection, "breakdown", context)


@inject_selection
def show_annotator_competence(request: HttpRequest, selection: JudgmentSelection) -> HttpResponse:
    project = selection.layer.project
    search_text = request.GET.get("q", "").strip().casefold()
    table = tables.build_competence_table(selection, {})
    matching_rows = [row for row in table.rows if search_text in row.cells[0].casefold()]
    table, page = paginate_table(request, replace(table, rows=matching_rows))
    indices_by_name = {name: index for index, name in enumerate(selection.annotator_names)}
    rows = []
    for row in table.rows:
        index = indices_by_name[row.cells[0]]
        link = reverse("annotator", args=[project.slug, selection.annotator_ids[index]])
        rows.append(row._replace(link=link, hint=selection.annotator_groups[index]))
    excluded_names = [exclusion["annotator"] for exclusion in list_exclusions(project)]
    context = {
        "table": replace(table, rows=rows),
        "description": COMPETENCE_DESCRIPTION + (SCALE_COMPETENCE_NOTE if selection.summary.scale else ""),
        "retest": build_retest_context(request, selection),
        "page": page,
        "excluded": project.annotators.filter(name__in=excluded_names),
    }
    return render_agreement_page(request, selection, "annotators", context)


@inject_selection
def show_label_distribution(request: HttpRequest, selection: JudgmentSelection) -> HttpResponse:
    bimodal_table, page = paginate_table(request, tables.build_bimodal_items_table(selection, {}))
    project = selection.layer.project
    items = project.items.filter(key__in=[row.cells[0] for row in bimodal_table.rows])
    items_by_key = {item.key: item for item in items}
    rows = []
    for row in bimodal_table.rows:
        item = items_by_key[row.cells[0]]
        excerpt = " / ".join(text for _, text in item.texts)[:MAX_EXCERPT_LENGTH]
        rows.append(row._replace(link=reverse("item", args=[project.slug, item.pk]), hint=excerpt))
    context = {
        "distribution": distribution.compute_label_distribution(selection),
        "distribution_table": tables.build_distribution_table(selection, {}),
        "cooccurrence_table": tables.build_cooccurrence_table(selection, {"rows": slice(PAGE_SIZE // 2)}),
        "bimodal_table": replace(bimodal_table, rows=rows),
        "bimodal_description": BIMODAL_DESCRIPTION,
        "page": page,
    }
    return render_agreement_page(request, selection, "distribution", context)


@inject_selection
def show_trend(request: HttpRequest, selection: JudgmentSelection) -> HttpResponse:
    form = TargetKappaForm(get_post_data(request), initial={"target": selection.layer.target_kappa})
    form.fields["target"].label = f"Target {descriptions.HEADLINE_NAMES[selection.summary.headline]}"
    if form.is_valid():
        trends.set_target_kappa(layer=selection.layer, kappa=form.cleaned_data["target"])
        return redirect(request.get_full_path())
    context = {"form": form, "table": tables.build_trend_table(selection, {})}
    return render_agreement_page(request, selection, "trend", context | _build_comparison_context(request, selection))


@inject_selection
def show_report(request: HttpRequest, selection: JudgmentSelection) -> HttpResponse:
    selection = selection.with_level("subtype")
    report_tables = {
        "coefficients": tables.build_coefficients_table(selection, {}),
        "pairs": tables.build_pairs_table(selection, {"rows": slice(PAIRS_PAGE_SIZE)}),
        "breakdown": tables.build_breakdown_table(selection, {"by": "label"}),
        "fixes": tables.build_confused_pairs_table(selection, {"rows": slice(5)}),
    }
    if selection.summary.scale:
        # A kappa for each point ignores distance.
        del report_tables["breakdown"]
    context = _build_verdict_context(selection) | {
        "paragraph": methods_text.build_methods_paragraph(selection),
        "tables": report_tables,
    }
    return render_agreement_page(request, selection, "report", context)


def _build_verdict_context(selection: JudgmentSelection) -> dict[str, Any]:
    headline = selection.summary.headline
    estimate = selection.agreement_document["coefficients"][headline]
    title, explanation = descriptions.describe_kappa_against_target(estimate, selection.layer.target_kappa, headline)
    return {
        "verdict_title": title,
        "verdict_explanation": explanation,
        "headline_title": descriptions.STATISTIC_DESCRIPTIONS[headline][0],
        "headline_estimate": estimate,
        "headline_band": "" if estimate["value"] is None else descriptions.describe_band(headline, estimate["value"]),
    }


def _build_confused_pairs(selection: JudgmentSelection) -> list[ConfusedPair]:
    confusions = advice.find_label_confusions(selection)[:MAX_CONFUSED_PAIRS]
    ratings = selection.summary.primary_ratings
    example_ids = []
    for confusion in confusions:
        item_ids = ratings.find_items_with_answers(unpack_answer(confusion["a"]), unpack_answer(confusion["b"]))
        example_ids.append(item_ids[:EXAMPLES_PER_PAIR].tolist())
    items_by_id = Item.objects.in_bulk(list(chain.from_iterable(example_ids)))
    draft_labels = selection.layer.draft_guideline.labels_by_key
    pairs = []
    for confusion, pair_item_ids in zip(confusions, example_ids, strict=True):
        keys = dict.fromkeys(unpack_answer(confusion["a"]) + unpack_answer(confusion["b"]))
        examples = [items_by_id[item_id] for item_id in pair_item_ids]
        query = build_pair_query(confusion["a"], confusion["b"])
        pairs.append(
            ConfusedPair(
                confusion, get_headline_gain(confusion), query, examples, [key for key in keys if key in draft_labels]
            )
        )
    return pairs


def _get_default_dimension(selection: JudgmentSelection) -> str:
    return "annotator" if selection.summary.scale else "label"


def _describe_dimension(by: str, is_scale: bool) -> str:
    if by == "label" and is_scale:
        return "Each point against all the others, so a near miss counts in full."
    if by in ("label", "category"):
        return "Each against all the others. A low kappa marks one that people apply differently."
    if by == "annotator":
        return "Each person against the others who labelled the same items."
    if by == "group" or by.startswith("annotator."):
        if is_scale:
            return "Ordinal alpha within each group, then kappa with the same distances between two."
        return "Within each group, then between two."
    return f"{'Ordinal alpha' if is_scale else 'Fleiss’ kappa'} among the items that share a value."


def _build_comparison_context(request: HttpRequest, selection: JudgmentSelection) -> dict[str, Any]:
    """Compare the sides `a` and `b`. They default to the last two rounds, or else to the first two groups."""
    points = trends.compute_agreement_trend(selection)["points"]
    # Kappa among models is not comparable with kappa among people. The Models tab compares the two.
    points = [point for point in points if not point["by_model"]] or points
    round_sides = {f"round:{point['round']}": point["round"] for point in points}
    group_sides = {f"group:{name}": f"Group {name}" for name in sorted(set(selection.annotator_groups) - {""})}
    defaults = list(reversed(round_sides)) if len(round_sides) > 1 else list(group_sides)
    if len(defaults) < 2:
        return {}
    side_a = request.GET.get("a") or defaults[0]
    side_b = request.GET.get("b") or defaults[1]
    context: dict[str, Any] = {
        "sides": round_sides | group_sides,
        "side_a": side_a,
        "side_b": side_b,
        "compares_groups": side_a.startswith("group:") or side_b.startswith("group:"),
    }
    try:
        comparison = trends.compare_agreement(selection, side_a, side_b)
    except UserError as error:
        return context | {"comparison_error": str(error)}
    return context | {
        "comparison": comparison,
        "estimate_a": trends.get_headline_estimate(comparison["a"]),
        "estimate_b": trends.get_headline_estimate(comparison["b"]),
        "difference": comparison.get("alpha_ordinal_difference", comparison["difference"]),
    }
