"""Data maps (Swayamdipta et al., 2020), compared with annotator agreement as in Anand et al. (2024)."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from modeling.arrays import BoolArray, FloatArray, IndexArray
from modeling.data.annotators import VoteArrays
from modeling.evaluation.context import Evaluation
from modeling.evaluation.findings.listing import ItemListing, ItemListingRow
from modeling.evaluation.schema import (
    Correlation,
    DataMapGroup,
    DataMapRegion,
    DataMapSubtype,
    Report,
    TruthComparison,
    get_summary,
)
from modeling.evaluation.significance import MIN_ITEM_COUNT
from modeling.evaluation.slices import ItemSlices
from modeling.predictions import DYNAMICS_KEY
from taxonomy.levels import AGREEMENT_LEVELS

SINGLE_TRUTH_SETTING = "Single truth"
MULTI_TRUTH_SETTING = "Multi truth"
MIN_EPOCHS = 3
LOW_CONFIDENCE_THRESHOLD = 0.5
REGION_TITLES = {"easy": "Easy", "ambiguous": "Ambiguous", "hard": "Hard"}
_HIGH_VARIABILITY_QUANTILE = 2 / 3
_MAX_POINTS = 3000
_WEAK_MODEL_WARNING = (
    "On the test split this model is not clearly better than always giving the commonest label. "
    "Its hard items may then be just those of the rare labels."
)
_NO_MULTI_TRUTH_NOTE = (
    "The multi-truth model is left out. It needs a transformer, and two annotators with many training votes."
)


class Coordinates(NamedTuple):
    confidence: FloatArray
    variability: FloatArray
    correctness: FloatArray


def compute_coordinates(dynamics: FloatArray) -> Coordinates:
    """The first two axes of `dynamics` are seed and epoch. Each coordinate is a mean over the seeds."""
    probabilities = dynamics[..., 0]
    is_correct = dynamics[..., 1]
    return Coordinates(
        confidence=probabilities.mean(axis=(0, 1)),
        variability=probabilities.std(axis=1).mean(axis=0),
        correctness=is_correct.mean(axis=(0, 1)),
    )


class DataMap:
    """The coordinates of the single-truth model's training items. `slices` has the extra dimension "region"."""

    def __init__(self, evaluation: Evaluation) -> None:
        examples = evaluation.settings[SINGLE_TRUTH_SETTING].examples
        self.slices = ItemSlices(evaluation.snapshot, [evaluation.examples_by_key[example.key] for example in examples])
        coordinates = _compute_setting_coordinates(evaluation, SINGLE_TRUTH_SETTING)
        self.confidence, self.variability, self.correctness = coordinates
        self.variability_threshold = float(np.quantile(self.variability, _HIGH_VARIABILITY_QUANTILE))
        is_hard = self.confidence < LOW_CONFIDENCE_THRESHOLD
        is_variable = self.variability > self.variability_threshold
        masks = {"easy": ~is_hard & ~is_variable, "ambiguous": ~is_hard & is_variable, "hard": is_hard}
        self.slices.groups["region"] = {region: np.flatnonzero(mask) for region, mask in masks.items()}

    def summarize_rows(self, rows: IndexArray) -> DataMapGroup:
        return {
            "items": len(rows),
            "confidence": _compute_mean(self.confidence[rows]),
            "variability": _compute_mean(self.variability[rows]),
            "correctness": _compute_mean(self.correctness[rows]),
        }

    def compare_confidence(self, rows: IndexArray, other_rows: IndexArray) -> float | None:
        return compute_mann_whitney_p(self.confidence[rows], self.confidence[other_rows])


def add_findings(evaluation: Evaluation, report: Report) -> None:
    data_map = DataMap(evaluation)
    slices = data_map.slices
    rows_by_level = {key: slices.select_rows(levels=key) for key in AGREEMENT_LEVELS if key in slices.groups["levels"]}
    rows_with_level = np.concatenate([np.arange(0), *rows_by_level.values()])
    majority_shares = slices.vote_shares.max(axis=1)
    has_multi_truth = MULTI_TRUTH_SETTING in evaluation.settings
    report["data_map"] = {
        "items": len(slices.items),
        "variability_cut": data_map.variability_threshold,
        "points": _sample_points(data_map),
        "regions": {region: _summarize_region(data_map, region, list(rows_by_level)) for region in REGION_TITLES},
        "levels": {level: data_map.summarize_rows(rows) for level, rows in rows_by_level.items()},
        "level_tests": [
            {"a": a, "b": b, "p": data_map.compare_confidence(rows_by_level[a], rows_by_level[b])}
            for a, b in combinations(rows_by_level, 2)
        ],
        "correlation": compute_correlation(majority_shares[rows_with_level], data_map.confidence[rows_with_level]),
        "subtypes": _summarize_subtypes(data_map),
        "truths": _compare_truth_models(evaluation, data_map) if has_multi_truth else None,
    }
    f1_lower_bound = get_summary(report["settings"][0]["overall"], "micro_f1")["ci95"][0]
    if f1_lower_bound <= report["baselines"]["majority"]["micro_f1"]:
        report["conclusions"].append(_WEAK_MODEL_WARNING)
    if not has_multi_truth:
        report["notes"].append(_NO_MULTI_TRUTH_NOTE)


