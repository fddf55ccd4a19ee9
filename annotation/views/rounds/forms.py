"""Forms that start a round."""

import secrets
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

from django import forms
from django.core.exceptions import ValidationError
from django.http import QueryDict

from annotation.agreement.descriptions import HEADLINE_NAMES
from annotation.agreement.summary import get_headline_key
from annotation.models import Layer, Member, Round
from annotation.models.layer import REASONS_LAYER
from annotation.views.rounds.question_form import QuestionsForm
from annotation.workflow.experiments import model_suggestions
from annotation.workflow.items import evidence
from annotation.workflow.items.item_queries import list_splits
from annotation.workflow.rounds import draws, lifecycle, practice, sampling
from annotation.workflow.statistics.trends import estimate_kappa_margin
from annotation.workflow.studies.links import MAX_ITEM_LIMIT

FILTER_FIELD_NAMES = ("split", "label", "metadata_field", "metadata_value")
DEFAULT_PILOT_STRATUM_SIZE = 100
DEFAULT_PRACTICE_ITEM_COUNT = 20
# In the `draw` field, a value of `Sample.likeliest` follows this prefix. Any other value is a `Sample.draw`.
LIKELIEST_PREFIX = "likeliest:"
FIELD_NAME_BY_STRATUM = {"A0": "a0", "A+": "a_plus", "A++": "a_plus_plus", sampling.ANY_STRATUM: "items"}


class MemberOption(NamedTuple):
    member: Member
    is_selected: bool


class MarginEstimate(NamedTuple):
    # The number of items that would get two or more judgments.
    item_count: int
    rater_count: int
    # The half-width of the coefficient's 95% interval, or None if agreement cannot be measured.
    margin: float | None
    is_blind: bool


class BaseRoundForm(forms.Form):
    """The fields that all kinds of round share."""

    name = forms.CharField(max_length=100)
    seed = forms.IntegerField(min_value=0, max_value=2**31, help_text="The same seed draws the same sample.")
    shows_votes = forms.BooleanField(label="Show the vote split", required=False, initial=True)
    shows_context = forms.BooleanField(label="Show context", required=False)

    def __init__(self, data: QueryDict | None, layer: Layer, kind: str) -> None:
        super().__init__(
            data, initial={"name": lifecycle.generate_round_name(layer, kind), "seed": secrets.randbelow(10_000)}
        )
        self.layer = layer
        self.kind = kind
        self.members = list(
            layer.project.members.filter(annotator__exclusion="")
            .select_related("annotator")
            .order_by("role", "annotator__name")
        )
        self.fields["people"] = forms.TypedMultipleChoiceField(
            choices=[(member.pk, "") for member in self.members],
            coerce=int,
            initial=[member.pk for member in self.members if not member.is_lead],
            error_messages={"required": "Choose the people who will label."},
        )
        self.available_counts: dict[str, int] = {}

    @property
    def stratum_fields(self) -> list[forms.BoundField]:
        return [self[FIELD_NAME_BY_STRATUM[stratum]] for stratum in self.available_counts]

    @property
    def is_stratified(self) -> bool:
        return "A0" in self.available_counts

    @property
    def member_options(self) -> list[MemberOption]:
        selected_ids = {str(pk) for pk in self["people"].value() or ()}
        return [MemberOption(member, str(member.pk) in selected_ids) for member in self.members]

    @property
    def selected_members(self) -> list[Member]:
        return [option.member for option in self.member_options if option.is_selected]

    @property
    def more_option_names(self) -> list[str]:
        return ["name", "seed"]

    @property
    def uses_more_options(self) -> bool:
        """Whether an error or a submitted value is under "More options", which must then be open."""
        return self.has_error("name") or self.has_error("seed")

    def add_stratum_field(self, stratum: str, available_count: int, initial: int) -> None:
        self.available_counts[stratum] = available_count
        self.fields[FIELD_NAME_BY_STRATUM[stratum]] = forms.IntegerField(
            label="Items" if stratum == sampling.ANY_STRATUM else f"{stratum} items",
            min_value=0,
            required=False,
            initial=initial,
            help_text=f"{available_count:,} available",
        )

    def get_common_arguments(self) -> dict[str, Any]:
        arguments = {name: self.cleaned_data[name] for name in ("name", "shows_votes", "shows_context")}
        return arguments | {"layer": self.layer, "members": self.selected_members}


