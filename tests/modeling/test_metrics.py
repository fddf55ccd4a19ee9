import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import jensenshannon
from sklearn.calibration import calibration_curve
from sklearn.metrics import f1_score, log_loss, roc_auc_score
from sklearn.metrics.pairwise import paired_manhattan_distances

from modeling.data.targets import compute_vote_shares
from modeling.evaluation import metrics
from modeling.evaluation.metrics import compute_cross_entropy, compute_micro_f1, compute_softmax, fit_temperature
from tests.modeling.corpora import build_example

seeded = settings(derandomize=True, deadline=None, max_examples=25)


@seeded
@given(st.integers(0, 999), st.integers(1, 40), st.integers(2, 5))
def test_metrics_match_scikit_learn(seed, item_count, class_count):
    rng = np.random.default_rng(seed)
    votes = rng.integers(class_count, size=(item_count, 5))
    probabilities = rng.dirichlet(np.ones(class_count), item_count)
    one_hot = np.eye(class_count)[votes]
    expected_f1 = f1_score(votes[:, 0], probabilities.argmax(axis=1), average="micro")
    expected_loss = log_loss(votes.ravel(), probabilities.repeat(5, axis=0), labels=range(class_count))
    assert compute_micro_f1(one_hot[:, 0], probabilities) == pytest.approx(expected_f1)
    assert compute_cross_entropy(one_hot.mean(axis=1), probabilities) == pytest.approx(expected_loss)
    gold = one_hot[:, 0]
    shares = one_hot.mean(axis=1)
    predicted = probabilities.argmax(axis=1)
    assert metrics.compute_macro_f1(gold, probabilities) == pytest.approx(
        f1_score(votes[:, 0], predicted, average="macro")
    )
    assert metrics.compute_manhattan_distance(shares, probabilities) == pytest.approx(
        paired_manhattan_distances(shares, probabilities).mean()
    )
    assert metrics.compute_js_divergence(shares, probabilities) == pytest.approx(
        (jensenshannon(shares, probabilities, axis=1) ** 2).mean()
    )
    is_agreeing_vote = (votes == predicted[:, None]).ravel()
    expected_curve = calibration_curve(is_agreeing_vote, probabilities.max(axis=1).repeat(5), n_bins=10, pos_label=True)
    bins = metrics.compute_reliability_bins(shares, probabilities)
    np.testing.assert_allclose([bins.mean_vote_share, bins.mean_confidence], expected_curve)


def test_calibration_error_weights_bins_by_item_count():
    shares = np.array([[1, 0], [0.6, 0.4], [0.6, 0.4]])
    probabilities = np.array([[0.95, 0.05], [0.95, 0.05], [0.35, 0.65]])
    assert metrics.compute_calibration_error(shares, probabilities) == pytest.approx((2 * 0.15 + 0.25) / 3)


def test_cross_entropy_of_zero_probability_is_finite():
    assert compute_cross_entropy(np.array([[0.5, 0.5]]), np.array([[1.0, 0.0]])) == pytest.approx(4.5 * math.log(10))


@seeded
@given(st.integers(0, 999), st.floats(0.1, 15))
def test_fit_temperature_recovers_known_temperature(seed, temperature):
    logits = np.random.default_rng(seed).normal(size=(20, 3))
    assert fit_temperature(compute_softmax(logits), logits * temperature) == pytest.approx(temperature)


def test_fit_temperature_returns_upper_bound_for_inverted_logits():
    assert fit_temperature(np.array([[1.0, 0.0]]), np.array([[-900.0, 900.0]])) == 20


def test_vote_shares_are_one_hot_for_final_label_without_votes():
    examples = [build_example("a", "", no=1, yes=3), replace(build_example("b", ""), label="yes")]
    assert compute_vote_shares(examples, ["no", "yes"]).tolist() == [[0.25, 0.75], [0, 1]]


def test_roc_auc_matches_scikit_learn():
    rng = np.random.default_rng(0)
    is_positive = rng.random(200) < 0.3
    scores = rng.integers(10, size=200) / 10
    assert metrics.compute_roc_auc(is_positive, scores) == pytest.approx(roc_auc_score(is_positive, scores))
