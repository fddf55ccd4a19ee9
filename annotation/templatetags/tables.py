"""Template tags that render a `Table` through partials/table.html."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple
from urllib.parse import urlencode

from django import template
from django.core.paginator import Page
from django.template.defaultfilters import truncatechars
from django.urls import reverse
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from annotation.agreement.intervals import Estimate
from annotation.models import Experiment
from annotation.reports.cells import DecimalCell, EstimateCell, IntervalCell, LabelsCell
from annotation.templatetags.display import fix_minus_signs, get_colour_class, render_chips
from annotation.workflow.formatting import format_count
from modeling.results.table import Cell, Column, LinkCell, Row, ScoreCell, Table
from taxonomy.guideline import Guideline

register = template.Library()

_TEMPLATE_NAME = "partials/table.html"
_MAX_TEXT_LENGTH = 120


class HtmlCell(NamedTuple):
    content: str = ""
    css_class: str = ""
    is_row_header: bool = False
    # The template renders an estimate with partials/estimate.html, in place of `content`.
    estimate: Estimate | None = None
    estimate_kind: str = ""


class HtmlRow(NamedTuple):
    cells: list[HtmlCell]
    css_class: str = ""


@register.inclusion_tag(_TEMPLATE_NAME, takes_context=True, name="statistics_table")
def render_statistics_table(
    context: template.Context,
    table: Table,
    name: str,
    query_string: str,
    by: str = "",
    description: str = "",
    page: Page[Any] | None = None,
) -> dict[str, Any]:
    """`name` is the table's key in `reports.tables.TABLES`. `query_string` and `by` are passed to its downloads."""
    if by:
        query_string += f"&{urlencode({'by': by})}"

    def get_download_url(file_format: str) -> str:
        return f"{reverse('table', args=[context['project'].slug, name, file_format])}?{query_string}"

    rows = [
        HtmlRow([_build_statistics_cell(table, row, index, cell) for index, cell in enumerate(table.build_cells(row))])
        for row in table.rows
    ]
    headers = [_build_statistics_header(column) for column in table.columns]
    first_estimate_index = next((index for index, column in enumerate(table.columns) if column.is_estimate), 0)
    for index, column in enumerate(table.columns[:first_estimate_index]):
        if not column.is_text:
            _hide_column_on_phones(index, headers, rows)
    return _build_context(table, description, headers, rows, get_download_url) | {"page": page}


@register.inclusion_tag(_TEMPLATE_NAME, name="score_table")
def render_score_table(table: Table, name: str, experiment: Experiment, reasons: Guideline) -> dict[str, Any]:
    """`name` is the table's key in `results.tables.TABLES`. `reasons` supplies the categories' colours."""

    def get_download_url(file_format: str) -> str:
        return f"{_get_experiment_url('experiment', experiment)}files/{name}.{file_format}"

    rows = []
    for row in table.rows:
        cells = [
            _build_score_table_cell(table, row, index, cell, experiment)
            for index, cell in enumerate(table.build_cells(row))
        ]
        css_class = get_colour_class(reasons, row.category)
        rows.append(HtmlRow(cells, f"{css_class} total".strip() if row.is_total else css_class))
    headers = [_build_score_header(column) for column in table.columns]
    if table.text_column_count > 1 and any(row.category for row in table.rows):
        _hide_column_on_phones(table.text_column_count - 1, headers, rows)
    return _build_context(table, fix_minus_signs(table.description), headers, rows, get_download_url) | {
        "has_scores": True
    }


def _hide_column_on_phones(column_index: int, headers: list[HtmlCell], rows: list[HtmlRow]) -> None:
    """Hide a secondary column, which would push the table's results out of the viewport."""
    for cells in (headers, *(row.cells for row in rows)):
        cell = cells[column_index]
        cells[column_index] = cell._replace(css_class=f"{cell.css_class} wide-only".strip())


def _build_context(
    table: Table, description: str, headers: list[HtmlCell], rows: list[HtmlRow], get_download_url: Callable[[str], str]
) -> dict[str, Any]:
    return {
        "title": table.title,
        "description": description,
        "csv_url": get_download_url("csv"),
        "latex_url": get_download_url("tex"),
        "headers": headers,
        "rows": rows,
        "footnotes": " ".join(table.footnotes),
    }


