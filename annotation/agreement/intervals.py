"""Estimates with 95% confidence intervals over items.

Every coefficient is 1 − observed / expected disagreement. Its variance comes from each item's influence on those two
terms (the delta method), so no resampling is needed.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, NotRequired, TypedDict

import numpy as np

from annotation.agreement.quantiles import get_t_quantile
from annotation.agreement.ratings import FloatArray, IntArray
from modeling.evaluation.intervals import compute_wilson_interval

NO_OVERLAP_REASON = "No item has two judgments."
NO_VARIATION_REASON = "Everyone chose the same label, so agreement cannot be told from chance."


class Estimate(TypedDict):
    value: float | None
    ci95: list[float] | None
    n: int
    reason: NotRequired[str]


class Bounds(NamedTuple):
    low: float
    value: float
    high: float


def build_undefined_estimate(sample_size: int, reason: str) -> Estimate:
    return {"value": None, "ci95": None, "n": sample_size, "reason": reason}


def get_bounds(estimate: Estimate) -> Bounds | None:
    """Return None if `estimate` is undefined."""
    if estimate["value"] is None or estimate["ci95"] is None:
        return None
    low, high = estimate["ci95"]
    return Bounds(low, estimate["value"], high)


@dataclass(frozen=True)
class Disagreement:
    """Observed and expected disagreement.

    The arrays have one entry per pattern of votes. An influence is the derivative of a disagreement with respect to
    the weight of one item with that pattern, and `item_counts` is the number of such items.
    """

    observed: float
    expected: float
    observed_influence: FloatArray
    expected_influence: FloatArray
    item_counts: IntArray
    sample_size: int
    # The mean distance between two answers that differ.
    mean_distance: float = 1

    @property
    def influence(self) -> FloatArray:
        """The influence of one item of each pattern on the coefficient."""
        return (self.observed * self.expected_influence / self.expected - self.observed_influence) / self.expected

    def estimate_coefficient(self) -> Estimate:
        sample_size = self.sample_size
        if self.expected < 1e-12:
            return build_undefined_estimate(sample_size, NO_VARIATION_REASON)
        value = 1 - self.observed / self.expected
        # Rounding error can put the minimum of -1 just outside the interval's range.
        if math.isclose(value, -1):
            value = -1.0
        if sample_size < 2:
            return {"value": value, "ci95": [-1.0, 1.0], "n": sample_size}
        variance = float(self.item_counts @ self.influence**2) * sample_size / (sample_size - 1)
        margin = get_t_quantile(sample_size - 1) * math.sqrt(variance)
        # A sample of identical items has zero variance, but may have missed up to this fraction of different items.
        max_unobserved_share = 1 - 0.025 ** (1 / sample_size)
        min_margin = max_unobserved_share * self.mean_distance / self.expected
        low = value - min_margin
        high = value + min_margin
        if abs(value) < 1:
            # The Fisher z-transform skews the interval away from ±1, like the estimate's sampling distribution.
            z_value = math.atanh(value)
            z_margin = margin / (1 - value**2)
            low = min(low, math.tanh(z_value - z_margin))
            high = max(high, math.tanh(z_value + z_margin))
        return {"value": value, "ci95": [min(max(bound, -1.0), 1.0) for bound in (low, high)], "n": sample_size}


def estimate_mean_share(shares: FloatArray, item_counts: IntArray | None = None) -> Estimate:
    """Return the mean of `shares`, weighted by `item_counts`, with Wilson's interval at the effective sample size."""
    if item_counts is None:
        item_counts = np.ones(len(shares), dtype=np.int64)
    sample_size = int(item_counts.sum())
    if not sample_size:
        return build_undefined_estimate(0, NO_OVERLAP_REASON)
    mean = min(max(float(item_counts @ shares) / sample_size, 0.0), 1.0)
    variance = float(item_counts @ (shares - mean) ** 2) / sample_size
    return estimate_share_from_moments(mean, variance, sample_size)


def estimate_share_from_moments(mean: float, variance: float, sample_size: int) -> Estimate:
    # The number of Bernoulli trials whose mean would have the same variance.
    effective_size = sample_size * mean * (1 - mean) / variance if variance > 1e-12 else sample_size
    return {"value": mean, "ci95": compute_wilson_interval(mean, effective_size), "n": sample_size}


def estimate_proportion(success_count: int, sample_size: int) -> Estimate:
    if not sample_size:
        return build_undefined_estimate(0, "There are no items.")
    proportion = success_count / sample_size
    return {"value": proportion, "ci95": compute_wilson_interval(proportion, sample_size), "n": sample_size}


def estimate_difference(first: Estimate, second: Estimate, correlation: float) -> Estimate:
    """Return `first` minus `second`. Zou and Donner's method preserves the asymmetry of each interval."""
    first_bounds = get_bounds(first)
    second_bounds = get_bounds(second)
    sample_size = min(first["n"], second["n"])
    if first_bounds is None or second_bounds is None:
        return build_undefined_estimate(sample_size, first.get("reason") or second.get("reason") or NO_OVERLAP_REASON)

    def combine_margins(first_margin: float, second_margin: float) -> float:
        return math.sqrt(max(first_margin**2 + second_margin**2 - 2 * correlation * first_margin * second_margin, 0))

    difference = first_bounds.value - second_bounds.value
    low = difference - combine_margins(first_bounds.value - first_bounds.low, second_bounds.high - second_bounds.value)
    high = difference + combine_margins(first_bounds.high - first_bounds.value, second_bounds.value - second_bounds.low)
    return {"value": difference, "ci95": [max(low, -2.0), min(high, 2.0)], "n": sample_size}
