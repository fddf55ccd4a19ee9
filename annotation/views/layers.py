"""The pages that add a layer, and that set a layer's decision rule and label map."""

from typing import NamedTuple

from django import forms
from django.contrib import messages
from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render

from annotation.models import Layer, Member, Role
from annotation.views.access import get_layer_or_404, require_project_role
from annotation.views.forms import add_errors_to_form, get_post_data
from annotation.workflow.adjudication.resolving import get_visible_outcomes
from annotation.workflow.projects import layers
from annotation.workflow.projects.layers import DecisionRule
from taxonomy import editing, loaders, yaml_file
from taxonomy.errors import UserError
from taxonomy.guideline import Guideline, Label, Shape
from taxonomy.label_maps import MAX_GROUP_NAME_LENGTH


class RuleText(NamedTuple):
    title: str
    description: str


RULE_TEXTS = {
    DecisionRule.MAJORITY: RuleText(
        "The majority", "Main and imported rounds are pooled. On a scale, the median decides. Only ties need a lead."
    ),
    DecisionRule.UNANIMOUS: RuleText(
        "Everyone must agree", "An item on which answers differ stays unresolved until a lead decides it."
    ),
}
RULE_CHOICES = [(str(rule), text.title) for rule, text in RULE_TEXTS.items()]


class MapRow(NamedTuple):
    label: Label
    field: forms.BoundField


class NewLayerForm(forms.Form):
    name = forms.CharField(
        max_length=60, widget=forms.TextInput({"autofocus": True}), help_text="Such as “politeness”."
    )
    question = forms.CharField(max_length=300, required=False, help_text="Annotators see it above each text.")
    labels = forms.CharField(
        required=False,
        widget=forms.Textarea({"rows": 5}),
        help_text="One per line. Write “Category > Label” to group them, and start a scale’s points with their number.",
    )
    shape = forms.ChoiceField(label="Answer shape", choices=Shape.get_choices(), required=False)
    file = forms.FileField(
        label="Guideline file", required=False, help_text="A YAML file has its own question and shape."
    )
    rule = forms.ChoiceField(choices=RULE_CHOICES, initial=str(DecisionRule.MAJORITY))

    def build_guideline(self) -> Guideline:
        data = self.cleaned_data
        if bool(data["file"]) == bool(data["labels"]):
            raise UserError("Either type the labels or choose a guideline file.")
        if data["file"]:
            return yaml_file.parse_guideline(data["file"].read(yaml_file.MAX_BYTES + 1), data["file"].name)
        guideline = loaders.parse_label_list(data["name"], data["labels"], Shape(data["shape"] or Shape.SINGLE))
        return editing.set_fields(guideline, {"question": data["question"] or guideline.question})


class LayerSettingsForm(forms.Form):
    rule = forms.ChoiceField(choices=RULE_CHOICES)

    def __init__(self, data: QueryDict | None, layer: Layer) -> None:
        super().__init__(data, initial={"rule": str(layers.get_decision_rule(layer))})
        self.labels = layer.guideline.unmerged_labels
        group_by_label = {key: name for name, keys in layer.label_map.items() for key in keys}
        for label in self.labels:
            self.fields[f"group-{label.key}"] = forms.CharField(
                label=f"The group of {label.name}",
                max_length=MAX_GROUP_NAME_LENGTH,
                required=False,
                initial=group_by_label.get(label.key, ""),
                widget=forms.TextInput({"aria-label": f"{label.name} counts as", "placeholder": "Itself"}),
            )

    @property
    def map_rows(self) -> list[MapRow]:
        return [MapRow(label, self[f"group-{label.key}"]) for label in self.labels]

    def build_label_map(self) -> dict[str, list[str]]:
        label_map: dict[str, list[str]] = {}
        for label in self.labels:
            if group := self.cleaned_data[f"group-{label.key}"]:
                label_map.setdefault(group, []).append(label.key)
        return label_map


@require_project_role(Role.LEAD)
def show_new_layer_form(request: HttpRequest, member: Member) -> HttpResponse:
    form = NewLayerForm(get_post_data(request), request.FILES or None)
    if form.is_valid():
        with add_errors_to_form(form):
            data = form.cleaned_data
            layer = layers.add_layer(
                project=member.project, name=data["name"], guideline=form.build_guideline(), rule=data["rule"]
            )
            messages.success(request, f"Added the layer “{layer.name}”. Start a round on it, or import its answers.")
            return redirect("guideline", member.project.slug, layer.name)
    return render(request, "layers/new.html", {"form": form, "rule_texts": RULE_TEXTS})


@require_project_role(Role.LEAD)
def show_layer_settings(request: HttpRequest, member: Member, layer: str) -> HttpResponse:
    current_layer = get_layer_or_404(member, layer)
    form = LayerSettingsForm(get_post_data(request), current_layer)
    if form.is_valid():
        with add_errors_to_form(form):
            label_map = {} if "remove_map" in request.POST else form.build_label_map()
            layers.update_layer(layer=current_layer, rule=form.cleaned_data["rule"], label_map=label_map)
            messages.success(request, "Saved. The final labels are recounted, and no judgment has changed.")
            return redirect("layer-settings", member.project.slug, layer)
        current_layer.reload_rules()
    counts = get_visible_outcomes(layer=current_layer, viewer=member).aggregate(
        final_count=Count("item", filter=~Q(final="")), unresolved_count=Count("item", filter=Q(final=""))
    )
    context = {
        "form": form,
        "layer": current_layer,
        "layers": member.project.layers.all(),
        "rule_texts": RULE_TEXTS,
        "counts": counts,
        "can_map": len(form.labels) > 2 or bool(current_layer.label_map),
    }
    return render(request, "layers/settings.html", context)
