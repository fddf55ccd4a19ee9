"""The page that sets the display names of imported labels, and the positive label."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render

from annotation.models import Layer, Member, Role
from annotation.views.access import get_layer_or_404, require_project_role
from annotation.views.forms import add_errors_to_form, get_post_data
from annotation.workflow.guidelines import publishing
from annotation.workflow.projects.overview import has_numeric_label_names
from taxonomy.guideline import Guideline


class LabelNamesForm(forms.Form):
    def __init__(self, data: QueryDict | None, guideline: Guideline, positive: str | None) -> None:
        super().__init__(data)
        self.label_keys = [label.key for label in guideline.active_labels]
        for index, label in enumerate(guideline.active_labels):
            self.fields[f"name{index}"] = forms.CharField(label=label.key, initial=label.name, max_length=100)
        choices = [("", ""), *((key, key) for key in self.label_keys)]
        self.fields["positive"] = forms.ChoiceField(choices=choices, required=False, initial=positive)

    @property
    def name_fields(self) -> list[forms.BoundField]:
        return [self[f"name{index}"] for index in range(len(self.label_keys))]

    def get_names_by_key(self) -> dict[str, str]:
        return {key: self.cleaned_data[f"name{index}"] for index, key in enumerate(self.label_keys)}


@require_project_role(Role.LEAD)
def show_label_names_form(request: HttpRequest, member: Member, layer: str) -> HttpResponse:
    current_layer = get_layer_or_404(member, layer)
    form = LabelNamesForm(get_post_data(request), current_layer.guideline, _get_initial_positive_key(current_layer))
    if form.is_valid():
        with add_errors_to_form(form):
            positive = form.cleaned_data["positive"] or None
            publishing.rename_labels(layer=current_layer, names=form.get_names_by_key(), positive=positive)
            messages.success(request, "The labels are named.")
            return redirect("overview", member.project.slug)
    return render(request, "guidelines/name_labels.html", {"form": form, "layer": current_layer})


def _get_initial_positive_key(layer: Layer) -> str | None:
    """Return the guideline's positive label. Default to "1" if the labels are an unnamed 0 and 1."""
    if layer.guideline.positive:
        return layer.guideline.positive
    if has_numeric_label_names(layer) and set(layer.guideline.labels_by_key) == {"0", "1"}:
        return "1"
    return None
