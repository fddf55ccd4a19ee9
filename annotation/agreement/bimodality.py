"""Detect items on a scale whose ratings are bimodal."""

from typing import Literal, NamedTuple

import numpy as np

from annotation.agreement.ratings import FloatArray

# With fewer ratings, a mixture cannot be fitted, and the largest gap between ratings is tested instead.
MIN_RATINGS_FOR_MIXTURE = 20
MIN_COMPONENT_WEIGHT = 0.2
EM_ITERATIONS = 30


class BimodalSplit(NamedTuple):
    # The means of the two modes.
    low: float
    high: float
    # The weight of the lower mode.
    share_low: float
    method: Literal["gap", "mixture"]


class _MixtureFit(NamedTuple):
    bic: float
    weights: FloatArray
    means: FloatArray


def detect_bimodality(values: FloatArray, counts: FloatArray, scale: FloatArray) -> BimodalSplit | None:
    """`counts[i]` is the number of one item's ratings that equal `values[i]`. `scale` has all the allowed values."""
    order = np.argsort(values)
    used_indexes = order[counts[order] > 0]
    values = values[used_indexes]
    counts = counts[used_indexes]
    if len(values) < 2:
        return None
    step = float(np.diff(np.unique(scale)).min())
    min_gap = max(2 * step, float(np.ptp(scale)) / 3)
    if counts.sum() < MIN_RATINGS_FOR_MIXTURE:
        split = _split_by_gap(values, counts, min_gap)
    else:
        split = _split_by_mixture(values, counts, step)
    if split is None or split.high - split.low < min_gap:
        return None
    is_balanced = MIN_COMPONENT_WEIGHT <= round(split.share_low, 9) <= 1 - MIN_COMPONENT_WEIGHT
    return split if is_balanced else None


def _split_by_gap(values: FloatArray, counts: FloatArray, min_gap: float) -> BimodalSplit | None:
    split_index = int(np.diff(values).argmax()) + 1
    low_values, high_values = np.split(values, [split_index])
    low_counts, high_counts = np.split(counts, [split_index])
    gap = high_values[0] - low_values[-1]
    if gap < min_gap or gap <= max(np.ptp(low_values), np.ptp(high_values)):
        return None
    # A single rating is an outlier, not a mode.
    if min(low_counts.sum(), high_counts.sum()) < 2:
        return None
    return BimodalSplit(
        low=float(np.average(low_values, weights=low_counts)),
        high=float(np.average(high_values, weights=high_counts)),
        share_low=float(low_counts.sum() / counts.sum()),
        method="gap",
    )


def _split_by_mixture(values: FloatArray, counts: FloatArray, step: float) -> BimodalSplit | None:
    """Select one to three Gaussians by BIC (after Pavlick and Kwiatkowski 2019), and return the two heaviest."""
    min_variance = (step / 2) ** 2
    fits = [_fit_gaussian_mixture(values, counts, component_count, min_variance) for component_count in (1, 2, 3)]
    _, weights, means = min(fits, key=lambda fit: fit.bic)
    if len(weights) < 2 or np.sort(weights)[-2] < MIN_COMPONENT_WEIGHT:
        return None
    low_index, high_index = sorted(np.argsort(weights)[-2:], key=lambda index: means[index])
    return BimodalSplit(
        low=float(means[low_index]),
        high=float(means[high_index]),
        share_low=float(weights[low_index] / (weights[low_index] + weights[high_index])),
        method="mixture",
    )


def _fit_gaussian_mixture(
    values: FloatArray, counts: FloatArray, component_count: int, min_variance: float
) -> _MixtureFit:
    """Run EM. `min_variance` is added to each variance, so that no component collapses onto one scale point."""
    means = np.linspace(values[0], values[-1], component_count)
    weights = np.full(component_count, 1 / component_count)
    variances = np.full(component_count, np.ptp(values) ** 2 / (4 * component_count**2) + min_variance)
    for _ in range(EM_ITERATIONS):
        deviations = values[:, None] - means
        density = weights * np.exp(-(deviations**2) / (2 * variances)) / np.sqrt(2 * np.pi * variances) + 1e-300
        responsibilities = counts[:, None] * density / density.sum(axis=1, keepdims=True)
        component_mass = responsibilities.sum(axis=0) + 1e-12
        weights = component_mass / counts.sum()
        means = values @ responsibilities / component_mass
        variances = (responsibilities * (values[:, None] - means) ** 2).sum(axis=0) / component_mass + min_variance
    parameter_count = 3 * component_count - 1
    bic = parameter_count * np.log(counts.sum()) - 2 * counts @ np.log(density.sum(axis=1))
    return _MixtureFit(float(bic), weights, means)
