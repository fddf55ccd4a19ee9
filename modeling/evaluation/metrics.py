"""Metrics and calibration. Every matrix has a row for each item and a column for each label."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from modeling.arrays import BoolArray, FloatArray, IndexArray
from modeling.data.targets import to_binary_distributions
from taxonomy.guideline import Guideline

# Where answers are sets, a label is predicted if its probability exceeds this.
SET_THRESHOLD = 0.5
# A probability of 0 costs 20.7 rather than infinity, as in the LeWiDi shared task.
MIN_PROBABILITY = 1e-9
_CALIBRATION_BIN_COUNT = 10
_TEMPERATURE_RANGE = (0.05, 20.0)
_BISECTION_STEPS = 40


def binarize_scores(scores: FloatArray, threshold: float | None = None) -> FloatArray:
    """Return 1 for each item's top label and, if `threshold` is given, for every label whose score exceeds it."""
    top_labels: FloatArray = np.eye(scores.shape[-1])[scores.argmax(axis=-1)]
    return top_labels if threshold is None else np.maximum(top_labels, scores > threshold)


def predict_labels(probabilities: FloatArray, are_sets: bool, scale_order: IndexArray | None) -> FloatArray:
    """Return 1 for each predicted label. On a scale it is the median, as a final label is."""
    if scale_order is None:
        return binarize_scores(probabilities, SET_THRESHOLD if are_sets else None)
    medians: FloatArray = np.eye(len(scale_order))[find_median_columns(probabilities, scale_order)]
    return medians


def get_scale_order(task: Guideline) -> IndexArray | None:
    """Return the columns of the labels of `task` in the order of its scale, or None if it is not a scale."""
    return np.argsort([float(key) for key in task.labels_by_key]) if task.scale else None


def compute_micro_f1(gold: FloatArray, scores: FloatArray, threshold: float | None = None) -> float:
    """With one label for each item, micro-F1 over all classes equals accuracy."""
    expected = binarize_scores(gold, threshold)
    predicted = binarize_scores(scores, threshold)
    return float(2 * (expected * predicted).sum() / (expected.sum() + predicted.sum()))


def compute_macro_f1(gold: FloatArray, scores: FloatArray, threshold: float | None = None) -> float:
    """Return the mean F1 of the classes that occur in `gold` or in the predictions."""
    predicted = binarize_scores(scores, threshold)
    denominators = gold.sum(axis=0) + predicted.sum(axis=0)
    occurs = denominators > 0
    return float((2 * (gold * predicted).sum(axis=0)[occurs] / denominators[occurs]).mean())


def compute_cross_entropy(shares: FloatArray, probabilities: FloatArray) -> float:
    return float(-(shares * np.log(probabilities.clip(min=MIN_PROBABILITY))).sum(axis=1).mean())


def compute_js_divergence(shares: FloatArray, probabilities: FloatArray) -> float:
    """Return the Jensen–Shannon divergence in nats, not its square root."""
    mixture = (shares + probabilities) / 2
    mean_entropy = (compute_cross_entropy(shares, shares) + compute_cross_entropy(probabilities, probabilities)) / 2
    return max(compute_cross_entropy(mixture, mixture) - mean_entropy, 0.0)


def compute_manhattan_distance(shares: FloatArray, probabilities: FloatArray) -> float:
    return float(np.abs(shares - probabilities).sum(axis=1).mean())


def find_median_columns(probabilities: FloatArray, scale_order: IndexArray) -> IndexArray:
    """Return the column of each distribution's median. `scale_order` has the columns in the order of the scale."""
    is_above_half = probabilities[..., scale_order].cumsum(axis=-1) >= 0.5
    columns: IndexArray = scale_order[is_above_half.argmax(axis=-1)]
    return columns


def compute_wasserstein_by_item(shares: FloatArray, probabilities: FloatArray, scale_order: IndexArray) -> FloatArray:
    """LeWiDi 2025's soft score: the distance between the cumulative distributions, with points one unit apart."""
    distances: FloatArray = np.abs((shares - probabilities)[..., scale_order].cumsum(axis=-1)).sum(axis=-1)
    return distances


def compute_absolute_error_by_item(
    shares: FloatArray, probabilities: FloatArray, scale_order: IndexArray
) -> FloatArray:
    """LeWiDi 2025's perspectivist score: the mean steps from a rating to the predicted median, per scale point."""
    step_by_column = scale_order.argsort()
    predicted_steps = step_by_column[find_median_columns(probabilities, scale_order)]
    errors: FloatArray = (shares * np.abs(step_by_column - predicted_steps[..., None])).sum(axis=-1)
    return errors / len(scale_order)


class ReliabilityBins(NamedTuple):
    """One entry for each non-empty confidence bin."""

    item_counts: FloatArray
    mean_confidence: FloatArray
    # The mean share of the votes that went to the predicted label.
    mean_vote_share: FloatArray


