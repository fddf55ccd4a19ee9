import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from modeling.evaluation.significance import (
    TAU,
    SliceSamples,
    compare_settings,
    compute_epsilon_min,
    compute_violation_ratio,
)

score_arrays = st.lists(st.integers(0, 20), min_size=1, max_size=6).map(lambda values: np.array(values, dtype=float))
LOW_SCORES = [0.60, 0.61, 0.62, 0.63, 0.64]
HIGH_SCORES = [score + 0.1 for score in LOW_SCORES]


def test_violation_ratio_matches_hand_computed_value():
    assert compute_violation_ratio(np.array([1.0, 2, 3, 4]), np.array([0.0, 2, 3, 6])) == pytest.approx(0.8)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(score_arrays, score_arrays)
def test_violation_ratio_equals_quantile_integral_for_any_sample_sizes(a, b):
    grid = (np.arange(60) + 0.5) / 60
    differences = np.quantile(b, grid, method="inverted_cdf") - np.quantile(a, grid, method="inverted_cdf")
    assert compute_violation_ratio(a, b) == pytest.approx(
        (differences.clip(min=0) ** 2).sum() / (differences**2).sum() if differences.any() else 0.5
    )


def test_epsilon_min_grows_with_comparison_count():
    a = [score + 0.03 for score in LOW_SCORES]
    assert compute_epsilon_min(a, LOW_SCORES, 1) == pytest.approx(
        compute_epsilon_min(a, LOW_SCORES, 10) * 1.644854 / 2.575829
    )
    assert compute_epsilon_min(a, LOW_SCORES, 1) > 0


def test_epsilon_min_false_positive_rate_is_near_alpha():
    rng = np.random.default_rng(0)
    false_positives = [compute_epsilon_min(*rng.normal(size=(2, 5))) < TAU for _ in range(300)]
    assert 0.01 < np.mean(false_positives) < 0.09


@pytest.mark.parametrize(
    ("item_count", "a", "b", "better", "untested"),
    [
        (30, HIGH_SCORES, LOW_SCORES, "a", None),
        (30, LOW_SCORES, HIGH_SCORES, "b", None),
        (30, LOW_SCORES, LOW_SCORES[::-1], None, None),
        (29, HIGH_SCORES, LOW_SCORES, None, "few_items"),
        (30, HIGH_SCORES[:4], LOW_SCORES, None, "few_seeds"),
        (30, [0.9] * 5, [0.1] * 5, None, "no_variation"),
    ],
)
def test_comparison_requires_enough_items_and_varying_seeds(item_count, a, b, better, untested):
    significance = compare_settings({"slice": SliceSamples(item_count, {"a": a, "b": b})})
    assert (significance["pairs"][0]["better"], significance["pairs"][0]["untested"]) == (better, untested)
    assert significance["comparisons"] == (untested is None)


def test_comparison_count_includes_each_tested_pair_per_slice():
    scores = {"a": LOW_SCORES, "b": HIGH_SCORES, "c": LOW_SCORES}
    slices = {"one": SliceSamples(50, scores), "two": SliceSamples(50, scores), "small": SliceSamples(5, scores)}
    assert compare_settings(slices)["comparisons"] == 6


def test_compare_settings_controls_familywise_error_rate():
    rng = np.random.default_rng(0)
    combined_positives = []
    epsilon_only_positives = []
    for _ in range(60):
        slices = {name: SliceSamples(50, {setting: rng.normal(size=5) for setting in "abcd"}) for name in "xyz"}
        pairs = compare_settings(slices)["pairs"]
        combined_positives.append(any(pair["better"] for pair in pairs))
        epsilon_only_positives.append(any(min(pair["epsilon_a"], pair["epsilon_b"]) < TAU for pair in pairs))
    assert np.mean(combined_positives) < 0.1
    assert np.mean(epsilon_only_positives) > 0.4
