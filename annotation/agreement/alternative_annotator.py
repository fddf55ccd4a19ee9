"""The alternative annotator test (Calderon, Reichart and Dror, 2025): whether a model can replace a human annotator."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from annotation.agreement.label_sets import SetSimilarity, compute_jaccard_index
from annotation.agreement.quantiles import compute_t_cdf
from annotation.agreement.ratings import BoolArray, FloatArray, IntArray, Ratings
from annotation.agreement.sparse import SparseMatrix
from taxonomy.guideline import Answer, Shape

# The strictest of the paper's three margins, which it recommends against crowd workers.
DEFAULT_EPSILON = 0.1
MAX_EPSILON = 0.3
MIN_ITEMS_PER_ANNOTATOR = 30
FALSE_DISCOVERY_RATE = 0.05
MIN_WINNING_RATE = 0.5
_TIE_TOLERANCE = 1e-9

# Returns the score of each of the first answer codes against the second. Higher is closer.
Similarities = Callable[[IntArray, IntArray], FloatArray]


class AnnotatorTest(NamedTuple):
    annotator: int
    item_count: int
    # The fraction of the items on which the model scores at least as high as the annotator.
    advantage: float
    p_value: float
    is_rejected: bool


def compute_similarities(answers: tuple[Answer, ...], shape: Shape) -> Similarities:
    if shape == Shape.SCALE:
        # The mean squared difference orders two answers as its root does.
        values = np.array([float(answer[0]) for answer in answers])
        return lambda first, second: -((values[first] - values[second]) ** 2)
    if shape == Shape.SET:
        return SetSimilarity(answers, compute_jaccard_index).compare_codes
    return lambda first, second: (first == second).astype(float)


def count_comparable_items(people: Ratings, annotator_count: int) -> IntArray:
    """Return, for each annotator, the number of their items that another annotator has labelled too."""
    return np.bincount(people.annotator[_has_peer(people)], minlength=annotator_count)


def run_annotator_tests(
    people: Ratings, model_answers: IntArray, similarities: Similarities, is_testable: BoolArray, epsilon: float
) -> list[AnnotatorTest]:
    """Test the model against each annotator who `is_testable` and has enough items.

    `model_answers` has an index into `people.answers` for each of `people.item_ids`.
    """
    item_counts = count_comparable_items(people, len(is_testable))
    annotators = np.flatnonzero(is_testable & (item_counts >= MIN_ITEMS_PER_ANNOTATOR))
    if not annotators.size:
        return []
    patterns = people.pattern_index[people.item_index]
    peer_counts = people.count_matrix.counts.select_rows(patterns).subtract_codes(people.answer)
    person_scores, model_scores = (
        SparseMatrix.from_codes(codes, len(people.answers)).sum_row_pairs(peer_counts, similarities)
        for codes in (people.answer, model_answers[people.item_index])
    )
    has_peer = _has_peer(people)
    person_wins = people.annotator[has_peer & (person_scores > model_scores + _TIE_TOLERANCE)]
    model_wins = people.annotator[has_peer & (model_scores > person_scores + _TIE_TOLERANCE)]
    counts = np.stack(
        [
            item_counts,
            np.bincount(person_wins, minlength=len(is_testable)),
            np.bincount(model_wins, minlength=len(is_testable)),
        ],
        axis=1,
    )[annotators].tolist()
    p_values = [_compute_p_value(item_count, wins, losses, epsilon) for item_count, wins, losses in counts]
    is_rejected = reject_by_benjamini_yekutieli(np.array(p_values))
    return [
        AnnotatorTest(int(annotators[index]), item_count, 1 - wins / item_count, p_values[index], bool(rejected))
        for index, ((item_count, wins, _), rejected) in enumerate(zip(counts, is_rejected, strict=True))
    ]


def reject_by_benjamini_yekutieli(p_values: FloatArray) -> BoolArray:
    ranks = np.arange(1, len(p_values) + 1)
    thresholds = FALSE_DISCOVERY_RATE * ranks / (len(p_values) * (1 / ranks).sum())
    sorted_values = np.sort(p_values)
    return np.asarray(p_values <= sorted_values[sorted_values <= thresholds].max(initial=-1))


def _has_peer(people: Ratings) -> BoolArray:
    return np.asarray(np.bincount(people.item_index)[people.item_index] > 1)


def _compute_p_value(item_count: int, person_wins: int, model_wins: int, epsilon: float) -> float:
    """A one-sided t-test that the mean difference is below `epsilon`: +1 if the person wins, −1 if the model does."""
    mean = (person_wins - model_wins) / item_count
    variance = (person_wins + model_wins - item_count * mean**2) / (item_count - 1)
    if variance < _TIE_TOLERANCE:
        # The differences are constant, and this is the test's limit as their variance tends to 0.
        return 0.0 if mean < epsilon else 1.0
    p_value = compute_t_cdf((mean - epsilon) / math.sqrt(variance / item_count), item_count - 1)
    return min(max(p_value, 0.0), 1.0)
