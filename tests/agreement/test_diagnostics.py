"""Each diagnostic detects a simulated effect, and detects nothing in data without it."""

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from annotation.agreement import annotators, breakdowns, diagnostics
from annotation.agreement.bimodality import detect_bimodality
from annotation.agreement.coefficients import compute_fleiss_kappa
from annotation.agreement.confusions import rank_confused_pairs
from annotation.agreement.pairs import AnnotatorPairs
from benchmarks.simulation import build_ratings, simulate_labels
from modeling.data import aggregation


@pytest.fixture
def generator():
    return np.random.default_rng(0)


def find_first_cluster(table):
    ratings = build_ratings(table)
    kappas = AnnotatorPairs(ratings, list("abcdefgh")[: table.shape[1]]).compute_kappa_matrix()
    order, split_index = annotators.order_by_similarity(kappas)
    if not annotators.compare_clusters(ratings, order[:split_index], order[split_index:]):
        return []
    return sorted(order[:split_index].tolist())


def test_confused_pair_gains_sum_to_one_minus_kappa(generator):
    ratings = build_ratings(simulate_labels(generator, 200, 0.5, 3, [0.25] * 4)[0])
    total_gain = sum(pair["kappa_gain"]["value"] for pair in rank_confused_pairs(ratings))
    assert total_gain == pytest.approx(1 - compute_fleiss_kappa(ratings.count_matrix)["value"])


def test_interchanged_labels_rank_first_and_have_low_kappa(generator):
    table = simulate_labels(generator, 300, 0.9, 3, [0.25] * 4)[0]
    ratings = build_ratings(np.where(table > 1, generator.integers(2, 4, table.shape), table))
    top_pair = rank_confused_pairs(ratings)[0]
    assert (top_pair["a"], top_pair["b"], top_pair["items"]) == (
        "2",
        "3",
        len(ratings.find_items_with_answers(("2",), ("3",))),
    )
    agreements = breakdowns.compute_agreement_by_label(ratings, list("0123"))
    assert [agreement["kappa"]["value"] > 0.7 for agreement in agreements] == [True, True, False, False]


def test_item_breakdown_equals_kappa_on_each_subset(generator):
    table = simulate_labels(generator, 90, 0.6, 3)[0]
    agreements = breakdowns.compute_agreement_by_item_value(build_ratings(table), dict.fromkeys(range(30), "early"))
    assert [(agreement["name"], agreement["kappa"]["value"]) for agreement in agreements] == [
        (name, pytest.approx(compute_fleiss_kappa(build_ratings(rows).count_matrix)["value"]))
        for name, rows in (("", table[30:]), ("early", table[:30]))
    ]


def test_peer_comparison_equals_cohen_kappa_over_all_pairs(generator):
    table = simulate_labels(generator, 50, 0.6, 3, [0.5, 0.3, 0.2])[0]
    agreement = next(annotators.iterate_peer_comparisons(build_ratings(table))).to_subset_agreement("a")
    assert agreement["kappa"]["value"] == pytest.approx(
        cohen_kappa_score(np.tile(table[:, 0], 2), table[:, 1:].T.ravel())
    )


def test_clustering_recovers_two_simulated_clusters(generator):
    table = simulate_labels(generator, 300, 0.7, 6)[0]
    is_flipped = generator.random(300) < 0.25
    table[:, 1::2] ^= is_flipped[:, None]
    assert find_first_cluster(table) == [0, 2, 4]


def test_diagnostics_have_a_low_false_positive_rate(generator):
    false_positive_count = 0
    for _ in range(100):
        table = simulate_labels(generator, 100, 0.6, 5)[0]
        comparisons = list(annotators.iterate_peer_comparisons(build_ratings(table)))
        drift_results = [
            diagnostics.detect_drift(comparison, dict(enumerate(range(100)))) for comparison in comparisons
        ]
        false_positive_count += bool(
            find_first_cluster(table) or diagnostics.detect_outliers(comparisons) or any(drift_results)
        )
    assert false_positive_count <= 2


def test_diagnostics_detect_an_outlier_and_a_drifting_annotator(generator):
    table = simulate_labels(generator, 300, 0.8, 6)[0]
    table[:, 0] = generator.integers(2, size=300)
    table[150:, 1] = generator.integers(2, size=150)
    comparisons = list(annotators.iterate_peer_comparisons(build_ratings(table)))
    assert 0 in diagnostics.detect_outliers(comparisons)
    assert set(diagnostics.detect_outliers(comparisons)) <= {0, 1}
    ranks = dict(enumerate(range(300)))
    assert [comparison.annotator for comparison in comparisons if diagnostics.detect_drift(comparison, ranks)] == [1]


def test_rushing_requires_enough_items_and_a_large_time_ratio():
    assert diagnostics.detect_rushing([1.0] * 30, [6.0] * 30) == {
        "kind": "rushes",
        "items": 30,
        "own": 1,
        "reference": 6,
    }
    assert diagnostics.detect_rushing([1.0] * 29, [6.0] * 29) is None
    assert diagnostics.detect_rushing([3.0] * 30, [6.0] * 30) is None


@pytest.mark.parametrize("method", [aggregation.aggregate_by_dawid_skene, aggregation.aggregate_by_mace])
def test_aggregation_is_robust_to_spammers(generator, method):
    table, true_labels = simulate_labels(generator, 400, 0.7, 7, [1 / 3] * 3)
    table[:, :4] = generator.choice(3, (400, 4), p=[0.7, 0.15, 0.15])
    result = method(build_ratings(table))
    majority = aggregation.aggregate_by_majority(build_ratings(table))
    assert (result.labels == true_labels).mean() > 0.95 > 0.85 > (majority.labels == true_labels).mean()
    assert result.competence[:4].max() < 0.45 < 0.7 < result.competence[4:].min()


def test_majority_tie_has_no_label():
    result = aggregation.aggregate_by_majority(build_ratings(np.array([[0, 1], [1, 1]])))
    assert (result.labels.tolist(), result.competence.tolist()) == ([-1, 1], [0.75, 0.75])


@pytest.mark.parametrize(
    ("ratings", "expected_modes"),
    [
        ([-4, -5, 4, 5], (-4.5, 4.5)),
        ([-4, 3, 4, 5], None),
        ([-3, -1, 1, 3], None),
        ([2, 2, 2, 2], None),
        ([1, 1, 2, 2], None),
    ],
)
def test_bimodality_uses_a_gap_for_few_ratings(ratings, expected_modes):
    values, counts = np.unique(ratings, return_counts=True)
    split = detect_bimodality(values.astype(float), counts.astype(float), np.arange(-5.0, 6))
    modes = (split.low, split.high) if split else None
    assert modes == expected_modes


@pytest.mark.parametrize(("means", "min_split_count", "max_split_count"), [([0], 0, 2), ([-3, 3], 97, 100)])
def test_bimodality_uses_a_mixture_for_many_ratings(generator, means, min_split_count, max_split_count):
    samples = (generator.normal(generator.choice(means, 50), 1.3).round().clip(-5, 5) for _ in range(100))
    splits = [detect_bimodality(*np.unique(sample, return_counts=True), np.arange(-5.0, 6)) for sample in samples]
    assert min_split_count <= sum(map(bool, splits)) <= max_split_count
