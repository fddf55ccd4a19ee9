"""Select the judgments from which a statistic is computed."""

from dataclasses import dataclass, replace
from functools import cached_property
from operator import itemgetter
from typing import Any, NamedTuple, NotRequired, TypedDict

import numpy as np
from django.db.models import Count, Exists, OuterRef, QuerySet, Subquery
from django.db.models.lookups import IsNull

from annotation.agreement.ratings import CountMatrix, Ratings
from annotation.agreement.summary import AgreementStatistics, AgreementSummary
from annotation.agreement.tally import PatchedTally
from annotation.db.transactions import open_read_transaction
from annotation.models import Annotator, Judgment, Layer, Member, Round
from annotation.models.judgment import NOT_BLIND_FILTER, JudgmentQuerySet
from annotation.workflow.formatting import format_count
from annotation.workflow.labeling.blindness import build_hidden_filter, get_hidden_item_ids
from annotation.workflow.projects.annotators import AnnotatorExclusion, list_exclusions
from annotation.workflow.projects.project_setup import find_round
from annotation.workflow.rounds.subrounds import describe_conditional_round
from annotation.workflow.statistics.answers import BlindAnswers
from annotation.workflow.statistics.tallies import TallyLoader, is_tallied
from taxonomy.errors import UserError
from taxonomy.guideline import Guideline

SCHEME_LEVELS = ("subtype", "category")


class StatisticScope(TypedDict):
    """The description of its input data that accompanies every statistic."""

    project: str
    layer: str
    rounds: list[str]
    level: str
    by_model: bool
    withheld_items: int
    judgments_not_blind: int
    excluded: list[AnnotatorExclusion]
    # Only with anonymous votes: what they do not count toward, and why.
    anonymous_note: NotRequired[str]
    # Group name to label keys. Absent if the layer has no map.
    label_map: NotRequired[dict[str, list[str]]]
    # Only for a question that depends on an earlier answer: the condition, and how many items met it.
    condition_note: NotRequired[str]


class AgreementDocument(StatisticScope, AgreementStatistics):
    pass


class _AnnotatorRow(NamedTuple):
    is_anonymous: bool
    name: str
    pk: int
    group: str


@dataclass(frozen=True)
class JudgmentSelection:
    """The blind answers of `rounds`, with merges and the label map applied.

    `ratings.annotator` holds indexes into the three `annotator_*` lists.

    Those lists hold identified annotators only, and an anonymous vote has an index beyond them. A statistic that needs
    to know the annotator takes `without_anonymous_votes()` or `summary.identified_ratings`.
    """

    layer: Layer
    rounds: list[Round]
    viewer: Member | None
    level: str
    source: Ratings | PatchedTally
    annotator_names: list[str]
    annotator_ids: list[int]
    annotator_groups: list[str]
    withheld_items: int
    judgments_not_blind: int

    @cached_property
    def ratings(self) -> Ratings:
        """Every judgment. Prefer `count_matrix` or `summary.primary_patterns`, which a tally has without them."""
        return self.source.ratings if isinstance(self.source, PatchedTally) else self.source

    @property
    def count_matrix(self) -> CountMatrix:
        return self.summary.primary_patterns.count_matrix

    @property
    def judgment_count(self) -> int:
        return int(self.source.judgment_counts.sum())

    @property
    def anonymous_vote_count(self) -> int:
        return int(self.source.judgment_counts[len(self.annotator_names) :].sum())

    def without_anonymous_votes(self) -> "JudgmentSelection":
        if not self.anonymous_vote_count:
            return self
        return replace(self, source=self.ratings.remove_anonymous_votes(len(self.annotator_names)))

    def with_level(self, level: str) -> "JudgmentSelection":
        """Return the same judgments at `level`, one of `SCHEME_LEVELS`."""
        return self if level == self.level else self._other_level_selection

    @cached_property
    def _other_level_selection(self) -> "JudgmentSelection":
        """The copy has no reference to `self`: a cycle would keep the arrays in memory until garbage collection."""
        return replace(self, level="category" if self.level == "subtype" else "subtype")

    @cached_property
    def guideline(self) -> Guideline:
        """The scheme of `ratings`: the rounds' newest version, unless labels have been merged or mapped."""
        counted_guideline = self.layer.counted_guideline
        # A scale's levels and ties depend on its points, and must equal those of the outcomes.
        if counted_guideline.scale or counted_guideline.successors or self.version_guideline.successors:
            return counted_guideline
        return self.version_guideline

    @cached_property
    def version_guideline(self) -> Guideline:
        """The newest version under which the rounds' answers were given."""
        newest_round = max(self.rounds, key=lambda round: round.version_id, default=self.layer)
        return newest_round.version.guideline

    @cached_property
    def summary(self) -> AgreementSummary:
        return AgreementSummary(self.source, self.annotator_names, self.guideline, by_category=self.level == "category")

    @cached_property
    def scope(self) -> StatisticScope:
        scope: StatisticScope = {
            "project": self.layer.project.slug,
            "layer": self.layer.name,
            "rounds": [round.name for round in self.rounds],
            "level": self.level,
            "by_model": bool(self.rounds) and not any(round.has_people for round in self.rounds),
            "withheld_items": self.withheld_items,
            "judgments_not_blind": self.judgments_not_blind,
            "excluded": list_exclusions(self.layer.project, self.rounds),
        }
        if self.anonymous_vote_count:
            scope["anonymous_note"] = describe_anonymous_votes(self.anonymous_vote_count, self.judgment_count)
        if self.layer.label_map:
            scope["label_map"] = dict(sorted(self.layer.label_map.items(), key=itemgetter(1)))
        if condition_notes := [describe_conditional_round(round) for round in self.rounds if round.condition]:
            scope["condition_note"] = " ".join(condition_notes)
        return scope

    @cached_property
    def layer_scope(self) -> StatisticScope:
        """The scope of a statistic that uses all the layer's rounds."""
        rounds = list_countable_rounds(self.layer)
        withheld_outcomes = self.layer.outcomes.filter(item__in=get_hidden_item_ids(self.viewer, self.layer))
        return self.scope | {
            "rounds": [round.name for round in rounds],
            "by_model": bool(rounds) and not any(round.has_people for round in rounds),
            "withheld_items": withheld_outcomes.count(),
            "excluded": list_exclusions(self.layer.project, rounds),
        }

    @property
    def level_name(self) -> str:
        return self.level if self.guideline.categories else "label"

    @cached_property
    def agreement_document(self) -> AgreementDocument:
        return {**self.scope, **self.summary.compute_statistics()}

    def get_group_ratings(self, group: str, annotator_groups: list[str] | None = None) -> Ratings:
        """Return the ratings of the members of `group`. `annotator_groups` overrides `self.annotator_groups`."""
        is_member = np.array([name == group for name in annotator_groups or self.annotator_groups], dtype=bool)
        ratings = self.summary.identified_ratings
        return ratings.filter_judgments(is_member[ratings.annotator])


