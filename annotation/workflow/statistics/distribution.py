"""The frequencies and co-occurrences of final labels, and the items with bimodal ratings."""

from collections import Counter
from itertools import combinations
from typing import TypedDict

import numpy as np

from annotation.agreement.bimodality import detect_bimodality
from annotation.agreement.distances import parse_scale_values
from annotation.agreement.intervals import Estimate, estimate_proportion
from annotation.models import Outcome
from annotation.workflow.adjudication.outcome_counts import OutcomeGroup, count_outcomes
from annotation.workflow.adjudication.resolving import get_visible_outcomes
from annotation.workflow.labeling.blindness import get_hidden_item_ids
from annotation.workflow.projects.project_setup import get_level_layer_id
from annotation.workflow.statistics.breakdown import load_vote_levels
from annotation.workflow.statistics.selection import JudgmentSelection
from taxonomy.guideline import Answer, Guideline, Shape, unpack_answer
from taxonomy.levels import AGREEMENT_LEVELS


class LabelFrequency(TypedDict):
    key: str
    items: int
    # Item counts, keyed by the agreement level of the votes.
    levels: dict[str, int]


class LabelCooccurrence(TypedDict):
    first: str
    second: str
    items: int


class LabelDistribution(TypedDict):
    items: int
    unresolved: int
    by_model: int
    # Items whose annotators agree only on the primary label. `with_two_labels` excludes them.
    secondary_open: int
    with_two_labels: Estimate
    categories: list[LabelFrequency]
    labels: list[LabelFrequency]
    together: list[LabelCooccurrence]


class BimodalItem(TypedDict):
    item: str
    ratings: int
    low: float
    high: float
    share_low: float
    method: str


def compute_label_distribution(selection: JudgmentSelection) -> LabelDistribution:
    """Summarize the layer's final labels from all rounds. A ranked answer counts toward its primary label."""
    guideline = selection.layer.counted_guideline
    outcomes = get_visible_outcomes(layer=selection.layer, viewer=selection.viewer)
    group_counts = _count_outcomes_by_vote_level(selection)
    answer_counts = Counter[tuple[Answer, str]]()
    for group, item_count in group_counts.items():
        if group.final:
            answer_counts[guideline.resolve_merged_labels(unpack_answer(group.final)), group.level] += item_count

    resolved_count = answer_counts.total()
    secondary_open_count = outcomes.filter(queue=Outcome.Queue.SECONDARY).count()
    multi_label_count = sum(item_count for (answer, _), item_count in answer_counts.items() if len(answer) > 1)
    return {
        "secondary_open": secondary_open_count,
        "items": resolved_count,
        "unresolved": group_counts.total() - resolved_count,
        "by_model": sum(item_count for group, item_count in group_counts.items() if group.final and group.by_model),
        "with_two_labels": estimate_proportion(multi_label_count, resolved_count - secondary_open_count),
        "categories": _count_labels(answer_counts, guideline, by_category=True) if guideline.categories else [],
        "labels": _count_labels(answer_counts, guideline, by_category=False),
        "together": _count_cooccurrences(answer_counts),
    }


def _count_outcomes_by_vote_level(selection: JudgmentSelection) -> Counter[OutcomeGroup]:
    """Count the visible outcomes. Each group's `level` is that of the votes, which may be in another layer."""
    layer = selection.layer
    if get_level_layer_id(layer) == layer.pk:
        return count_outcomes(layer, set(get_hidden_item_ids(selection.viewer, layer)))
    level_by_item = load_vote_levels(selection)
    outcomes = get_visible_outcomes(layer=layer, viewer=selection.viewer)
    rows = outcomes.values_list("item_id", "final", "basis", "by_model")
    return Counter(OutcomeGroup(level_by_item.get(row[0], ""), *row[1:]) for row in rows)


def _count_labels(
    answer_counts: Counter[tuple[Answer, str]], guideline: Guideline, *, by_category: bool
) -> list[LabelFrequency]:
    """`answer_counts` maps (answer, agreement level) to a number of items."""
    level_counts_by_key: dict[str, Counter[str]] = {}
    for (answer, level), item_count in answer_counts.items():
        keys = set(guideline.get_primary_labels(answer))
        if by_category:
            keys = set(map(guideline.get_category, keys))
        for key in keys:
            level_counts_by_key.setdefault(key, Counter())[level] += item_count
    rows = []
    for key, level_counts in level_counts_by_key.items():
        levels = {level: level_counts[level] for level in AGREEMENT_LEVELS}
        rows.append(LabelFrequency(key=key, items=level_counts.total(), levels=levels))
    return sorted(rows, key=lambda row: (-row["items"], row["key"]))


def _count_cooccurrences(answer_counts: Counter[tuple[Answer, str]]) -> list[LabelCooccurrence]:
    pair_counts = Counter[tuple[str, str]]()
    for (answer, _), item_count in answer_counts.items():
        for pair in combinations(answer, 2):
            pair_counts[pair] += item_count
    rows = [
        LabelCooccurrence(first=first, second=second, items=count) for (first, second), count in pair_counts.items()
    ]
    return sorted(rows, key=lambda row: (-row["items"], row["first"], row["second"]))


def find_bimodal_items(selection: JudgmentSelection) -> list[BimodalItem]:
    """Return the items in descending order of the distance between their modes, or [] unless the shape is a scale."""
    if selection.guideline.shape != Shape.SCALE:
        return []
    ratings = selection.with_level("subtype").summary.primary_ratings
    scale = np.array([float(key) for key in selection.guideline.labels_by_key])
    values = parse_scale_values(ratings)
    split_by_pattern = [detect_bimodality(values, counts, scale) for counts in ratings.count_matrix.counts.to_dense()]
    key_by_item_id = dict(selection.layer.project.items.values_list("pk", "key"))
    rows = []
    for item_id, pattern in zip(ratings.item_ids.tolist(), ratings.pattern_index.tolist(), strict=True):
        if split := split_by_pattern[pattern]:
            rows.append(
                BimodalItem(
                    item=key_by_item_id[item_id],
                    ratings=int(ratings.count_matrix.vote_counts[pattern]),
                    low=split.low,
                    high=split.high,
                    share_low=split.share_low,
                    method=split.method,
                )
            )
    return sorted(rows, key=lambda row: (row["low"] - row["high"], row["item"]))
