"""The fields of the new round page that add further questions to a round."""

from typing import Any, NamedTuple

from django import forms
from django.http import QueryDict

from annotation.models import Layer
from annotation.workflow.rounds.subrounds import MAX_QUESTION_COUNT, Subquestion, get_question_text
from taxonomy.conditions import Condition, FreeTextQuestion
from taxonomy.errors import UserError
from taxonomy.guideline import Guideline, Shape


class ConditionOption(NamedTuple):
    layer: Layer
    labels: list[str]
    title: str


class QuestionsForm(forms.Form):
    free_text_prompt = forms.CharField(
        label="Last, a free-text question",
        required=False,
        max_length=200,
        help_text="Such as “Why?”. Annotators may leave their answer blank.",
    )

    def __init__(self, data: QueryDict | None, layer: Layer) -> None:
        super().__init__(data)
        self.layer = layer
        layers = list(layer.project.layers.all())
        self.other_layers = {other.name: other for other in layers if other != layer}
        self.row_count = min(len(self.other_layers), MAX_QUESTION_COUNT - 1)
        self.condition_options: dict[str, ConditionOption] = {}
        condition_choices: list[Any] = [("", "Always")]
        for question_layer in [layer, *self.other_layers.values()]:
            options = {
                f"{question_layer.name}:{index}": ConditionOption(question_layer, labels, title)
                for index, (labels, title) in enumerate(_list_label_subsets(question_layer.guideline))
            }
            self.condition_options |= options
            group_choices = [(value, f"If {question_layer.name} {option.title}") for value, option in options.items()]
            condition_choices.append((question_layer.name.capitalize(), group_choices))
        layer_choices = [
            (name, f"{name.capitalize()}: {get_question_text(other.guideline)}")
            for name, other in self.other_layers.items()
        ]
        for index in range(self.row_count):
            self.fields[f"question_{index}"] = forms.ChoiceField(
                label=f"Question {index + 2}", choices=[("", "None"), *layer_choices], required=False
            )
        for name in [*(f"condition_{index}" for index in range(self.row_count)), "free_text_condition"]:
            self.fields[name] = forms.ChoiceField(label="Ask it", choices=condition_choices, required=False)

    @property
    def field_rows(self) -> list[tuple[forms.BoundField, forms.BoundField]]:
        rows = [(self[f"question_{index}"], self[f"condition_{index}"]) for index in range(self.row_count)]
        return [*rows, (self["free_text_prompt"], self["free_text_condition"])]

    def build_round_options(self) -> dict[str, Any]:
        """Return keyword arguments for `start_round`."""
        layers = [self.layer]
        subquestions = []
        for index in range(self.row_count):
            if name := self.cleaned_data[f"question_{index}"]:
                subquestions.append(
                    Subquestion(self.other_layers[name], self._build_condition(f"condition_{index}", layers))
                )
                layers.append(self.other_layers[name])
        free_text_question = None
        if prompt := self.cleaned_data["free_text_prompt"]:
            condition = self._build_condition("free_text_condition", layers)
            free_text_question = FreeTextQuestion(prompt=prompt, condition=condition)
        return {"subquestions": subquestions, "free_text_question": free_text_question}

    def _build_condition(self, field_name: str, earlier_layers: list[Layer]) -> Condition | None:
        option = self.condition_options.get(self.cleaned_data[field_name])
        if option is None:
            return None
        if option.layer not in earlier_layers:
            raise UserError(f"A question can depend on “{option.layer.name}” only if that is asked before it.")
        return Condition(question=earlier_layers.index(option.layer), labels=option.labels)


def _list_label_subsets(guideline: Guideline) -> list[tuple[list[str], str]]:
    """Return the subsets of labels that a condition can name on the page, each with its description."""
    labels = list(guideline.active_labels)
    if guideline.shape == Shape.SCALE:
        labels.sort(key=lambda label: float(label.key))
        keys = [label.key for label in labels]
        lower_bounds = [(keys[index:], f"is {keys[index]} or more") for index in range(1, len(keys))]
        return lower_bounds + [(keys[: index + 1], f"is {keys[index]} or less") for index in range(len(keys) - 1)]
    verb = "is" if guideline.shape == Shape.SINGLE else "includes"
    subsets = [([label.key], f"{verb} “{label.name}”") for label in labels]
    if guideline.shape == Shape.SINGLE and len(labels) > 2:
        for label in labels:
            subsets.append(([other.key for other in labels if other != label], f"is not “{label.name}”"))
    return subsets
