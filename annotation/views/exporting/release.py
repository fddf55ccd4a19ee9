"""The page that builds a release."""

from django import forms
from django.http import HttpRequest, HttpResponseBase, QueryDict
from django.shortcuts import render

from annotation.models import Layer, Member, Role, TransferJob
from annotation.views.access import require_project_role
from annotation.views.exporting.pages import build_layer_section, run_export_job
from annotation.views.forms import add_errors_to_form, get_post_data
from annotation.workflow.exporting.privacy import PERSONAL_DATA_TITLES, PrivacyOptions
from annotation.workflow.exporting.releases import list_labelled_layers
from annotation.workflow.exporting.scope import ExportFilters


class ReleaseForm(forms.Form):
    ids_only = forms.BooleanField(required=False)
    authors = forms.CharField(
        label="Authors, one a line", required=False, max_length=5000, widget=forms.Textarea({"rows": 1})
    )
    licence = forms.CharField(
        required=False, max_length=200, widget=forms.TextInput({"placeholder": "Such as cc-by-4.0"})
    )
    keep = forms.MultipleChoiceField(choices=PERSONAL_DATA_TITLES.items(), required=False)

    def __init__(self, data: QueryDict | None, layers: list[Layer]) -> None:
        super().__init__(data)
        names = [layer.name for layer in layers]
        self.fields["layers"] = forms.MultipleChoiceField(
            choices=zip(names, names, strict=True), initial=names, error_messages={"required": "Choose at least one."}
        )

    def clean_authors(self) -> list[str]:
        return [line.strip() for line in self.cleaned_data["authors"].splitlines() if line.strip()]


@require_project_role(Role.ADMIN)
def show_release_form(request: HttpRequest, member: Member) -> HttpResponseBase:
    layers = list_labelled_layers(member.project)
    form = ReleaseForm(get_post_data(request), layers)
    if form.is_valid():
        with add_errors_to_form(form):
            title = f"Release of {', '.join(form.cleaned_data['layers'])}"
            if form.cleaned_data["ids_only"]:
                title += " (ids only)"
            return run_export_job(request, member, TransferJob.Kind.RELEASE, title, form.cleaned_data)
    sections = [build_layer_section(layer, member, ExportFilters(), PrivacyOptions()) for layer in layers]
    context = {"form": form, "sections": sections, "personal_data_titles": PERSONAL_DATA_TITLES}
    return render(request, "exporting/release.html", context)
