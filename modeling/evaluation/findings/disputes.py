"""Measures how well a model predicts which items the annotators will disagree on."""

from collections.abc import Mapping

import numpy as np

from modeling.arrays import BoolArray, FloatArray, IndexArray
from modeling.evaluation.context import Evaluation
from modeling.evaluation.findings.advice import MAJORITY_VOTE_SETTING
from modeling.evaluation.findings.listing import ItemListing, ItemListingRow
from modeling.evaluation.metrics import compute_roc_auc
from modeling.evaluation.schema import RankingComparison, Report
from modeling.evaluation.significance import MIN_ITEM_COUNT, bootstrap_gain_interval
from modeling.evaluation.slices import summarize_scores
from modeling.predictions import SCORE_KEY
from taxonomy.levels import DISPUTED_LEVELS

PREDICTOR_SETTING = "Dispute predictor"
BASELINE_TITLE = "Hard-label model’s uncertainty"
LEVELS_BY_DISPUTE_KIND = {"any": DISPUTED_LEVELS, "A0": ("A0",)}


def add_findings(evaluation: Evaluation, report: Report) -> None:
    # Include tied items: they have no final label, and are the most disputed.
    items = [example for example in evaluation.splits.test if example.level]
    keys = [item.key for item in items]
    scores = {
        PREDICTOR_SETTING: _get_dispute_scores(evaluation, keys),
        BASELINE_TITLE: _compute_baseline_uncertainty(evaluation, keys),
    }
    comparisons = {
        kind: _compare_rankings(np.array([item.level in levels for item in items], dtype=bool), scores)
        for kind, levels in LEVELS_BY_DISPUTE_KIND.items()
    }
    report["disputes"] = {"items": len(items), "unvoted": len(evaluation.splits.unvoted), "kinds": comparisons}
    report["conclusions"].append(_format_conclusion(comparisons["any"]))


def build_listing(evaluation: Evaluation, query: Mapping[str, str]) -> ItemListing:
    keys = [example.key for example in evaluation.splits.unvoted]
    probabilities = _get_dispute_scores(evaluation, keys).mean(axis=0)
    ranked_rows = np.argsort(-probabilities, kind="stable")
    return ItemListing(
        title="Items with no votes, the likeliest disputes first",
        label_titles=[],
        score_titles=["Chance of a dispute"],
        rows={keys[row]: ItemListingRow((), (float(probabilities[row]),)) for row in ranked_rows},
    )


def _get_dispute_scores(evaluation: Evaluation, keys: list[str]) -> FloatArray:
    return np.stack([run.extras[SCORE_KEY][run.get_test_indices(keys)] for run in evaluation.runs[PREDICTOR_SETTING]])


def _compute_baseline_uncertainty(evaluation: Evaluation, keys: list[str]) -> FloatArray:
    runs = evaluation.runs[MAJORITY_VOTE_SETTING]
    return np.stack([1 - run.get_test_probabilities(keys, evaluation.snapshot.labels).max(axis=1) for run in runs])


def _compare_rankings(is_disputed: BoolArray, scores: dict[str, FloatArray]) -> RankingComparison | None:
    """Each array in `scores` is indexed by seed and item. Return None if all items are of one class."""
    if is_disputed.all() or not is_disputed.any():
        return None
    mean_scores = {name: by_seed.mean(axis=0) for name, by_seed in scores.items()}
    strata = [np.flatnonzero(is_disputed), np.flatnonzero(~is_disputed)]

    def compute_gain(rows: IndexArray) -> float:
        predictor_auc = compute_roc_auc(is_disputed[rows], mean_scores[PREDICTOR_SETTING][rows])
        return predictor_auc - compute_roc_auc(is_disputed[rows], mean_scores[BASELINE_TITLE][rows])

    return {
        "disputed": int(is_disputed.sum()),
        "fewer": min(map(len, strata)),
        "auc": {
            name: summarize_scores([compute_roc_auc(is_disputed, seed_scores) for seed_scores in by_seed])
            for name, by_seed in scores.items()
        },
        "seeds_averaged": {name: compute_roc_auc(is_disputed, means) for name, means in mean_scores.items()},
        "gain_ci95": bootstrap_gain_interval(compute_gain, strata),
    }


def _format_conclusion(comparison: RankingComparison | None) -> str:
    if not comparison or comparison["fewer"] < MIN_ITEM_COUNT:
        return (
            f"The predictor cannot be checked: that takes {MIN_ITEM_COUNT} disputed and as many unanimous test items."
        )
    predictor_auc = comparison["seeds_averaged"][PREDICTOR_SETTING]
    baseline_auc = comparison["seeds_averaged"][BASELINE_TITLE]
    low, high = comparison["gain_ci95"]
    if low > 0:
        verb = "beats"
    elif high < 0:
        verb = "is worse than"
    else:
        verb = "cannot be told from"
    return (
        f"The predictor ranks a disputed test item above a unanimous one {predictor_auc:.1%} of the time. "
        f"That {verb} the hard-label model’s own uncertainty, at {baseline_auc:.1%}: "
        f"the gain is {100 * low:.1f} to {100 * high:.1f} points (95%, over items)."
    )
