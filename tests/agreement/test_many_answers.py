"""The sparse statistics equal naive, dense versions, and their memory is linear in the number of judgments."""

import tracemalloc
from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import digamma, logsumexp, softmax

from annotation.agreement import confusions, distances
from annotation.agreement.annotators import iterate_peer_comparisons
from annotation.agreement.coefficients import compute_disagreement
from annotation.agreement.intervals import estimate_mean_share
from annotation.agreement.retest import RetestPairs
from annotation.agreement.sparse import SparseMatrix
from annotation.agreement.summary import AgreementSummary
from modeling.data import aggregation
from taxonomy.guideline import Guideline, Label, Shape, pack_answer
from tests.agreement.ratings import build_ratings_from_judgments

LABELS = list("abcdefghijklmnopqrstuvwxyz")
SEEDS = st.integers(0, 2**32)


def generate_set_ratings(seed, item_count, label_count, max_size, annotator_count=6):
    generator = np.random.default_rng(seed)
    judgments = []
    for item in range(item_count):
        for annotator in generator.choice(annotator_count, generator.integers(1 if item else 2, 6), replace=False):
            labels = generator.choice(LABELS[:label_count], generator.integers(max_size) + 1, replace=False)
            judgments.append((item, annotator, tuple(sorted(labels.tolist()))))
    return build_ratings_from_judgments(judgments)


def build_set_summary(ratings):
    guideline = Guideline(title="Sets", shape=Shape.SET, labels=tuple(Label(key=key, name=key) for key in LABELS))
    return AgreementSummary(ratings, list(map(str, range(ratings.annotator.max() + 1))), guideline, by_category=False)


def count_votes(ratings):
    """Return a dense array, by item, annotator and answer."""
    votes = np.zeros((len(ratings.item_ids), ratings.annotator.max() + 1, len(ratings.answers)))
    votes[ratings.item_index, ratings.annotator, ratings.answer] = 1
    return votes


def compute_masi_distance(first, second):
    weight = 1 if first == second else 2 / 3 if first < second or second < first else 1 / 3
    return 1 - weight * len(first & second) / len(first | second)


@given(SEEDS, st.sampled_from([(3, 3), (12, 12), (26, 4), (26, 26)]))
def test_masi_products_equal_those_of_the_full_matrix(seed, sizes):
    ratings = generate_set_ratings(seed, 15, *sizes)
    sets = list(map(set, ratings.answers))
    matrix = np.array([[compute_masi_distance(first, second) for second in sets] for first in sets])
    generator = np.random.default_rng(seed)
    first, second = generator.random((2, 4, len(sets))) * (generator.random((2, 4, len(sets))) < 0.3)
    masi = distances.compute_masi_distances(ratings)
    assert masi.multiply_vector(first[0]) == pytest.approx(matrix @ first[0], abs=1e-11)
    for answer_distances, expected in ((masi, matrix), (distances.NOMINAL_DISTANCES, 1 - np.eye(len(sets)))):
        products = answer_distances.compare_rows(SparseMatrix.from_dense(first), SparseMatrix.from_dense(second))
        assert products == pytest.approx((first @ expected * second).sum(axis=1), abs=1e-11)


@given(SEEDS)
def test_confused_pairs_equal_a_loop_over_all_pairs(seed):
    ratings = generate_set_ratings(seed, 20, 3, 3)
    counts = count_votes(ratings).sum(axis=1)
    counts = counts[counts.sum(axis=1) > 1]
    sizes = counts.sum(axis=1)
    divisor = compute_disagreement(ratings.count_matrix).expected
    expected = {}
    for first, second in combinations(range(len(ratings.answers)), 2):
        pair_counts = counts[:, first] * counts[:, second]
        if pair_counts.any():
            share = estimate_mean_share(2 * pair_counts / (sizes * (sizes - 1)))
            gain = np.array([share["value"], *share["ci95"]]) / divisor
            key = (pack_answer(ratings.answers[first]), pack_answer(ratings.answers[second]))
            expected[key] = pytest.approx([np.count_nonzero(pair_counts), pair_counts.sum(), *gain])
    assert expected == {
        (pair["a"], pair["b"]): [pair["items"], pair["pairs"], pair["kappa_gain"]["value"], *pair["kappa_gain"]["ci95"]]
        for pair in confusions.rank_confused_pairs(ratings)
    }


def test_confusion_matrix_lists_the_most_used_answers(monkeypatch):
    ratings = generate_set_ratings(0, 40, 4, 3)
    complete = build_set_summary(ratings).compute_statistics()["confusion"]
    monkeypatch.setattr(confusions, "MAX_CONFUSION_ANSWERS", 5)
    limited = build_set_summary(ratings).compute_statistics()["confusion"]
    indexes = [complete["labels"].index(key) for key in limited["labels"]]
    assert "labels_total" not in complete
    assert limited["labels_total"] == len(complete["labels"])
    assert sorted(limited["judgments"]) == sorted(Counter(ratings.answer.tolist()).values())[-5:]
    assert limited["pairs"] == np.array(complete["pairs"])[np.ix_(indexes, indexes)].tolist()


