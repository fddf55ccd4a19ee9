"""The items that split groups of annotators most, and whether the items of a reason split them more than others."""

from typing import NamedTuple, TypedDict

import numpy as np
from django.db.models import Exists, OuterRef, QuerySet

from annotation.agreement.groups.permutation import ALPHA, adjust_by_holm
from annotation.agreement.intervals import Estimate
from annotation.models import Judgment, Layer
from annotation.models.layer import REASONS_LAYER
from annotation.workflow.adjudication.resolving import get_visible_outcomes
from annotation.workflow.statistics.groups import GroupAnalysis
from taxonomy.guideline import Guideline, pack_answer, unpack_answer


class DividedItem(NamedTuple):
    item_id: int
    score: float
    # Vote counts by packed answer, for each group of `MIN_GROUP_SIZE` or more that labelled the item.
    votes_by_group: dict[str, dict[str, int]]


class ReasonSplit(TypedDict):
    reason: str
    # The items with this final reason and differing judgments from two groups, and how many are model-labelled.
    items: int
    by_model: int
    # The share of the disagreement that lies between groups, beyond chance.
    share: Estimate
    # The same for the items with another final reason.
    other_share: Estimate
    difference: Estimate
    p_value: float | None
    # After Holm's correction over the reasons.
    adjusted_p_value: float | None
    is_significant: bool


def compute_split_scores(analysis: GroupAnalysis, dimension: str) -> dict[int, float]:
    """Return the positive scores by item id, in descending order."""
    if dimension not in analysis.groupings:
        return {}
    splits = analysis.get_splits(dimension)
    indexes = splits.rank_items()
    return dict(zip(splits.ratings.item_ids[indexes].tolist(), splits.scores[indexes].tolist(), strict=True))


def list_divided_items(analysis: GroupAnalysis, dimension: str, rows: slice) -> list[DividedItem]:
    """Return the slice `rows` of the items of `compute_split_scores`."""
    items = []
    for item_id, score in list(compute_split_scores(analysis, dimension).items())[rows]:
        splits = analysis.get_splits(dimension)
        judgments = slice(*np.searchsorted(splits.ratings.item, [item_id, item_id + 1]))
        votes = zip(splits.judgment_groups[judgments].tolist(), splits.ratings.answer[judgments].tolist(), strict=True)
        votes_by_group: dict[str, dict[str, int]] = {}
        for group_index, code in sorted(votes):
            counts = votes_by_group.setdefault(analysis.groupings[dimension].names[group_index], {})
            answer = pack_answer(splits.ratings.answers[code])
            counts[answer] = counts.get(answer, 0) + 1
        if analysis.scale:
            for name, counts in votes_by_group.items():
                votes_by_group[name] = {point: counts[point] for point in analysis.scale.points if point in counts}
        items.append(DividedItem(item_id, score, votes_by_group))
    return items


def load_reasons_guideline(analysis: GroupAnalysis) -> Guideline:
    return analysis.selection.layer.project.layers.get(name=REASONS_LAYER).counted_guideline


def count_primed_items(analysis: GroupAnalysis, dimension: str) -> int:
    """Count the items that `compare_reasons` omits because their reason was given with the groups' votes on screen."""
    reasons_layer = _find_reasons_layer(analysis)
    return _get_primed_judgments(reasons_layer, dimension).values("item").distinct().count() if reasons_layer else 0


def compare_reasons(analysis: GroupAnalysis, dimension: str) -> list[ReasonSplit]:
    """Return a row per final primary reason, in descending order of `share`. Hidden reasons are omitted."""
    reasons_layer = _find_reasons_layer(analysis)
    if reasons_layer is None or dimension not in analysis.groupings:
        return []
    guideline = reasons_layer.counted_guideline
    outcomes = get_visible_outcomes(layer=reasons_layer, viewer=analysis.selection.viewer).filter(final__gt="")
    outcomes = outcomes.exclude(Exists(_get_primed_judgments(reasons_layer, dimension).filter(item=OuterRef("item"))))
    item_ids_by_reason: dict[str, list[int]] = {}
    model_item_ids = []
    for item_id, final, by_model in outcomes.values_list("item_id", "final", "by_model"):
        for key in guideline.get_primary_labels(guideline.resolve_merged_labels(unpack_answer(final))):
            item_ids_by_reason.setdefault(key, []).append(item_id)
        if by_model:
            model_item_ids.append(item_id)
    if not item_ids_by_reason:
        return []

    splits = analysis.get_splits(dimension)
    masks = {key: np.isin(splits.ratings.item_ids, item_ids) for key, item_ids in item_ids_by_reason.items()}
    has_reason = np.any(list(masks.values()), axis=0)
    is_by_model = np.isin(splits.ratings.item_ids, model_item_ids)
    rows: list[ReasonSplit] = []
    for key, mask in masks.items():
        comparison = splits.compare_items(mask, has_reason & ~mask)
        if comparison.share["n"]:
            rows.append(
                {
                    "reason": key,
                    "items": comparison.share["n"],
                    "by_model": int((mask & splits.is_informative & is_by_model).sum()),
                    "share": comparison.share,
                    "other_share": comparison.other_share,
                    "difference": comparison.difference,
                    "p_value": comparison.p_value if analysis.tests[dimension]["can_be_significant"] else None,
                    "adjusted_p_value": None,
                    "is_significant": False,
                }
            )
    p_values = {index: row["p_value"] for index, row in enumerate(rows) if row["p_value"] is not None}
    for index, adjusted_p_value in zip(p_values, adjust_by_holm(list(p_values.values())), strict=True):
        rows[index]["adjusted_p_value"] = adjusted_p_value
        rows[index]["is_significant"] = adjusted_p_value <= ALPHA
    # A share without an interval rests on a few items, so it sorts last.
    return sorted(rows, key=lambda row: (row["share"]["ci95"] is None, -(row["share"]["value"] or 0), row["reason"]))


def _find_reasons_layer(analysis: GroupAnalysis) -> Layer | None:
    layer = analysis.selection.layer
    return layer.project.layers.filter(name=REASONS_LAYER, explains=layer).first()


def _get_primed_judgments(reasons_layer: Layer, dimension: str) -> QuerySet[Judgment]:
    """A reason that was chosen in view of the groups' votes cannot be checked against those votes."""
    rounds = list(reasons_layer.rounds.filter(split_by=dimension).exclude(split_by=""))
    return Judgment.objects.counted().filter(round__in=rounds)
