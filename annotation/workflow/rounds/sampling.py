"""Selecting the candidate items of a new round, and drawing its sample."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from django.db.models import Count, Exists, OuterRef, Q, QuerySet

from annotation.models import Item, Judgment, Layer, Outcome, Round, Slot
from annotation.models.item import ItemQuerySet
from annotation.workflow.adjudication.outcome_counts import count_outcomes
from annotation.workflow.items.item_count import count_project_items
from annotation.workflow.projects.project_setup import has_explained_levels
from annotation.workflow.rounds.draws import compute_item_scores
from taxonomy.diff import find_affected_labels
from taxonomy.errors import UserError
from taxonomy.levels import AGREEMENT_LEVELS

# The only stratum of a sample that is not stratified by agreement level.
ANY_STRATUM = "any"


@dataclass(frozen=True)
class Sample:
    """The sampling parameters of a round."""

    # The number of items to draw from each stratum.
    counts: dict[str, int] = field(default_factory=dict)
    seed: int = 0
    split: str = ""
    # Only items with this final label in the votes layer.
    label: str = ""
    metadata_field: str = ""
    metadata_value: str = ""
    # Only items of the round with this id.
    same_as: int | None = None
    # Only items with one of these labels in an answer under an older guideline version.
    again: tuple[str, ...] = ()
    # If set, take the first items of `ranking` instead of random ones. It names the target: disputes, or a label.
    likeliest: str = ""
    # Item keys, in descending order of a model's probability. It is not stored.
    ranking: Sequence[str] = ()
    # If set, take the items that this draw scores highest instead of random ones. See draws.py.
    draw: str = ""

    def to_dict(self) -> dict[str, Any]:
        """Return the parameters for `Round.sample`. The keys are a stored format, and empty filters are omitted."""
        values = {
            "counts": self.counts,
            "seed": self.seed,
            "split": self.split,
            "label": self.label,
            "metadata_field": self.metadata_field,
            "metadata_value": self.metadata_value,
            "same_as": self.same_as,
            "again": self.again,
            "likeliest": self.likeliest,
            "draw": self.draw,
        }
        nonempty_values = {name: value for name, value in values.items() if value}
        counts = {stratum: count for stratum, count in self.counts.items() if count}
        return nonempty_values | {"counts": counts, "seed": self.seed}

    def get_strata(self, layer: Layer) -> tuple[str, ...]:
        if self.same_as or self.again or self.draw or not has_explained_levels(layer):
            return (ANY_STRATUM,)
        return AGREEMENT_LEVELS[::-1]


class DrawnSample(NamedTuple):
    # In claim order.
    item_ids: list[int]
    # The number of candidate items in each requested stratum. It is stored in `Round.sample`.
    pool_sizes: dict[str, int]


def count_available_items(layer: Layer, kind: str, sample: Sample) -> dict[str, int]:
    """Return the number of candidate items in each stratum."""
    items = get_candidate_items(layer, kind, sample)
    strata = sample.get_strata(layer)
    if sample.likeliest:
        ranked_keys = set(sample.ranking)
        return {stratum: len(ranked_keys & _load_stratum_items(items, layer, stratum).keys()) for stratum in strata}
    if sample.draw:
        return {ANY_STRATUM: len(compute_item_scores(layer, sample.draw).keys() & items.values_list("pk", flat=True))}
    if not (sample.same_as or sample.again or sample.split or sample.label or sample.metadata_field):
        return _count_unfiltered_items(layer, kind, sample, strata)
    if strata == (ANY_STRATUM,):
        return {ANY_STRATUM: items.count()}
    levels = items.filter(outcomes__layer=layer.explains_id).values_list("outcomes__level")
    counts_by_level = dict(levels.annotate(count=Count("pk")))
    return {level: counts_by_level.get(level, 0) for level in strata}


def _count_unfiltered_items(layer: Layer, kind: str, sample: Sample, strata: tuple[str, ...]) -> dict[str, int]:
    """Subtract the excluded items from stored totals, instead of testing each item of the project."""
    items = Item.objects.filter(project=layer.project_id)
    excluded_ids = set(items.filter(texts=[]).values_list("pk", flat=True))
    excluded_ids.update(items.filter(key__in=layer.get_published_case_keys()).values_list("pk", flat=True))
    for rows in _list_excluding_rows(layer, kind, sample):
        # With DISTINCT, SQLite would scan the index by item of all layers.
        excluded_ids.update(rows.values_list("item_id", flat=True))
    if layer.explains is None or strata == (ANY_STRATUM,):
        return {ANY_STRATUM: count_project_items(layer.project) - len(excluded_ids)}
    group_counts = count_outcomes(layer.explains, excluded_ids)
    return {level: sum(count for group, count in group_counts.items() if group.level == level) for level in strata}


def draw_sample(layer: Layer, kind: str, sample: Sample) -> DrawnSample:
    generator = random.Random(sample.seed)
    item_ids: list[int] = []
    pool_sizes = {}
    scores = compute_item_scores(layer, sample.draw) if sample.draw else {}
    for stratum, count in sorted(sample.to_dict()["counts"].items()):
        ids_by_key = _load_stratum_items(get_candidate_items(layer, kind, sample), layer, stratum)
        # Sorted by key, so that a seed draws the same items for any import order and database.
        ordered_keys = sample.ranking if sample.likeliest else sorted(ids_by_key)
        candidate_ids = [ids_by_key[key] for key in ordered_keys if key in ids_by_key]
        if sample.draw:
            # The sort is stable, so the seed breaks ties.
            generator.shuffle(candidate_ids)
            candidate_ids = sorted(filter(scores.__contains__, candidate_ids), key=lambda item_id: -scores[item_id])
        if count > len(candidate_ids):
            noun = "items" if stratum == ANY_STRATUM else f"{stratum} items"
            raise UserError(f"You asked for {count:,} {noun}, but only {len(candidate_ids):,} are available.")
        pool_sizes[stratum] = len(candidate_ids)
        if sample.likeliest or sample.draw:
            item_ids += candidate_ids[:count]
        else:
            item_ids += generator.sample(candidate_ids, count)
    if not item_ids:
        raise UserError("Ask for at least one item.")
    # Shuffle the strata together, so that fatigue and learning effects are not confounded with one of them.
    generator.shuffle(item_ids)
    return DrawnSample(item_ids, pool_sizes)


def get_candidate_items(layer: Layer, kind: str, sample: Sample) -> QuerySet[Item]:
    """Return the items that match the filters of `sample`.

    Items in earlier rounds of `kind` are excluded, as are those whose answer a practice round or the guideline reveals.
    """
    items = layer.project.items.exclude(texts=[]).exclude(key__in=layer.get_published_case_keys())
    items = items.filter(_build_not_exists_filter(_list_excluding_rows(layer, kind, sample)))
    if sample.same_as:
        items = items.exclude(_build_not_exists_filter(_list_round_rows(layer.rounds.filter(pk=sample.same_as))))
    elif sample.again:
        items = items.filter(_build_old_answers_filter(layer, sample.again))
    return filter_population(items, layer, sample)


def _list_excluding_rows(layer: Layer, kind: str, sample: Sample) -> list[QuerySet[Any]]:
    """An item that has a row in one of the returned querysets is not a candidate."""
    querysets = _list_round_rows(layer.rounds.filter(kind=Round.Kind.PRACTICE))
    if kind == Round.Kind.PILOT:
        # The pilot's participants could see the item's suggestion in the other round.
        querysets += _list_round_rows(layer.rounds.filter(shows_suggestions=True))
    if sample.same_as:
        return querysets
    if sample.again:
        return querysets + _list_round_rows(layer.rounds.filter(version=layer.version, kind__in=Round.POOLED_KINDS))
    if kind == Round.Kind.MAIN:
        return querysets + _list_resolved_rows(layer)
    return querysets + _list_round_rows(layer.rounds.filter(kind=kind))


def filter_population(items: ItemQuerySet, layer: Layer, sample: Sample) -> ItemQuerySet:
    """Apply the filters of `sample` that do not depend on other rounds."""
    if sample.split:
        items = items.filter(split=sample.split)
    if sample.label:
        vote_outcomes = Outcome.objects.filter(layer=layer.explains_id or layer.pk, final=sample.label)
        items = items.filter(pk__in=vote_outcomes.values("item"))
    if sample.metadata_field:
        items = items.with_metadata(sample.metadata_field, sample.metadata_value)
    return items


def list_changed_labels(layer: Layer) -> list[str]:
    """Return the keys of the labels whose definition has changed since a round used them, in guideline order."""
    affected_keys: set[str] = set()
    for version in {round.version for round in layer.rounds.select_related("version")}:
        affected_keys.update(find_affected_labels(version.guideline, layer.guideline))
    return [key for key in layer.guideline.labels_by_key if key in affected_keys]


def _load_stratum_items(items: QuerySet[Item], layer: Layer, stratum: str) -> dict[str, int]:
    """Return a map from item key to item id."""
    if stratum != ANY_STRATUM:
        items = items.filter(outcomes__layer=layer.explains_id, outcomes__level=stratum)
    return dict(items.values_list("key", "pk"))


def _list_resolved_rows(layer: Layer) -> list[QuerySet[Any]]:
    """Return the rows of the items that need no main round.

    An item stays a candidate if a closed round left it unfinished, or only excluded annotators answered it.
    """
    main_rounds = list(layer.rounds.filter(kind=Round.Kind.MAIN))
    open_slots = Slot.objects.filter(round__in=[round for round in main_rounds if round.is_open], missing__gt=0)
    unfinished_slots = Slot.objects.filter(round=OuterRef("round"), item=OuterRef("item")).unfinished()
    finished_judgments = Judgment.objects.counted().filter(~Exists(unfinished_slots), round__in=main_rounds)
    pilot_rounds = list(layer.rounds.filter(kind=Round.Kind.PILOT, has_people=True))
    pilot_judgments = Judgment.objects.counted().filter(round__in=pilot_rounds, item=OuterRef("item"))
    agreed_pilot_outcomes = layer.outcomes.filter(Exists(pilot_judgments), basis=Outcome.Basis.AGREED)
    decided_outcomes = layer.outcomes.filter(queue=Outcome.Queue.DECIDED)
    return [open_slots, finished_judgments, decided_outcomes, agreed_pilot_outcomes]


def _build_old_answers_filter(layer: Layer, label_keys: tuple[str, ...]) -> Q:
    old_rounds = list(layer.rounds.exclude(version=layer.version))
    old_judgments = Judgment.objects.counted().filter(round__in=old_rounds)
    return Q(pk__in=old_judgments.with_label(*label_keys).values("item"))


def _list_round_rows(rounds: QuerySet[Round]) -> list[QuerySet[Any]]:
    round_ids = list(rounds.values_list("pk", flat=True))
    return [Slot.objects.filter(round__in=round_ids), Judgment.objects.filter(round__in=round_ids)]


def _build_not_exists_filter(querysets: list[QuerySet[Any]]) -> Q:
    """Match the items that have no row in any of `querysets`.

    `exclude(pk__in=…)` takes quadratic time on PostgreSQL once the ids exceed `work_mem`.
    """
    return Q(*(~Exists(rows.filter(item=OuterRef("pk"))) for rows in querysets))