def select_judgments(
    *, layer: Layer, round_name: str = "", level: str = "subtype", viewer: Member | None = None
) -> JudgmentSelection:
    if level not in SCHEME_LEVELS:
        raise UserError(f"The level is {' or '.join(SCHEME_LEVELS)}, not “{level}”.")
    rounds = [find_round(layer, round_name, list_countable_rounds(layer))] if round_name else get_default_rounds(layer)
    return select_judgments_per_group(layer=layer, round_groups=[rounds], level=level, viewer=viewer)[0]


@open_read_transaction()
def select_judgments_per_group(
    *,
    layer: Layer,
    round_groups: list[list[Round]],
    level: str,
    viewer: Member | None,
    judgments: JudgmentQuerySet | None = None,
) -> list[JudgmentSelection]:
    """Return a selection for each group of rounds, with a constant number of queries.

    `judgments` replaces the counted judgments as the rows to select from.
    """
    rounds = [round for group in round_groups for round in group]
    tallied_groups = [group for group in round_groups if judgments is None and is_tallied(group)]
    if judgments is None:
        judgments = Judgment.objects.counted(with_retests=True)
    judgments = judgments.filter(round__in=rounds)
    withheld_judgments = judgments.filter(item__in=get_hidden_item_ids(viewer, layer))
    withheld_pairs = list(withheld_judgments.values_list("round", "item").distinct())
    visible_judgments = judgments.exclude(build_hidden_filter(viewer, layer))
    not_blind_counts = dict(visible_judgments.filter(NOT_BLIND_FILTER).values_list("round").annotate(count=Count("*")))
    annotator_rows = Annotator.objects.filter(project=layer.project_id).values_list(*_AnnotatorRow._fields)
    project_annotators = sorted(map(_AnnotatorRow._make, annotator_rows))
    project_annotator_ids = np.array([annotator.pk for annotator in project_annotators], dtype=np.int64)
    identified_count = sum(not annotator.is_anonymous for annotator in project_annotators)
    recounted_rounds = [round for group in round_groups if group not in tallied_groups for round in group]
    if tallied_groups:
        visible_judgments = visible_judgments.filter(round__in=recounted_rounds)
    blind_answers = BlindAnswers(visible_judgments, recounted_rounds)
    resolve_labels = layer.counted_guideline.resolve_merged_labels
    selections = []
    for round_group in round_groups:
        round_ids = {round.pk for round in round_group}
        withheld_item_ids = {item_id for round_id, item_id in withheld_pairs if round_id in round_ids}
        # A rank is an index into `project_annotators`: sorted by name, with placeholders last.
        source: Ratings | PatchedTally
        if round_group in tallied_groups:
            loader = TallyLoader(layer, round_group, project_annotator_ids, identified_count)
            source = loader.load_tally(withheld_item_ids, resolve_labels)
            ranks = source.active_ranks
        else:
            ratings = blind_answers.pool_rounds(round_group, project_annotator_ids).recode_answers(resolve_labels)
            ranks = np.flatnonzero(ratings.judgment_counts)
            source = replace(ratings, annotator=(np.cumsum(ratings.judgment_counts > 0) - 1)[ratings.annotator])
        annotators = [project_annotators[rank] for rank in ranks.tolist() if rank < identified_count]
        selection = JudgmentSelection(
            layer=layer,
            rounds=round_group,
            viewer=viewer,
            level=level,
            source=source,
            annotator_names=[annotator.name for annotator in annotators],
            annotator_ids=[annotator.pk for annotator in annotators],
            annotator_groups=[annotator.group for annotator in annotators],
            withheld_items=len(withheld_item_ids),
            judgments_not_blind=sum(not_blind_counts.get(round_id, 0) for round_id in round_ids),
        )
        selections.append(selection)
    return selections