def compute_reliability_bins(shares: FloatArray, probabilities: FloatArray) -> ReliabilityBins:
    confidence = probabilities.max(axis=1)
    vote_share = shares[np.arange(len(shares)), probabilities.argmax(axis=1)]
    bin_indices = np.searchsorted(np.linspace(0, 1, _CALIBRATION_BIN_COUNT + 1)[1:-1], confidence)
    item_counts = np.bincount(bin_indices).astype(np.float64)
    is_nonempty = item_counts > 0
    return ReliabilityBins(
        item_counts=item_counts[is_nonempty],
        mean_confidence=np.bincount(bin_indices, confidence)[is_nonempty] / item_counts[is_nonempty],
        mean_vote_share=np.bincount(bin_indices, vote_share)[is_nonempty] / item_counts[is_nonempty],
    )


def compute_calibration_error(shares: FloatArray, probabilities: FloatArray) -> float:
    bins = compute_reliability_bins(shares, probabilities)
    return float(np.average(np.abs(bins.mean_confidence - bins.mean_vote_share), weights=bins.item_counts))


class Metric(NamedTuple):
    title: str
    compute_score: Callable[..., Any]
    # A soft metric compares with the vote shares, and lower is better. A hard one compares with the final labels.
    is_soft: bool


METRICS = {
    "micro_f1": Metric("Micro-F1", compute_micro_f1, is_soft=False),
    "macro_f1": Metric("Macro-F1", compute_macro_f1, is_soft=False),
    "cross_entropy": Metric("Cross-entropy", compute_cross_entropy, is_soft=True),
    "js_divergence": Metric("JS divergence", compute_js_divergence, is_soft=True),
    "manhattan": Metric("Manhattan", compute_manhattan_distance, is_soft=True),
    "calibration_error": Metric("Calibration error", compute_calibration_error, is_soft=True),
}


# Only for scales. Each takes `scale_order` too, and returns a score for each item.
SCALE_METRICS = {
    "wasserstein": Metric("Wasserstein", compute_wasserstein_by_item, is_soft=True),
    "absolute_error": Metric("Absolute error", compute_absolute_error_by_item, is_soft=True),
}


def compute_all_metrics(
    gold: FloatArray,
    shares: FloatArray,
    probabilities: FloatArray,
    are_sets: bool = False,
    scale_order: IndexArray | None = None,
) -> dict[str, float]:
    """Soft metrics use every row. Hard metrics use the rows that have a `gold` label, and are omitted if none has."""
    has_label = gold.any(axis=1)
    predicted = predict_labels(probabilities[has_label], are_sets, scale_order)
    hard_arguments = (gold[has_label], predicted, SET_THRESHOLD if are_sets else None)
    soft_arguments = to_distributions(are_sets, shares, probabilities)
    values = {}
    if scale_order is not None:
        for name, metric in SCALE_METRICS.items():
            values[name] = float(metric.compute_score(shares, probabilities, scale_order).mean())
    for name, metric in METRICS.items():
        if metric.is_soft:
            values[name] = metric.compute_score(*soft_arguments)
        elif has_label.any():
            values[name] = metric.compute_score(*hard_arguments)
    return values


def to_distributions(are_sets: bool, *matrices: FloatArray) -> list[FloatArray]:
    """If `are_sets`, expand each label of each item to a binary distribution, as in the LeWiDi shared task."""
    return [to_binary_distributions(matrix).reshape(-1, 2) if are_sets else matrix for matrix in matrices]


def compute_roc_auc(is_positive: BoolArray, scores: FloatArray) -> float:
    """Return the probability that a positive item scores above a negative one. A tie counts as one half."""
    negatives = np.sort(scores[~is_positive])
    lower_counts = np.searchsorted(negatives, scores[is_positive], side="left")
    lower_or_equal_counts = np.searchsorted(negatives, scores[is_positive], side="right")
    return float((lower_counts + lower_or_equal_counts).mean() / (2 * len(negatives)))


def compute_softmax(logits: FloatArray) -> FloatArray:
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    probabilities: FloatArray = weights / weights.sum(axis=-1, keepdims=True)
    return probabilities


def fit_temperature(shares: FloatArray, logits: FloatArray) -> float:
    """Return the divisor of `logits` that minimizes the cross-entropy against `shares`."""
    # Cross-entropy is convex in 1 / temperature, so bisect on the sign of its derivative.
    low, high = _TEMPERATURE_RANGE
    for _ in range(_BISECTION_STEPS):
        midpoint = (low * high) ** 0.5
        is_overconfident = ((compute_softmax(logits / midpoint) - shares) * logits).sum() > 0
        if is_overconfident:
            low = midpoint
        else:
            high = midpoint
    return high
