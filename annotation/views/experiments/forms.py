"""The form that starts an experiment."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from django import forms
from django.http import QueryDict

from annotation.models import Project, Run
from annotation.models.layer import VOTES_LAYER
from annotation.workflow.experiments.lifecycle import get_warm_start_options
from modeling.config import MAX_ENCODER_NAME_LENGTH, TFIDF
from modeling.options import BUDGET_OPTION_NAMES, NUMERIC_OPTIONS
from modeling.plan import ExperimentConfig
from modeling.presets import PRESETS
from modeling.recipes import RECIPES
from modeling.recipes.multi_view import AGREEMENT_TASK, SPANS_TASK, UNCERTAINTY_TASK


class PresetChoice(NamedTuple):
    name: str
    title: str
    summary: str
    needs_torch: bool = True


# The form offers the TF-IDF baseline as if it were a preset.
PRESET_CHOICES = [
    PresetChoice(TFIDF, "Baseline", "TF-IDF and logistic regression. Seconds.", needs_torch=False),
    *(PresetChoice(name, preset.title, preset.summary) for name, preset in PRESETS.items()),
]
_OPTION_LABELS = {"max_tokens": "Tokens per item"}
_OPTION_HELP_TEXTS = {
    "seeds": "5 or more for significance.",
    "epochs": "The best on dev is kept.",
    "batch_size": "Less needs less memory.",
    "max_tokens": "The rest is cut.",
    "learning_rate": "Such as 3e-5.",
    "frozen_share": "Of the layers. 0 trains all.",
}
_WEIGHT_FIELD_PREFIX = "weight-"
# The estimate request's URL contains every form field, so limit their number. The command and the API have no limit.
_MAX_METADATA_FIELDS = 24
_MAX_WARM_START_CHOICES = 100


@dataclass(frozen=True)
class SettingRow:
    name: str
    is_checked: bool
    # None while the form has an error.
    train_item_count: int | None = None

    @property
    def element_id(self) -> str:
        """It depends on `name` alone, so that hx-preserve keeps a change made while an estimate is loading."""
        return f"setting-{self.name.encode().hex()}"


class ExperimentForm(forms.Form):
    recipe = forms.ChoiceField(choices=[(name, name) for name in RECIPES], initial=next(iter(RECIPES)))
    preset = forms.ChoiceField(choices=[(preset.name, preset.name) for preset in PRESET_CHOICES])
    size_matched = forms.BooleanField(required=False)
    class_weights = forms.BooleanField(required=False, initial=True)
    average_seeds = forms.BooleanField(required=False)
    encoder = forms.CharField(
        required=False,
        max_length=MAX_ENCODER_NAME_LENGTH,
        help_text="A Hugging Face id, or a folder in DISSENSUS_HOME/encoders.",
    )

    def __init__(self, data: QueryDict | None, project: Project, **kwargs: Any) -> None:
        super().__init__(data, **kwargs)
        for name, option in NUMERIC_OPTIONS.items():
            field_class = forms.IntegerField if option.value_type is int else forms.FloatField
            self.fields[name] = field_class(
                label=_OPTION_LABELS.get(name),
                help_text=_OPTION_HELP_TEXTS.get(name, ""),
                required=False,
                min_value=option.min_value,
                max_value=option.max_value if name in BUDGET_OPTION_NAMES else None,
            )
        self.project = project
        layer_names = list(project.layers.values_list("name", flat=True))
        self.fields["layer"] = forms.ChoiceField(
            label="Labels to learn", choices=[(name, name) for name in layer_names], initial=VOTES_LAYER, required=False
        )
        self.fields["start_from"] = forms.TypedChoiceField(
            choices=_list_warm_start_choices(project),
            coerce=int,
            required=False,
            help_text="Or train an earlier experiment’s best encoder further.",
        )
        for task, title in _build_auxiliary_task_titles(project, layer_names).items():
            self.fields[_WEIGHT_FIELD_PREFIX + task] = forms.FloatField(label=title, required=False, min_value=0)

    def build_config(self) -> ExperimentConfig:
        values: dict[str, Any] = {name: value for name, value in self.cleaned_data.items() if value not in ("", None)}
        task_weights = {
            name.removeprefix(_WEIGHT_FIELD_PREFIX): value
            for name, value in values.items()
            if name.startswith(_WEIGHT_FIELD_PREFIX)
        }
        # If no weight is entered, the recipe selects the tasks, because only it knows which the training items allow.
        if task_weights:
            values["auxiliary"] = {task: weight for task, weight in task_weights.items() if weight}
        # The browser also submits the fields that CSS hides, so take only the options that apply.
        option_names = ("recipe", "layer", *RECIPES[values["recipe"]].option_names)
        options: dict[str, Any] = {name: values.get(name) for name in option_names}
        if values["preset"] == TFIDF:
            return ExperimentConfig.from_options(**options, default_encoder=TFIDF)
        options |= {name: values.get(name) for name in ("preset", "encoder", *NUMERIC_OPTIONS)}
        options["average_seeds"] = values["average_seeds"] or None  # If unchecked, the preset decides.
        options |= get_warm_start_options(self.project, values.get("start_from"), options["encoder"])
        return ExperimentConfig.from_options(**options)

    @property
    def skipped_settings(self) -> set[str]:
        """The settings whose checkbox was displayed and is unchecked."""
        if not isinstance(self.data, QueryDict):
            return set()
        return set(self.data.getlist("offered")) - set(self.data.getlist("setting"))

    @property
    def submitted_settings(self) -> list[SettingRow]:
        """The settings' checkboxes as submitted. Rendering them beside an error keeps the user's selection."""
        if not isinstance(self.data, QueryDict):
            return []
        skipped = self.skipped_settings
        return [SettingRow(name, name not in skipped) for name in dict.fromkeys(self.data.getlist("offered"))]

    @property
    def override_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in NUMERIC_OPTIONS]

    @property
    def weight_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in self.fields if name.startswith(_WEIGHT_FIELD_PREFIX)]


def _list_warm_start_choices(project: Project) -> list[tuple[int | str, str]]:
    """List the latest finished experiments that have stored weights."""
    runs = Run.objects.filter(experiment__project=project).exclude(weights="").exclude(experiment__report="")
    experiments = runs.order_by("-experiment").values_list("experiment", "experiment__recipe").distinct()
    choices: list[tuple[int | str, str]] = [("", "The encoder as published")]
    for experiment_id, recipe_name in experiments[:_MAX_WARM_START_CHOICES]:
        choices.append((experiment_id, f"{RECIPES[recipe_name].title}, no. {experiment_id}"))
    return choices


def _build_auxiliary_task_titles(project: Project, layer_names: list[str]) -> dict[str, str]:
    titles = {UNCERTAINTY_TASK: "Uncertainty", AGREEMENT_TASK: "Agreement level", SPANS_TASK: "Highlights"}
    for name in layer_names:
        if name != VOTES_LAYER:
            titles[f"layer:{name}"] = f"Layer “{name}”"
    for name in project.metadata_fields[:_MAX_METADATA_FIELDS]:
        titles[f"field:{name}"] = f"Field “{name}”"
    return titles
