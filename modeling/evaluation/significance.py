"""Significance across seeds, by Almost Stochastic Order (Dror et al., 2019; Ulmer et al., 2022) and Welch's t-test."""

from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from modeling.arrays import FloatArray, IndexArray
from modeling.evaluation.schema import SettingComparison, Significance

TAU = 0.2
ALPHA = 0.05
MIN_SEED_COUNT = 5
MIN_ITEM_COUNT = 30
_SEED_RESAMPLE_COUNT = 1000
_ITEM_RESAMPLE_COUNT = 500

UNTESTED_REASONS = {
    "few_items": f"fewer than {MIN_ITEM_COUNT} items are too few",
    "few_seeds": f"the test needs {MIN_SEED_COUNT} or more seeds",
    "no_variation": "the scores do not vary between seeds",
}


class SliceSamples(NamedTuple):
    item_count: int
    # One score for each seed. Higher is better.
    scores_by_setting: dict[str, list[float]]


def compute_violation_ratio(a: FloatArray, b: FloatArray) -> FloatArray:
    """Return the share of the squared distance between the quantile functions where `b` exceeds `a` (last axis)."""
    a_size, b_size = a.shape[-1], b.shape[-1]
    # Both are step functions, so the integral is exact over these intervals of (0, a_size · b_size].
    breakpoints = np.union1d(b_size * np.arange(1, a_size + 1), a_size * np.arange(1, b_size + 1))
    differences = np.sort(b)[..., (breakpoints - 1) // a_size] - np.sort(a)[..., (breakpoints - 1) // b_size]
    areas = differences**2 * np.diff(breakpoints, prepend=0)
    total_area = areas.sum(axis=-1)
    violation_area = (areas * (differences > 0)).sum(axis=-1)
    ratio: FloatArray = np.divide(violation_area, total_area, out=np.full_like(total_area, 0.5), where=total_area > 0)
    return ratio


def compute_epsilon_min(a: Sequence[float], b: Sequence[float], comparisons: int = 1) -> float:
    """Return ε_min, with Bonferroni's correction for `comparisons`. Below `TAU`, `a` is better than `b`."""
    rng = np.random.default_rng(0)
    sorted_a = np.sort(np.array(a, dtype=np.float64))
    sorted_b = np.sort(np.array(b, dtype=np.float64))
    resampled_a = rng.choice(sorted_a, (_SEED_RESAMPLE_COUNT, len(a)))
    resampled_b = rng.choice(sorted_b, (_SEED_RESAMPLE_COUNT, len(b)))
    margin = NormalDist().inv_cdf(1 - ALPHA / comparisons) * compute_violation_ratio(resampled_a, resampled_b).std()
    return float(np.clip(compute_violation_ratio(sorted_a, sorted_b) + margin, 0, 1))


def compute_welch_p(a: Sequence[float], b: Sequence[float]) -> float:
    # SciPy is slow to import, and few requests need it.
    from scipy.stats import ttest_ind

    return float(ttest_ind(a, b, equal_var=False).pvalue)


def compare_settings(slices: Mapping[str, SliceSamples], comparisons: int = 0) -> Significance:
    """Test each pair of settings on each slice. `comparisons` defaults to the number of testable pairs."""
    pairs: list[SettingComparison] = []
    for name, (item_count, scores) in slices.items():
        for a, b in combinations(scores, 2):
            untested_reason = _get_untested_reason(item_count, scores[a], scores[b])
            pairs.append({"slice": name, "a": a, "b": b, "untested": untested_reason, "better": None})
    testable_pairs = [pair for pair in pairs if not pair["untested"]]
    comparisons = comparisons or len(testable_pairs)
    for pair in testable_pairs:
        _, scores = slices[pair["slice"]]
        _add_test_results(pair, scores[pair["a"]], scores[pair["b"]], comparisons)
    return {"tau": TAU, "alpha": ALPHA, "comparisons": comparisons, "pairs": pairs}


def _add_test_results(pair: SettingComparison, a: Sequence[float], b: Sequence[float], comparisons: int) -> None:
    pair["p"] = compute_welch_p(a, b)
    # ε_min is not symmetric.
    pair["epsilon_a"] = compute_epsilon_min(a, b, comparisons)
    pair["epsilon_b"] = compute_epsilon_min(b, a, comparisons)
    # ε_min's margin is 0 where the samples do not overlap, whatever the correction. Alone, it gives a false positive
    # in most tables of five equal settings. So a difference must also pass Welch's test, which controls that rate.
    if pair["p"] < ALPHA / comparisons:
        if pair["epsilon_b"] < TAU:
            pair["better"] = pair["b"]
        elif pair["epsilon_a"] < TAU:
            pair["better"] = pair["a"]


def _get_untested_reason(item_count: int, a: Sequence[float], b: Sequence[float]) -> str | None:
    if item_count < MIN_ITEM_COUNT:
        return "few_items"
    if min(len(a), len(b)) < MIN_SEED_COUNT:
        return "few_seeds"
    if len(set(a)) == 1 or len(set(b)) == 1:
        return "no_variation"
    return None


def bootstrap_gain_interval(compute_gain: Callable[[IndexArray], float], strata: Sequence[IndexArray]) -> list[float]:
    """Return the 95% percentile interval of `compute_gain(rows)`, resampling the rows within each of `strata`."""
    rng = np.random.default_rng(0)
    gains = [
        compute_gain(np.concatenate([rng.choice(rows, len(rows)) for rows in strata]))
        for _ in range(_ITEM_RESAMPLE_COUNT)
    ]
    bounds: list[float] = np.quantile(gains, [0.025, 0.975]).tolist()
    return bounds