def describe_anonymous_votes(anonymous_count: int, judgment_count: int) -> str:
    subject = "The votes are anonymous"
    if anonymous_count < judgment_count:
        verb = "is" if anonymous_count == 1 else "are"
        subject = f"Of {judgment_count:,} judgments, {anonymous_count:,} {verb} anonymous"
    return (
        f"{subject}: the file did not say who voted. Anonymous votes count toward levels, Fleiss’ kappa, alpha and AC1."
        " Cohen’s kappa, competence and comparisons of annotators need to know who voted, and leave them out."
    )


def format_label_map(label_map: dict[str, list[str]]) -> str:
    groups = "; ".join(f"{', '.join(keys)} as “{name}”" for name, keys in label_map.items())
    return f"A label map counts {groups}."


def format_caveats(scope: StatisticScope) -> list[str]:
    """Return a sentence on the label map, and for each kind of data that a statistic excludes."""
    sentences = []
    if "label_map" in scope:
        sentences.append(format_label_map(scope["label_map"]))
    if "condition_note" in scope:
        sentences.append(scope["condition_note"])
    if scope["excluded"]:
        exclusions = "; ".join(f"{exclusion['annotator']} ({exclusion['reason']})" for exclusion in scope["excluded"])
        sentences.append(f"Excluded: {exclusions}.")
    if scope["withheld_items"]:
        items = format_count(scope["withheld_items"], "item")
        sentences.append(f"These figures leave out {items} that you have yet to label, so that you label blind.")
    if scope["judgments_not_blind"]:
        answers = format_count(scope["judgments_not_blind"], "answer")
        sentences.append(
            f"Not blind: {answers} given or changed when another's view or a suggestion could be seen. "
            "Only what came before counts."
        )
    return sentences


def get_default_rounds(layer: Layer) -> list[Round]:
    """Return a majority-vote layer's main and imported rounds if they overlap; else the latest round with overlap."""
    rounds = list_countable_rounds(layer)
    has_judgments = Exists(Judgment.objects.counted().filter(round=OuterRef("pk")))
    answered_rounds = list(_get_countable_rounds(layer).filter(has_judgments, has_people=True))
    # Model rounds are the default only while no person has a judgment.
    if answered_rounds:
        rounds = [round for round in rounds if round.has_people]
    pooled_rounds = [round for round in rounds if layer.by_majority and round.kind in Round.POOLED_KINDS]
    pooled_rounds = [round for round in pooled_rounds if round in answered_rounds] or pooled_rounds
    if _has_overlap(pooled_rounds):
        return pooled_rounds
    if latest_round := get_rounds_with_overlap(layer).filter(pk__in=[round.pk for round in rounds]).last():
        return [latest_round]
    return pooled_rounds or rounds[-1:]


def list_countable_rounds(layer: Layer) -> list[Round]:
    return list(_get_countable_rounds(layer))


def get_rounds_with_overlap(layer: Layer) -> QuerySet[Round]:
    return _get_countable_rounds(layer).filter(
        Exists(_get_overlapping_items(Judgment.objects.filter(round=OuterRef("pk"))))
    )


def _get_countable_rounds(layer: Layer) -> QuerySet[Round]:
    return layer.rounds.exclude(kind__in=[*Round.UNCOUNTED_KINDS, Round.Kind.EXTRA]).select_related("version")


def _has_overlap(rounds: list[Round]) -> bool:
    """Grouping by item would sort all the judgments of several rounds before it returns the first group."""
    blind_judgments = Judgment.objects.counted().exclude(blind_answer="").filter(round__in=rounds)
    peer_judgments = blind_judgments.filter(item=OuterRef("item")).exclude(annotator=OuterRef("annotator"))
    # With `Exists`, PostgreSQL may hash the whole table for a join.
    return blind_judgments.filter(IsNull(Subquery(peer_judgments.values("pk")[:1]), False)).exists()


def _get_overlapping_items(judgments: JudgmentQuerySet) -> QuerySet[Judgment, Any]:
    """Return the items with blind answers from two or more annotators."""
    blind_judgments = judgments.counted().exclude(blind_answer="")
    return blind_judgments.values("item").annotate(votes=Count("annotator", distinct=True)).filter(votes__gt=1)
