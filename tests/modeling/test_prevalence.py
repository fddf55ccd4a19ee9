import numpy as np
import pytest

from benchmarks.prevalence import COMMON_LABEL_COUNT, Design, simulate_studies
from modeling.evaluation.intervals import Z, compute_wilson_interval
from modeling.evaluation.prevalence import Stratum, detect_sample_shift, estimate_prevalence

NO_LABELS = np.zeros((0, 1))


def build_stratum(labels, predictions):
    """The first `len(labels)` predictions are those of the sample."""
    labels, predictions = (np.array(values, dtype=float)[:, None] for values in (labels, predictions))
    return Stratum(labels, predictions[: len(labels)], predictions[len(labels) :])


def test_estimate_matches_the_published_formula_in_a_large_corpus():
    generator = np.random.default_rng(0)
    truth = generator.random(400_000) < 0.3
    predictions = np.where(generator.random(len(truth)) < 0.7, truth, generator.random(len(truth)))
    y, f, f_other = truth[:2000], predictions[:2000], predictions[2000:]
    weight = np.cov(y, f)[0, 1] / ((1 + len(f) / len(f_other)) * f.var(ddof=1))
    expected_value = y.mean() + weight * (f_other.mean() - f.mean())
    expected_margin = Z * np.sqrt((y - weight * f).var() / len(f) + weight**2 * f_other.var() / len(f_other))
    [estimate] = estimate_prevalence([build_stratum(y, predictions)], NO_LABELS)
    assert 0 < weight < 1
    assert estimate["with_model"]["value"] == pytest.approx(expected_value, abs=1e-12)
    assert np.ptp(estimate["with_model"]["ci95"]) / 2 == pytest.approx(expected_margin, rel=0.02)


@pytest.mark.parametrize(
    "design", [Design([(1500, 200)], 0.8, unresolved_share=0.2), Design([(300, 150), (1200, 150)], 0.8)]
)
def test_intervals_cover_the_truth_despite_a_biased_model(design):
    result = simulate_studies(design, study_count=250)
    assert np.abs(result.model_bias).max() > 0.05
    assert 0.93 < result.coverage[:COMMON_LABEL_COUNT].mean() < 0.97
    assert result.coverage.min() > 0.9
    assert result.width_ratio[:COMMON_LABEL_COUNT].max() < 0.9
    assert result.labels_saved[0] > 200


def test_rare_label_gets_wilsons_interval():
    [estimate] = estimate_prevalence([build_stratum([1] + [0] * 99, [1] + [0] * 99 + [1] * 900)], NO_LABELS)
    assert estimate["with_model"] == estimate["people_only"]
    assert estimate["with_model"]["ci95"] == pytest.approx(compute_wilson_interval(0.01, 100 / 0.9))
    assert estimate["labels_saved"] == 0


def test_perfect_sample_does_not_give_certainty():
    [estimate] = estimate_prevalence([build_stratum([1, 0] * 25, [1, 0] * 500)], NO_LABELS)
    low, high = estimate["with_model"]["ci95"]
    assert 0.4 < low < 0.47 < 0.53 < high < 0.6


def test_strata_and_known_items_are_weighted_by_size():
    strata = [build_stratum([1] * 10, [0] * 100), build_stratum([0] * 10, [0] * 800), build_stratum([1, 0], [0, 0])]
    [estimate] = estimate_prevalence(strata, known_labels=np.ones((98, 1)))
    assert estimate["with_model"]["value"] == pytest.approx((100 + 1 + 98) / 1000)


def test_fully_labelled_corpus_has_an_exact_share():
    [estimate] = estimate_prevalence([build_stratum([1, 0, 0, 0], [1] * 4)], NO_LABELS)
    assert estimate["with_model"] == {"value": 0.25, "ci95": [0.25, 0.25]}


def test_sample_shift_is_detected():
    assert detect_sample_shift([build_stratum([0] * 50, [1] * 40 + [0] * 10 + [1, 0, 0, 0] * 100)])
    assert not detect_sample_shift([build_stratum([0] * 50, [1] * 18 + [0] * 32 + [1, 0, 0, 0] * 100)])
