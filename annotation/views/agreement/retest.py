"""The retest section of the Annotators tab, and its downloads."""

from dataclasses import replace
from typing import Any

from django.http import Http404, HttpRequest, HttpResponse

from annotation.reports.retest_table import build_retest_table
from annotation.views.agreement.base import PAGE_SIZE, build_agreement_query, inject_selection
from annotation.views.agreement.downloads import FIGURE_CONTENT_TYPES, TABLE_CONTENT_TYPES, build_download_response
from annotation.workflow.rounds.retests import list_retestable_rounds
from annotation.workflow.statistics import JudgmentSelection, retest
from annotation.workflow.statistics.selection import format_caveats
from modeling.results.drawing import THEMES, render_figure
from taxonomy.errors import UserError

TABLE_DESCRIPTION = (
    "A person’s first answers against their second, and against the others’ first answers on the same items."
    " The least consistent come first."
)


def build_retest_context(request: HttpRequest, selection: JudgmentSelection) -> dict[str, Any]:
    """Compare the rounds `a` and `b` of the query string, or else the latest retest with the round that it repeats."""
    rounds = retest.list_comparable_rounds(selection.layer)
    retestable_rounds = [round for round in list_retestable_rounds(selection.layer) if round in selection.rounds]
    context: dict[str, Any] = {"rounds": rounds, "retestable_round": next(reversed(retestable_rounds), None)}
    a, b = _get_round_names(request, selection)
    if not (a and b):
        return context | ({"a": rounds[0].name, "b": rounds[-1].name} if rounds else {})
    context |= {"a": a, "b": b}
    try:
        document = retest.compute_retest(selection, a, b)
    except UserError as error:
        return context | {"error": str(error)}
    if not document["pairs"]:
        return context | {"error": " ".join([retest.describe_stability(document), *format_caveats(document)])}
    # The figure shows the shares' intervals, for which the page's table has no room.
    table = build_retest_table(document, with_share_intervals=False)
    search_text = request.GET.get("q", "").strip().casefold()
    pooled_row, *annotator_rows = table.rows
    matching_rows = [row for row in annotator_rows if search_text in row.cells[0].casefold()]
    page_caveats = format_caveats(selection.scope)
    return context | {
        "document": document,
        "verdict": retest.describe_stability(document),
        "sentence": retest.describe_retest(document),
        "caveats": [caveat for caveat in format_caveats(document) if caveat not in page_caveats],
        "table": replace(table, rows=[pooled_row, *matching_rows[:PAGE_SIZE]]),
        "unlisted_count": max(len(matching_rows) - PAGE_SIZE, 0),
        "description": TABLE_DESCRIPTION,
        "query": build_agreement_query(request, selection, a=a, b=b, level=selection.level),
    }


@inject_selection
def download_retest_table(request: HttpRequest, selection: JudgmentSelection, file_format: str) -> HttpResponse:
    if file_format not in TABLE_CONTENT_TYPES:
        raise Http404
    table = build_retest_table(retest.compute_retest(selection, *_get_round_names(request, selection)))
    content = table.to_csv() if file_format == "csv" else table.to_latex()
    return build_download_response(selection, f"retest.{file_format}", content, TABLE_CONTENT_TYPES[file_format])


@inject_selection
def download_retest_figure(request: HttpRequest, selection: JudgmentSelection, file_format: str) -> HttpResponse:
    from annotation.reports.retest_figure import plot_retest

    theme = request.GET.get("theme", "light")
    if file_format not in FIGURE_CONTENT_TYPES or theme not in THEMES:
        raise Http404
    document = retest.compute_retest(selection, *_get_round_names(request, selection))
    content = render_figure(plot_retest, document, file_format, theme)
    return build_download_response(selection, f"retest.{file_format}", content, FIGURE_CONTENT_TYPES[file_format])


def _get_round_names(request: HttpRequest, selection: JudgmentSelection) -> tuple[str, str]:
    """Return empty names if the query string has none and the layer has no retest."""
    a, b = request.GET.get("a", ""), request.GET.get("b", "")
    if not (a or b) and (retests := retest.list_retests(selection.layer)):
        source_round, retest_round = retests[-1]
        return source_round.name, retest_round.name
    return a, b