class PracticeRoundForm(BaseRoundForm):
    pass_mark = forms.IntegerField(
        label="Pass mark, in percent", min_value=1, max_value=100, required=False, help_text="Empty requires none."
    )

    def __init__(self, data: QueryDict | None, layer: Layer) -> None:
        super().__init__(data, layer, Round.Kind.PRACTICE)
        available_count = len(practice.find_practice_items(layer, self.selected_members))
        self.add_stratum_field(sampling.ANY_STRATUM, available_count, min(available_count, DEFAULT_PRACTICE_ITEM_COUNT))

    def start_round(self) -> Round:
        data = self.cleaned_data
        return practice.start_practice(
            item_count=data["items"] or 0, seed=data["seed"], pass_mark=data["pass_mark"], **self.get_common_arguments()
        )


class SampledRoundForm(BaseRoundForm):
    """A pilot or a main round. `same_as` reuses that round's items, and `again` relabels items of changed labels."""

    def __init__(
        self, data: QueryDict | None, layer: Layer, kind: str, same_as: Round | None, again: bool, draw: str = ""
    ) -> None:
        super().__init__(data, layer, kind)
        self.same_as = same_as
        self.questions_form = QuestionsForm(data, layer)
        if kind == Round.Kind.MAIN:
            self.fields["item_limit"] = forms.IntegerField(
                label="Items for each person", min_value=1, max_value=MAX_ITEM_LIMIT, required=False
            )
            self.fields["people"].required = not self["item_limit"].value()
            self.fields["judgments_wanted"] = forms.IntegerField(
                label="Judgments per item",
                min_value=1,
                max_value=1000,
                initial=max(min(3, len(self.selected_members)), 1) if layer.by_majority else 1,
            )
            self.fields["double_share"] = forms.IntegerField(
                label="Percent labelled once more",
                min_value=0,
                max_value=100,
                required=False,
                help_text="To measure agreement.",
            )
        self._add_filter_fields()
        self._add_evidence_fields()
        if not (same_as or again):
            self._add_draw_fields(draw)
        if again:
            self.fields["again"] = forms.MultipleChoiceField(
                choices=[(label.key, label.name) for label in layer.guideline.labels],
                initial=sampling.list_changed_labels(layer),
                widget=forms.CheckboxSelectMultiple,
            )
        if same_as:
            earlier_annotator_ids = set(same_as.participants.values_list("annotator_id", flat=True))
            self.initial["people"] = [
                member.pk
                for member in self.members
                if not member.is_lead and member.annotator_id not in earlier_annotator_ids
            ]
        for stratum, available_count in sampling.count_available_items(layer, kind, self.candidate_sample).items():
            self.add_stratum_field(stratum, available_count, self._get_initial_count(stratum, available_count))

    def is_valid(self) -> bool:
        return super().is_valid() and self.questions_form.is_valid()

    @cached_property
    def candidate_sample(self) -> sampling.Sample:
        """The sampling parameters from the valid filter fields, even while other fields are invalid."""
        filters: dict[str, Any] = {name: str(self._get_valid_value(name) or "") for name in FILTER_FIELD_NAMES}
        draw = str(self._get_valid_value("draw") or "")
        likeliest = draw.removeprefix(LIKELIEST_PREFIX) if draw.startswith(LIKELIEST_PREFIX) else ""
        return sampling.Sample(
            same_as=self.same_as.pk if self.same_as else None,
            again=tuple(self._get_valid_value("again") or ()),
            likeliest=likeliest,
            ranking=model_suggestions.rank_item_keys(self.layer, likeliest) if likeliest else (),
            draw="" if likeliest else draw,
            **filters,
        )

    @property
    def filter_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in FILTER_FIELD_NAMES if name in self.fields]

    @property
    def has_active_filter(self) -> bool:
        sample = self.candidate_sample
        return bool(sample.split or sample.label or sample.metadata_field)

    @property
    def more_option_names(self) -> list[str]:
        names = ["study link"] if "item_limit" in self.fields else []
        return [*names, "several questions", *super().more_option_names]

    @property
    def uses_more_options(self) -> bool:
        has_values = self.is_bound and (bool(self.data.get("item_limit")) or self.questions_form.has_changed())
        return has_values or super().uses_more_options

    @property
    def preview_selectors(self) -> str:
        """The `hx-select-oob` value: the elements that htmx refreshes when an input changes."""
        # Another draw has other strata.
        help_text_selectors = [f"#id_{name}_helptext" for name in FIELD_NAME_BY_STRATUM.values()]
        return ",".join(["#forecast", *help_text_selectors])

    @property
    def headline_name(self) -> str:
        return HEADLINE_NAMES[get_headline_key(self.layer.counted_guideline.scale)]

    @property
    def margin_estimate(self) -> MarginEstimate:
        item_count = sum(
            self._get_valid_value(FIELD_NAME_BY_STRATUM[stratum]) or 0 for stratum in self.available_counts
        )
        if self.kind == Round.Kind.PILOT:
            rater_count = len(self.selected_members)
        else:
            rater_count = self._get_valid_value("judgments_wanted") or 1
            if rater_count < 2:
                item_count = round(item_count * (self._get_valid_value("double_share") or 0) / 100)
                rater_count = 2
        return MarginEstimate(
            item_count=item_count,
            rater_count=rater_count,
            margin=estimate_kappa_margin(self.layer, item_count, rater_count),
            is_blind=not self._get_valid_value("shows_suggestions"),
        )

    def start_round(self) -> Round:
        data = self.cleaned_data
        question_options = self.questions_form.build_round_options()
        if data["name"] == self.initial["name"]:
            other_layers = [subquestion.layer for subquestion in question_options["subquestions"]]
            data["name"] = lifecycle.generate_round_name(self.layer, self.kind, other_layers)
        counts = {stratum: data.get(FIELD_NAME_BY_STRATUM[stratum]) or 0 for stratum in self.available_counts}
        return lifecycle.start_round(
            kind=self.kind,
            sample=replace(self.candidate_sample, counts=counts, seed=data["seed"]),
            judgments_wanted=data.get("judgments_wanted"),
            item_limit=data.get("item_limit"),
            **question_options,
            double_share=(data.get("double_share") or 0) / 100,
            shows_explanations=bool(data.get("shows_explanations")),
            split_by=data.get("split_by", ""),
            suggestions=model_suggestions.load_suggestions(self.layer) if data.get("shows_suggestions") else None,
            **self.get_common_arguments(),
        )

    def _get_initial_count(self, stratum: str, available_count: int) -> int:
        if stratum == "A++":
            return 0
        if self.same_as or (self.kind == Round.Kind.MAIN and not self._get_valid_value("draw")):
            return available_count
        return min(DEFAULT_PILOT_STRATUM_SIZE, available_count)

    def _add_draw_fields(self, initial_draw: str) -> None:
        rankings = model_suggestions.get_ranking_titles(self.layer)
        choices = list(draws.get_draw_titles(self.layer).items())
        choices += [(LIKELIEST_PREFIX + target, title) for target, title in rankings.items()]
        if choices:
            self.fields["draw"] = forms.ChoiceField(
                label="Draw",
                choices=[("", "At random"), *choices],
                required=False,
                initial=initial_draw,
                help_text="Only a random sample’s agreement holds for the other items.",
            )
        if rankings and self.kind == Round.Kind.MAIN and self.layer.name == REASONS_LAYER:
            self.fields["shows_suggestions"] = forms.BooleanField(label="Show a model’s suggestion", required=False)

    def _add_evidence_fields(self) -> None:
        if not self.layer.explains:
            return
        if evidence.has_explanations(self.layer.explains):
            self.fields["shows_explanations"] = forms.BooleanField(
                label="Show the voters’ explanations and highlights", required=False
            )
        if titles := evidence.get_split_titles(self.layer):
            self.fields["split_by"] = forms.ChoiceField(
                label="Split the votes by",
                choices=[("", "Nothing"), *titles.items()],
                required=False,
                help_text="No group of fewer than three voters is shown.",
            )

    def _add_filter_fields(self) -> None:
        project = self.layer.project
        votes_layer = self.layer.explains or self.layer
        label_choices = [(label.key, label.name) for label in votes_layer.counted_guideline.unmerged_labels]
        self._add_filter_field("split", "Split", [(split, split) for split in list_splits(project)])
        self._add_filter_field("label", f"Final label of the {votes_layer.name}", label_choices)
        self._add_filter_field("metadata_field", "Field", [(field, field) for field in project.metadata_fields])
        if project.metadata_fields:
            self.fields["metadata_value"] = forms.CharField(label="Its value", required=False, max_length=200)

    def _add_filter_field(self, name: str, label: str, choices: list[tuple[str, str]]) -> None:
        if choices:
            self.fields[name] = forms.ChoiceField(label=label, choices=[("", "Any"), *choices], required=False)

    def _get_valid_value(self, name: str) -> Any:
        try:
            return self.fields[name].clean(self[name].value())
        except (KeyError, ValidationError):
            return None