def run_dense_dawid_skene(votes, is_allowed):
    posterior = votes.sum(axis=1) / votes.sum(axis=(1, 2))[:, None]
    for _ in range(5):
        confusion = np.einsum("it,iao->tao", posterior, votes) + 0.1
        scores = np.einsum("iao,tao->it", votes, np.log(confusion / confusion.sum(axis=2, keepdims=True)))
        scores += np.log(np.maximum(posterior.mean(axis=0), aggregation.EPSILON))
        posterior = softmax(np.where(is_allowed, scores, -np.inf), axis=1)
    return posterior, np.einsum("it,iat->a", posterior, votes) / votes.sum(axis=(0, 2)).clip(min=1)


def run_dense_mace(votes, generator):
    def compute_weights(counts):
        return np.exp(digamma(counts) - digamma(counts.sum(axis=1, keepdims=True)))

    mixture, strategy = (1 + 0.5 * generator.random((votes.shape[1], size)) for size in (2, votes.shape[2]))
    mixture, strategy = (weights / weights.sum(axis=1, keepdims=True) for weights in (mixture, strategy))
    for _ in range(6):
        informed, guessed = mixture[:, :1], mixture[:, 1:] * strategy
        # By true answer, annotator and observed answer.
        probabilities = guessed + informed * np.eye(votes.shape[2])[:, None, :]
        scores = np.einsum("iao,tao->it", votes, np.log(probabilities))
        posterior = softmax(scores, axis=1)
        result = logsumexp(scores, axis=1).sum(), posterior, mixture[:, 0] / mixture.sum(axis=1)
        informed_counts = np.einsum("it,iat->at", posterior, votes) * informed / (informed + guessed)
        guess_counts = votes.sum(axis=0) - informed_counts
        mixture = compute_weights(np.stack([informed_counts.sum(axis=1), guess_counts.sum(axis=1)], axis=1) + 0.5)
        strategy = compute_weights(guess_counts + 10)
    return result


def check_result(result, posterior, competence):
    assert result.competence == pytest.approx(competence, abs=1e-9)
    is_clear = (posterior > posterior.max(axis=1, keepdims=True) - 1e-9).sum(axis=1) == 1
    assert result.labels[is_clear].tolist() == posterior.argmax(axis=1)[is_clear].tolist()


@given(SEEDS, st.sampled_from([1, 2, 5]), st.booleans())
def test_dawid_skene_equals_the_dense_version(seed, label_count, is_above_limit):
    ratings = generate_set_ratings(seed, 25, label_count, label_count)
    votes = count_votes(ratings)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(aggregation, "_BLOCK_CELL_COUNT", 100)
        patch.setattr(aggregation, "MAX_DAWID_SKENE_ANSWERS", len(ratings.answers) - is_above_limit)
        result = aggregation.aggregate_by_dawid_skene(ratings, iterations=5, tolerance=0)
    check_result(result, *run_dense_dawid_skene(votes, votes.any(axis=1) if is_above_limit else True))


@given(SEEDS, st.sampled_from([1, 2, 5]), st.sampled_from([0, 600]))
def test_mace_equals_the_dense_version(seed, label_count, max_exponent):
    ratings = generate_set_ratings(seed, 25, label_count, label_count)
    generator = np.random.default_rng(0)
    _, *expected = max((run_dense_mace(count_votes(ratings), generator) for _ in range(3)), key=lambda fit: fit[0])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(aggregation, "_BLOCK_CELL_COUNT", 100)
        patch.setattr(aggregation, "_MAX_EXPONENT", max_exponent)
        check_result(aggregation.aggregate_by_mace(ratings, restarts=3, iterations=5), *expected)


def test_no_statistic_builds_a_matrix_over_distinct_sets():
    ratings = generate_set_ratings(0, 1500, 26, 6, annotator_count=100)
    assert len(ratings.answers) > 3000
    tracemalloc.start()
    try:
        build_set_summary(ratings).compute_statistics()
        confusions.rank_confused_pairs(ratings)
        list(iterate_peer_comparisons(ratings))
        RetestPairs.from_ratings(ratings, ratings, is_scale=False).compare_with_others()
        aggregation.aggregate_by_dawid_skene(ratings, iterations=2)
        aggregation.aggregate_by_mace(ratings, restarts=1, iterations=2)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    # Half of one float matrix of items by answers.
    assert peak_bytes < 4 * len(ratings.item_ids) * len(ratings.answers)
