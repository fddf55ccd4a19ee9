"""The counts and states that a project's overview page and checklist show."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from django.db.models import Count, Exists, OuterRef, Q

from annotation.db.bulk import count_rows_up_to
from annotation.models import Judgment, Layer, Member, Outcome, Round, Slot
from annotation.models.judgment import SKIPPED_FILTER
from annotation.models.layer import REASONS_LAYER, VOTES_LAYER
from annotation.workflow.adjudication.outcome_counts import count_outcomes
from annotation.workflow.adjudication.resolving import count_queue_items
from annotation.workflow.items.item_count import count_project_items
from annotation.workflow.labeling.blindness import get_hidden_item_ids
from annotation.workflow.projects.annotators import get_annotators_in_rounds, has_anonymous_votes
from annotation.workflow.projects.project_setup import get_main_layer, has_custom_reasons
from annotation.workflow.rounds.progress import count_answers_by_round
from taxonomy.levels import AGREEMENT_LEVELS, DISPUTED_LEVELS
from taxonomy.normalization import is_number


class LevelCounts(NamedTuple):
    level: str
    item_count: int
    # Packed final label ("" for a tie) to its item count.
    counts_by_label: dict[str, int]


@dataclass
class ProjectOverview:
    viewer: Member

    @cached_property
    def layers_by_name(self) -> dict[str, Layer]:
        return {layer.name: layer for layer in self.viewer.project.layers.all()}

    @property
    def votes_layer(self) -> Layer | None:
        return self.layers_by_name.get(VOTES_LAYER)

    @property
    def reasons_layer(self) -> Layer:
        return self.layers_by_name[REASONS_LAYER]

    @cached_property
    def main_layer(self) -> Layer:
        return get_main_layer(self.viewer.project)

    @cached_property
    def item_count(self) -> int:
        return count_project_items(self.viewer.project)

    @cached_property
    def vote_count(self) -> int:
        """The number of votes. Those of models count only if no person has voted."""
        total_count = count_answers_by_round(self._vote_rounds).total()
        if not self.voter_counts[True] or self.voters_are_models:
            return total_count
        model_votes = Judgment.objects.filter(round__in=self._vote_rounds, annotator__is_model=True)
        return total_count - model_votes.exclude(SKIPPED_FILTER).count()

    @property
    def voters_are_models(self) -> bool:
        return set(self.voter_counts) == {True} and not self.has_anonymous_votes

    @property
    def voter_count(self) -> int:
        return self.voter_counts[self.voters_are_models]

    @cached_property
    def voter_counts(self) -> Counter[bool]:
        """The number of annotators in the votes layer, keyed by `is_model`."""
        voters = get_annotators_in_rounds(self.viewer.project, self._vote_rounds)
        return Counter(dict(voters.values_list("is_model").annotate(count=Count("*"))))

    @cached_property
    def has_anonymous_votes(self) -> bool:
        return has_anonymous_votes(self.viewer.project, self._vote_rounds)

    @cached_property
    def level_counts(self) -> list[LevelCounts]:
        if self.votes_layer is None:
            return []
        group_counts = count_outcomes(self.votes_layer, set(get_hidden_item_ids(self.viewer, self.votes_layer)))
        label_counts_by_level = {level: Counter[str]() for level in AGREEMENT_LEVELS}
        for group, item_count in sorted(group_counts.items()):
            if group.level in label_counts_by_level:
                label_counts_by_level[group.level][group.final] += item_count
        return [LevelCounts(level, sum(counts.values()), counts) for level, counts in label_counts_by_level.items()]

    @property
    def disputed_count(self) -> int:
        return sum(row.item_count for row in self.level_counts if row.level in DISPUTED_LEVELS)

    @property
    def has_levels(self) -> bool:
        return any(row.item_count for row in self.level_counts)

    @property
    def is_reasons_only(self) -> bool:
        """Whether the team labels reasons on items without votes. With the built-in guideline, this needs a round."""
        if self.main_layer != self.reasons_layer or not self.item_count or self.vote_count:
            return False
        return bool(self.team_rounds) or has_custom_reasons(self.reasons_layer)

    @cached_property
    def final_reason_counts(self) -> Counter[bool]:
        """The number of final labels in the reasons layer, keyed by `by_model`."""
        counts = Counter[bool]()
        for group, item_count in count_outcomes(self.reasons_layer).items():
            if group.final:
                counts[group.by_model] += item_count
        return counts

    @property
    def is_main_labeling_done(self) -> bool:
        """Whether a main round has an answer on every item, or imported reasons cover the expected items."""
        if self.active_round and self.active_round.kind == Round.Kind.MAIN:
            return False
        for round in self.team_rounds:
            answers = round.judgments.filter(item=OuterRef("item"))
            if round.kind == Round.Kind.MAIN and not round.slots.filter(~Exists(answers), missing__gt=0).exists():
                return True
        if not any(round.kind == Round.Kind.IMPORT for round in self.team_rounds):
            return False
        unresolved_count = count_rows_up_to(self.reasons_layer.outcomes.filter(final=""))
        expected_count = self.disputed_count if self.has_levels else self.item_count
        return self.final_reason_counts.total() + unresolved_count >= expected_count

    @cached_property
    def conflict_count(self) -> int:
        return count_queue_items(layer=self.main_layer, viewer=self.viewer)[Outcome.Queue.CONFLICT]

    @cached_property
    def team_rounds(self) -> list[Round]:
        """The main layer's rounds, except practice rounds, retests, a language model's rounds and imported votes.

        A round that was closed with no answer is omitted too.
        """
        rounds = self.main_layer.rounds.exclude(kind__in=[*Round.UNCOUNTED_KINDS, Round.Kind.MODEL])
        rounds = rounds.filter(Q(is_open=True) | Exists(Judgment.objects.filter(round=OuterRef("pk"))))
        return [round for round in rounds if self.main_layer == self.reasons_layer or round.kind != Round.Kind.IMPORT]

    @cached_property
    def active_round(self) -> Round | None:
        incomplete_slots = Slot.objects.filter(round=OuterRef("pk"), missing__gt=0)
        open_rounds = self.main_layer.rounds.filter(Exists(incomplete_slots), is_open=True)
        return open_rounds.exclude(kind__in=Round.UNCOUNTED_KINDS).last()

    @property
    def has_unnamed_labels(self) -> bool:
        return self.votes_layer is not None and has_numeric_label_names(self.votes_layer)

    @cached_property
    def _vote_rounds(self) -> list[Round]:
        return list(self.votes_layer.rounds.exclude(kind__in=Round.UNCOUNTED_KINDS)) if self.votes_layer else []


def has_numeric_label_names(layer: Layer) -> bool:
    """Return whether every label name is still a number from an imported file."""
    guideline = layer.guideline
    return guideline.shape != "scale" and all(is_number(label.name) for label in guideline.labels)
