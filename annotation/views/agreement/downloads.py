from django.http import Http404, HttpRequest, HttpResponse
from django.utils.http import content_disposition_header
from django.utils.text import slugify

from annotation.reports.model_tables import MODEL_TABLES
from annotation.reports.tables import TABLES
from annotation.views.agreement.base import inject_selection
from annotation.views.agreement.models import build_model_report
from annotation.workflow.statistics import JudgmentSelection
from modeling.results.drawing import THEMES

TABLE_CONTENT_TYPES = {"csv": "text/csv; charset=utf-8", "tex": "application/x-tex; charset=utf-8"}
FIGURE_CONTENT_TYPES = {"svg": "image/svg+xml", "pdf": "application/pdf"}


@inject_selection
def download_table(request: HttpRequest, selection: JudgmentSelection, name: str, file_format: str) -> HttpResponse:
    if name not in TABLES | MODEL_TABLES or file_format not in TABLE_CONTENT_TYPES:
        raise Http404
    if name in MODEL_TABLES:
        table = MODEL_TABLES[name](build_model_report(request, selection))
    else:
        table = TABLES[name](selection, {"by": request.GET.get("by")})
    content = table.to_csv() if file_format == "csv" else table.to_latex()
    return build_download_response(selection, f"{name}.{file_format}", content, TABLE_CONTENT_TYPES[file_format])


@inject_selection
def download_figure(request: HttpRequest, selection: JudgmentSelection, name: str, file_format: str) -> HttpResponse:
    from annotation.reports import figures

    theme = request.GET.get("theme", "light")
    is_known = name in figures.FIGURES or name == figures.GROUPS_FIGURE
    if not is_known or file_format not in FIGURE_CONTENT_TYPES or theme not in THEMES:
        raise Http404
    return build_download_response(
        selection,
        f"{name}.{file_format}",
        figures.render_named_figure(name, selection, file_format, theme, request.GET.get("by", "")),
        FIGURE_CONTENT_TYPES[file_format],
    )


def build_download_response(selection: JudgmentSelection, name: str, content: bytes, content_type: str) -> HttpResponse:
    name_parts = [selection.layer.project.slug, selection.layer.name]
    if len(selection.rounds) == 1:
        name_parts.append(slugify(selection.rounds[0].name, allow_unicode=True))
    if selection.level == "category":
        name_parts.append("by-category")
    disposition = content_disposition_header(True, "-".join(filter(None, [*name_parts, name])))
    return HttpResponse(content, content_type, headers={"Content-Disposition": disposition})
