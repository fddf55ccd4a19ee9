"""The Export page, and the downloads that it links to."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from django import forms
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase, QueryDict
from django.shortcuts import redirect, render
from django.urls import reverse

from annotation.models import Layer, Member, Project, Role, Round, TransferJob
from annotation.views import transfer_jobs
from annotation.views.access import get_layer_or_404, require_project_role
from annotation.views.forms import flash_errors
from annotation.workflow.exporting.contents import TABLE_CLASSES
from annotation.workflow.exporting.layer_export import EXPORT_FORMATS, LEWIDI, get_export_formats
from annotation.workflow.exporting.privacy import PrivacyOptions
from annotation.workflow.exporting.releases import list_labelled_layers
from annotation.workflow.exporting.scope import (
    STATE_TITLES,
    ExportFilters,
    ExportScope,
    build_export_scope,
    check_visibility,
)
from annotation.workflow.formatting import format_count
from annotation.workflow.items.item_queries import list_splits
from annotation.workflow.projects.annotators import list_exclusions
from annotation.workflow.transfers.lifecycle import create_transfer_job
from taxonomy.errors import UserError


class DownloadChoice(NamedTuple):
    """One row of download links."""

    content: str
    title: str
    description: str
    file_formats: list[str]


class DownloadLink(NamedTuple):
    title: str
    url: str


class DownloadRow(NamedTuple):
    title: str
    description: str
    links: list[DownloadLink]


class LayerSummary(NamedTuple):
    """The formatted counts of a layer. The last three are empty if their count is zero."""

    judgments_and_final_labels: str
    unresolved: str
    standing: str
    unjudged: str


class LayerSection(NamedTuple):
    """It has either a `summary` or an `error`."""

    layer: Layer
    summary: LayerSummary | None = None
    error: str = ""
    download_rows: Sequence[DownloadRow] = ()


TABULAR_FORMATS = [name for name in EXPORT_FORMATS if name != LEWIDI]
DOWNLOAD_CHOICES = [
    DownloadChoice(content, table_class.title, table_class.description, TABULAR_FORMATS)
    for content, table_class in TABLE_CLASSES.items()
]
# LeWiDi has its own row, because it does not contain every judgment.
DOWNLOAD_CHOICES.append(
    DownloadChoice(
        content="judgments",
        title="The shared task’s layout",
        description="One answer from each annotator, in the rounds that the Agreement page uses.",
        file_formats=[LEWIDI],
    )
)


class ExportOptionsForm(forms.Form):
    anonymous = forms.BooleanField(label="Pseudonyms, and no personal data", required=False)
    ids_only = forms.BooleanField(label="Ids only, with no texts", required=False)

    def __init__(self, data: QueryDict, project: Project) -> None:
        super().__init__(data)
        round_names = dict.fromkeys(Round.objects.filter(layer__project=project).values_list("name", flat=True))
        self._add_filter_field("round", "Round", [(name, name) for name in round_names])
        self._add_filter_field("split", "Split", [(split, split) for split in list_splits(project)])
        self._add_filter_field("state", "Items", list(STATE_TITLES.items()))
        # Submit on every change, so that the download links always match the options on screen.
        for field in self.fields.values():
            field.widget.attrs["data-submit"] = True

    def get_filters(self) -> ExportFilters:
        return ExportFilters(self.cleaned_data["round"], self.cleaned_data["split"], self.cleaned_data["state"])

    def get_privacy_options(self) -> PrivacyOptions:
        return PrivacyOptions(anonymous=self.cleaned_data["anonymous"], ids_only=self.cleaned_data["ids_only"])

    def list_option_titles(self) -> list[str]:
        titles = [value for value in self.get_filters() if value]
        if self.cleaned_data["anonymous"]:
            titles.append("pseudonyms")
        if self.cleaned_data["ids_only"]:
            titles.append("ids only")
        return titles

    def _add_filter_field(self, name: str, label: str, choices: list[tuple[str, str]]) -> None:
        self.fields[name] = forms.ChoiceField(label=label, choices=[("", "All"), *choices], required=False)


@require_project_role(Role.ADMIN)
def show_export_page(request: HttpRequest, member: Member) -> HttpResponse:
    form = ExportOptionsForm(request.GET, member.project)
    layers = list_labelled_layers(member.project)
    sections = []
    if form.is_valid():
        filters = form.get_filters()
        for layer in layers:
            if filters.round and not layer.rounds.filter(name=filters.round).exists():
                continue
            section = build_layer_section(layer, member, filters, form.get_privacy_options())
            sections.append(section._replace(download_rows=_build_download_rows(member.project, layer, request.GET)))
    context = {
        "form": form,
        "has_layers": bool(layers),
        "sections": sections,
        "job_rows": transfer_jobs.list_project_jobs(member, transfer_jobs.EXPORT_KINDS),
        "excluded": list_exclusions(member.project),
    }
    return render(request, "exporting/index.html", context)


@require_project_role(Role.ADMIN)
def download_export(
    request: HttpRequest, member: Member, layer: str, content: str, file_format: str
) -> HttpResponseBase:
    if content not in TABLE_CLASSES or file_format not in get_export_formats(content):
        raise Http404
    exported_layer = get_layer_or_404(member, layer)
    form = ExportOptionsForm(request.GET, member.project)
    with flash_errors(request):
        if not form.is_valid():
            raise UserError("The project has no such round, split or state. Choose again.")
        privacy = form.get_privacy_options()
        arguments = {
            "layer": exported_layer.name,
            "content": content,
            "file_format": file_format,
            "filters": form.get_filters()._asdict(),
            "privacy": {"anonymous": privacy.anonymous, "ids_only": privacy.ids_only},
        }
        title = f"{TABLE_CLASSES[content].title} of {exported_layer.name} as {EXPORT_FORMATS[file_format].title}"
        if option_titles := form.list_option_titles():
            title += f" ({', '.join(option_titles)})"
        return run_export_job(request, member, TransferJob.Kind.EXPORT, title, arguments)
    return redirect(reverse("export", args=[member.project.slug], query=request.GET))


@require_project_role(Role.ADMIN)
def download_archive(request: HttpRequest, member: Member) -> HttpResponseBase:
    with flash_errors(request):
        return run_export_job(request, member, TransferJob.Kind.ARCHIVE, "Archive of the project", {})
    return redirect("export", member.project.slug)


def build_layer_section(layer: Layer, member: Member, filters: ExportFilters, privacy: PrivacyOptions) -> LayerSection:
    try:
        # Even the counts reveal information about hidden answers.
        check_visibility(layer, member)
        return LayerSection(layer, summary=_build_layer_summary(build_export_scope(layer, filters, privacy)))
    except UserError as error:
        return LayerSection(layer, error=str(error))


def run_export_job(
    request: HttpRequest, member: Member, kind: TransferJob.Kind, title: str, arguments: dict[str, Any]
) -> HttpResponseBase:
    transfer_job = create_transfer_job(
        user=member.user, project=member.project, kind=kind, title=title, arguments=arguments
    )
    return transfer_jobs.run_job(request, transfer_job, member)


def _build_layer_summary(scope: ExportScope) -> LayerSummary:
    counts = scope.count_rows()
    judgments = format_count(counts["judgments"], "judgment")
    if model_judgment_count := scope.count_model_judgments():
        judgments += f" ({model_judgment_count:,} model-labelled)"
    return LayerSummary(
        judgments_and_final_labels=f"{judgments} · {format_count(counts['final'], 'final label')}",
        unresolved=format_count(counts["unresolved"], "unresolved item") if counts["unresolved"] else "",
        standing=f"(on {counts['standing']:,} the disagreement stands)" if counts["standing"] else "",
        unjudged=f"{format_count(counts['unjudged'], 'item')} not labelled" if counts["unjudged"] else "",
    )


def _build_download_rows(project: Project, layer: Layer, query: QueryDict) -> list[DownloadRow]:
    rows = []
    for choice in DOWNLOAD_CHOICES:
        links = []
        for file_format in choice.file_formats:
            url = reverse("download", args=[project.slug, layer.name, choice.content, file_format], query=query)
            links.append(DownloadLink(EXPORT_FORMATS[file_format].title, url))
        rows.append(DownloadRow(choice.title, choice.description, links))
    return rows
