"""The Models tab, and the items of a cell of its confusion matrix."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse

from annotation.agreement.alternative_annotator import DEFAULT_EPSILON
from annotation.agreement.model_agreement import DISTANCES_BY_SHAPE, ModelConfusion
from annotation.models import Item, Judgment
from annotation.reports import model_tables
from annotation.reports.model_tables import ModelReport
from annotation.views.agreement import matrix
from annotation.views.agreement.base import (
    PAGE_SIZE,
    build_agreement_query,
    inject_selection,
    paginate_table,
    render_agreement_page,
)
from annotation.workflow.statistics import JudgmentSelection
from annotation.workflow.statistics.model_comparison import compare_models
from annotation.workflow.statistics.model_selection import ModelSelection, select_models
from annotation.workflow.statistics.selection import list_countable_rounds
from taxonomy.errors import UserError
from taxonomy.guideline import Shape, pack_answer, unpack_answer

# The margins that Calderon et al. recommend, by the kind of annotator that the model would replace.
EPSILON_TITLES = {0.1: "0.1, for crowd workers", 0.15: "0.15, for trained annotators", 0.2: "0.2, for experts"}
QUERY_PARAMETERS = ("level", "model", "epsilon", "assume_random")


class ModelCellRow(NamedTuple):
    item: Item
    answer_counts: dict[str, int]
    model_note: str


def build_model_report(request: HttpRequest, selection: JudgmentSelection) -> ModelReport:
    try:
        epsilon = float(request.GET.get("epsilon") or DEFAULT_EPSILON)
    except ValueError:
        raise UserError("epsilon must be a number.") from None
    model_selection = _select_models(request, selection)
    document = compare_models(model_selection, epsilon=epsilon, assume_random=bool(request.GET.get("assume_random")))
    return ModelReport(model_selection, document, request.GET.get("model", ""))


@inject_selection
def show_models(request: HttpRequest, selection: JudgmentSelection) -> HttpResponse:
    report = build_model_report(request, selection)
    people = report.selection.people
    context = _build_base_context(report.selection)
    if not report.document["models"]:
        return render_agreement_page(request, people, "models", context)
    model = report.model
    parameters = {name: request.GET[name] for name in QUERY_PARAMETERS if request.GET.get(name)}
    parameters["model"] = model["name"]

    def build_query(**overrides: str) -> str:
        return build_agreement_query(request, people, **parameters | overrides)

    models_table = model_tables.build_models_table(report)
    linked_rows = [row._replace(link=f"?{build_query(model=row.cells[0])}") for row in models_table.rows]
    tests_table, page = paginate_table(request, model_tables.build_annotator_tests_table(report))
    epsilon = report.document["epsilon"]
    context |= {
        "model": model,
        "has_shared_items": any(entry["items"] for entry in report.document["models"]),
        "model_query": build_query(),
        "assume_random_query": build_query(assume_random="1"),
        "level_queries": {level: build_query(level=level) for level in ("subtype", "category")},
        "form_parameters": {"layer": people.layer.name, "round": request.GET.get("round", "")} | parameters,
        "epsilon": epsilon,
        "epsilon_titles": {epsilon: f"{epsilon:g}"} | EPSILON_TITLES,
        "coefficient_title": "Weighted agreement"
        if report.selection.guideline.shape in DISTANCES_BY_SHAPE
        else "Kappa",
        "models_table": replace(models_table, rows=linked_rows),
        "tests_table": tests_table,
        "page": page,
        "labels_table": model_tables.build_label_scores_table(report),
        "shares_table": model_tables.build_label_shares_table(report),
        "matrix_rows": _build_matrix_rows(model["confusion"], report.selection.guideline.shape),
    }
    return render_agreement_page(request, people, "models", context)


@inject_selection
def show_model_cell(request: HttpRequest, selection: JudgmentSelection) -> HttpResponse:
    """List the items on which a person answered `a` and the model answered `b`."""
    model_selection = _select_models(request, selection)
    person_answer = request.GET.get("a", "")
    model_answer = request.GET.get("b", "")
    context = _build_base_context(model_selection)
    if not model_selection.models:
        return render_agreement_page(request, model_selection.people, "models", context)
    model = model_selection.find_model(request.GET.get("model") or model_selection.models[0].name)
    item_ids = model.paired.find_items(unpack_answer(person_answer), unpack_answer(model_answer))
    page = Paginator(item_ids.tolist(), PAGE_SIZE).get_page(request.GET.get("page"))
    items_by_id = Item.objects.in_bulk(list(page))
    judgments = Judgment.objects.filter(annotator=model.annotator_id, round__in=model.rounds, item__in=list(page))
    notes_by_item = dict(judgments.filter(repeat=0).exclude(answer="").order_by("round").values_list("item", "note"))
    ratings = model_selection.people.ratings
    rows = []
    for item_id in page:
        answers = sorted(pack_answer(ratings.answers[code]) for code in ratings.answer[ratings.item == item_id])
        rows.append(ModelCellRow(items_by_id[item_id], dict(Counter(answers)), notes_by_item[item_id]))
    context |= {
        "model_name": model.name,
        "person_answer": person_answer,
        "model_answer": model_answer,
        "has_notes": any(notes_by_item.values()),
        "page": page,
        "rows": rows,
    }
    return render_agreement_page(request, model_selection.people, "model_cell", context)


def _select_models(request: HttpRequest, selection: JudgmentSelection) -> ModelSelection:
    return select_models(selection, has_named_round=bool(request.GET.get("round")))


def _build_base_context(selection: ModelSelection) -> dict[str, object]:
    """The menu of rounds chooses the people."""
    rounds = [round for round in list_countable_rounds(selection.people.layer) if round.has_people]
    return {"rounds": rounds, "guideline": selection.guideline}


def _build_matrix_rows(confusion: ModelConfusion, shape: Shape) -> list[matrix.ConfusionRow]:
    labels = confusion["labels"]
    if not labels:
        return []
    counts = np.array(confusion["judgments"])
    by_frequency = np.argsort(-counts.sum(axis=0) - counts.sum(axis=1), kind="stable")
    indices = sorted(by_frequency[: matrix.MAX_SETS if shape == Shape.SET else matrix.MAX_LABELS].tolist())
    max_diagonal = counts.diagonal().max(initial=1)
    max_off_diagonal = (counts - np.diag(counts.diagonal())).max(initial=1)

    def build_cell(row: int, column: int) -> matrix.ConfusionCell:
        count = int(counts[row, column])
        intensity = (count / (max_diagonal if row == column else max_off_diagonal)) ** 0.5
        query = matrix.build_pair_query(labels[row], labels[column])
        return matrix.ConfusionCell(labels[column], count, row == column, intensity, query)

    return [
        matrix.ConfusionRow(labels[row], int(counts[row].sum()), [build_cell(row, column) for column in indices])
        for row in indices
    ]