def _build_statistics_header(column: Column) -> HtmlCell:
    if column.is_estimate:
        return HtmlCell(f"{column.title}, 95% interval", "estimate")
    return HtmlCell(column.title, "" if column.is_text else "num")


def _build_statistics_cell(table: Table, row: Row, column_index: int, cell: Cell) -> HtmlCell:
    if isinstance(cell, IntervalCell):
        details = " to ".join(cell.bound_texts) if cell.estimate["value"] is not None else cell.estimate["reason"]
        texts = map(fix_minus_signs, (cell.value_text, details))
        return HtmlCell(format_html('<span class="interval"><b>{}</b> {}</span>', *texts))
    if isinstance(cell, EstimateCell):
        return HtmlCell(estimate=cell.estimate, estimate_kind="share" if cell.is_share else "coefficient")
    if isinstance(cell, LabelsCell):
        if row.is_total:
            return HtmlCell(format_html("<b>{}</b>", cell.packed_answer))
        return HtmlCell(render_chips(cell.guideline, cell.packed_answer or ""))
    text = cell.to_text()
    if not table.columns[column_index].is_text:
        return HtmlCell(fix_minus_signs(text) if isinstance(cell, DecimalCell) else text, "num")
    content: str = truncatechars(text, _MAX_TEXT_LENGTH)
    if column_index == 0 and row.link:
        content = format_html('<a href="{}">{}</a>', row.link, text)
    if column_index == 0 and row.hint:
        content = format_html('{}<p class="muted small">{}</p>', content, row.hint)
    return HtmlCell(content, "wraps")


def _build_score_header(column: Column) -> HtmlCell:
    if column.is_text:
        return HtmlCell(column.title)
    return HtmlCell(column.title, "num phrase" if " " in column.title else "num")


def _build_score_table_cell(table: Table, row: Row, column_index: int, cell: Cell, experiment: Experiment) -> HtmlCell:
    text = cell.to_text()
    if column_index == table.text_column_count - 1 and row.category and text:
        return HtmlCell(format_html('<span class="chip">{}</span>', text))
    if column_index == 0:
        return HtmlCell(text, is_row_header=True)
    if table.columns[column_index].is_text:
        return HtmlCell(text)
    if isinstance(cell, ScoreCell):
        return HtmlCell(_render_score(cell, experiment), "num faint" if cell.is_small_sample else "num")
    # An erasure deletes the snapshot, and with it the items to link to.
    if isinstance(cell, LinkCell) and cell.query and experiment.snapshot:
        url = _get_experiment_url("experiment-items", experiment, cell.query)
        return HtmlCell(format_html('<a href="{}" title="Open these items">{}</a>', url, text), "num")
    return HtmlCell(text, "num")


def _render_score(score: ScoreCell, experiment: Experiment) -> SafeString:
    mean = fix_minus_signs(score.mean_text)
    if score.query and experiment.snapshot:
        url = _get_experiment_url("mistakes", experiment, score.query)
        if score.item_count:
            title = f"The mistakes among {format_count(score.item_count, 'item')}"
            mean = format_html('<a href="{}" title="{}">{}</a>', url, title, mean)
        else:
            mean = format_html('<a href="{}">{}</a>', url, mean)
    fragments = [mean]
    if score.std_text:
        fragments.append(format_html(' <span class="muted deviation">± {}</span>', score.std_text))
    if score.is_small_sample:
        fragments.append(SafeString('<span class="mark" title="Too few items to trust">*</span>'))
    if score.outperformed_letters:
        fragments.append(format_html('<sup title="Beats the settings {0}">{0}</sup>', score.outperformed_letters))
    if score.ci95:
        fragments.append(format_html(" <small>{}</small>", score.format_interval()))
    return format_html_join("", "{}", zip(fragments))


def _get_experiment_url(route: str, experiment: Experiment, query: Mapping[str, str] | None = None) -> str:
    return reverse(route, args=[experiment.project.slug, experiment.pk], query=dict(query or {}))
