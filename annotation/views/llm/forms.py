from typing import Any

from django import forms
from django.http import QueryDict

from annotation.models import Layer
from annotation.workflow.llm import planning
from annotation.workflow.projects.project_setup import has_explained_levels


def _get_range_arguments(name: str) -> dict[str, Any]:
    return dict(zip(("min_value", "max_value"), planning.OPTION_RANGES[name], strict=True))


class JobOptionsForm(forms.Form):
    """Its fields are named as in `JobOptions`."""

    round = forms.ChoiceField(label="Items", required=False)
    model = forms.CharField(
        label="Model", max_length=planning.MAX_MODEL_NAME_LENGTH, help_text="Its name on the server."
    )
    limit = forms.IntegerField(
        label="At most", required=False, help_text="A random sample. Empty for all.", **_get_range_arguments("limit")
    )
    temperature = forms.FloatField(
        required=False, initial=0, help_text="Empty for the server’s default.", **_get_range_arguments("temperature")
    )
    max_tokens = forms.IntegerField(
        label="Tokens per reply",
        initial=planning.DEFAULT_MAX_TOKENS,
        help_text="A reasoning model needs more.",
        **_get_range_arguments("max_tokens"),
    )
    concurrency = forms.IntegerField(
        label="Requests in flight",
        initial=planning.DEFAULT_CONCURRENCY,
        help_text="Fewer for a slow server.",
        **_get_range_arguments("concurrency"),
    )

    def __init__(self, data: QueryDict | None, layer: Layer, is_trial: bool, round_name: str) -> None:
        initial: dict[str, Any] = {"round": round_name}
        if last_job := layer.llm_jobs.order_by("pk").last():
            initial["model"] = last_job.model_name
            initial |= {name: getattr(last_job, name) for name in ("temperature", "max_tokens", "concurrency")}
        super().__init__(data, initial=initial)
        self.is_trial = is_trial
        if is_trial:
            default_title = "All adjudicated items"
        elif has_explained_levels(layer):
            default_title = "Disputed items with no final label"
        else:
            default_title = "Items with no final label"
        round_choices = [(round.name, f"The round “{round.name}”") for round in planning.list_source_rounds(layer)]
        self.fields["round"].choices = [("", default_title), *round_choices]  # type: ignore[attr-defined]

    @property
    def advanced_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in ("temperature", "max_tokens", "concurrency")]

    @property
    def has_advanced_errors(self) -> bool:
        return any(field.errors for field in self.advanced_fields)

    def build_options(self) -> planning.JobOptions:
        return planning.JobOptions(**self.cleaned_data, draft=self.is_trial)