def build_listing(evaluation: Evaluation, query: Mapping[str, str]) -> ItemListing:
    data_map = DataMap(evaluation)
    slices = data_map.slices
    region = query.get("region", "")
    rows = slices.select_rows(**{dimension: query[dimension] for dimension in slices.groups if dimension in query})
    sort_keys = {"easy": -data_map.confidence, "ambiguous": -data_map.variability}.get(region, data_map.confidence)
    coordinates = np.column_stack([data_map.confidence, data_map.variability, data_map.correctness]).tolist()
    title = "Training items, the hardest first"
    if region in REGION_TITLES:
        title = f"{REGION_TITLES[region]} training items"
    return ItemListing(
        title=title,
        label_titles=["Final label"],
        score_titles=["Confidence", "Variability", "Correctness"],
        rows={
            slices.items[row].key: ItemListingRow((slices.items[row].label or "",), tuple(coordinates[row]))
            for row in rows[np.argsort(sort_keys[rows])]
        },
    )


def _sample_points(data_map: DataMap) -> list[list[Any]]:
    items = data_map.slices.items
    return [
        [round(float(data_map.variability[row]), 3), round(float(data_map.confidence[row]), 3), items[row].level]
        for row in np.random.default_rng(0).permutation(len(items))[:_MAX_POINTS]
    ]


def _summarize_region(data_map: DataMap, region: str, levels: list[str]) -> DataMapRegion:
    slices = data_map.slices
    return {
        **data_map.summarize_rows(slices.select_rows(region=region)),
        "levels": {level: len(slices.select_rows(region=region, levels=level)) for level in levels},
    }


def _summarize_subtypes(data_map: DataMap) -> dict[str, DataMapSubtype]:
    """Compare each subtype's items with the other items that have a reason."""
    reasons = data_map.slices.snapshot.reasons
    if not reasons:
        return {}
    reason_rows = data_map.slices.rows_with_reasons
    subtypes: dict[str, DataMapSubtype] = {}
    for key, rows in data_map.slices.groups["subtypes"].items():
        has_subtype = np.isin(reason_rows, rows).astype(float)
        subtypes[key] = {
            **data_map.summarize_rows(rows),
            "name": reasons.labels_by_key[key].name,
            "category": reasons.get_category(key),
            "p": data_map.compare_confidence(rows, np.setdiff1d(reason_rows, rows)),
            "correlation": compute_correlation(has_subtype, data_map.confidence[reason_rows]),
        }
    return subtypes


def _compare_truth_models(evaluation: Evaluation, data_map: DataMap) -> dict[str, TruthComparison]:
    """Return the multi-truth model's confidence in each kind of vote, on the hard items and on the others."""
    slices = data_map.slices
    items = evaluation.settings[MULTI_TRUTH_SETTING].examples
    votes = VoteArrays.from_examples(items, evaluation.snapshot.labels)
    coordinates = _compute_setting_coordinates(evaluation, MULTI_TRUTH_SETTING)
    vote_confidence = coordinates.confidence[votes.item_index, votes.voter_index]
    row_by_key = {item.key: row for row, item in enumerate(slices.items)}
    # A tied item is not on the single-truth map, so its votes get row -1.
    vote_rows = np.array([row_by_key.get(item.key, -1) for item in items])[votes.item_index]
    is_final_label = slices.gold[vote_rows, votes.answer] > 0

    def compare_on_rows(rows: IndexArray) -> TruthComparison:
        is_selected = np.isin(vote_rows, rows)
        final_confidence = vote_confidence[is_selected & is_final_label]
        minority_confidence = vote_confidence[is_selected & ~is_final_label]
        is_confident = vote_confidence > LOW_CONFIDENCE_THRESHOLD
        voted_label_counts = _count_labels_per_item(vote_rows, votes, is_selected)
        confident_label_counts = _count_labels_per_item(vote_rows, votes, is_selected & is_confident)
        return {
            "items": len(rows),
            "single_truth": _compute_mean(data_map.confidence[rows]),
            "final_votes": {"votes": len(final_confidence), "confidence": _compute_mean(final_confidence)},
            "minority_votes": {"votes": len(minority_confidence), "confidence": _compute_mean(minority_confidence)},
            "p": compute_mann_whitney_p(final_confidence, minority_confidence),
            "several_labels_learnt": _compute_mean(confident_label_counts[voted_label_counts > 1] > 1),
        }

    hard_rows = slices.select_rows(region="hard")
    other_rows = np.setdiff1d(slices.select_rows(), hard_rows)
    return {"low": compare_on_rows(hard_rows), "others": compare_on_rows(other_rows)}


def _count_labels_per_item(vote_rows: IndexArray, votes: VoteArrays, mask: BoolArray) -> FloatArray:
    """Count the distinct labels of each item's votes, among the votes that `mask` selects."""
    has_vote = np.zeros((vote_rows.max() + 1, len(votes.answers)))
    has_vote[vote_rows[mask], votes.answer[mask]] = 1
    counts: FloatArray = has_vote.sum(axis=1)
    return counts


def _compute_setting_coordinates(evaluation: Evaluation, setting_name: str) -> Coordinates:
    return compute_coordinates(np.stack([run.extras[DYNAMICS_KEY] for run in evaluation.runs[setting_name]]))


def compute_mann_whitney_p(a: FloatArray, b: FloatArray) -> float | None:
    """Return the two-sided p-value, or None if either sample is smaller than `MIN_ITEM_COUNT`."""
    # SciPy is slow to import, and few requests need it.
    from scipy.stats import mannwhitneyu

    return float(mannwhitneyu(a, b).pvalue) if min(len(a), len(b)) >= MIN_ITEM_COUNT else None


def compute_correlation(a: FloatArray, b: FloatArray) -> Correlation | None:
    """Return Pearson's r, or None if there are fewer than 3 points or either variable is constant."""
    from scipy.stats import pearsonr

    if len(a) < 3 or np.ptp(a) == 0 or np.ptp(b) == 0:
        return None
    result = pearsonr(a, b)
    return {"r": float(result.statistic), "p": float(result.pvalue)}


def _compute_mean(values: NDArray[Any]) -> float | None:
    return float(values.mean()) if len(values) else None
