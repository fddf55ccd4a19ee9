"""The decision form, and the queue filter's conversion from and to query parameters."""

from dataclasses import asdict

from django import forms
from django.http import HttpRequest, QueryDict
from django.urls import reverse

from annotation.models import Layer, Member, Outcome
from annotation.workflow.adjudication.resolving import MARK_TITLES, QueueFilter
from annotation.workflow.formatting import MAX_NOTE_LENGTH
from taxonomy.guideline import Guideline, Shape, unpack_answer


class DecisionForm(forms.Form):
    # `answer` is a packed answer or one of these two values, which no packed answer can equal.
    OTHER_ANSWER = "|"
    DISAGREEMENT_STANDS = "||"

    answer = forms.CharField(error_messages={"required": "Take one of the answers, or write another."})
    reason = forms.CharField(
        max_length=MAX_NOTE_LENGTH, widget=forms.TextInput({"autocomplete": "off", "list": "reasons"})
    )
    edge_case = forms.BooleanField(label="Also add it to the guideline’s draft as a decided case", required=False)

    def __init__(self, data: QueryDict | None, guideline: Guideline) -> None:
        super().__init__(data)
        self.shape = guideline.shape
        choices = [(label.key, label.name) for label in guideline.active_labels]
        if self.shape == Shape.SET:
            self.fields["primary"] = forms.MultipleChoiceField(
                label="Labels", choices=choices, required=False, widget=forms.CheckboxSelectMultiple
            )
            return
        title = "Primary" if self.shape == Shape.RANKED else "Label"
        self.fields["primary"] = forms.ChoiceField(label=title, choices=[("", "Choose…"), *choices], required=False)
        if self.shape == Shape.RANKED:
            self.fields["secondary"] = forms.ChoiceField(choices=[("", "None"), *choices], required=False)

    def get_selected_labels(self) -> list[str] | None:
        """Return the label keys of the decision, or None if the disagreement stands."""
        answer = self.cleaned_data["answer"]
        if answer == self.DISAGREEMENT_STANDS:
            return None
        if answer != self.OTHER_ANSWER:
            return list(unpack_answer(answer))
        primary = self.cleaned_data["primary"]
        if self.shape == Shape.SET:
            return list(primary)
        if not primary:
            return []
        secondary = self.cleaned_data.get("secondary")
        return [primary, secondary] if secondary else [primary]


def parse_queue_filter(request: HttpRequest, guideline: Guideline) -> QueueFilter:
    """Read the filter from the query string, ignoring parameters with invalid values."""
    valid_values = {
        "show": Outcome.Queue.values,
        "conflict": Outcome.Conflict.values,
        "mark": list(MARK_TITLES),
        "a": list(guideline.labels_by_key),
        "b": list(guideline.labels_by_key),
    }
    parameters = {name: request.GET[name] for name, values in valid_values.items() if request.GET.get(name) in values}
    return QueueFilter(**parameters)


def to_query_parameters(queue_filter: QueueFilter) -> dict[str, str]:
    return {name: str(value) for name, value in asdict(queue_filter).items() if value}


def build_adjudication_url(member: Member, layer: Layer, queue_filter: QueueFilter, item_id: int | None) -> str:
    """Return the URL of the item's decision page, or of the queue if `item_id` is None."""
    query = to_query_parameters(queue_filter)
    if item_id is None:
        return reverse("queue", args=[member.project.slug, layer.name], query=query)
    return reverse("adjudicate", args=[member.project.slug, layer.name, item_id], query=query)
