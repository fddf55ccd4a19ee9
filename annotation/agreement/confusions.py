"""Rank pairs of labels by how much their confusion lowers kappa or, on a scale, ordinal alpha."""

from itertools import permutations
from typing import NotRequired, TypedDict

import numpy as np

from annotation.agreement.coefficients import compute_disagreement, compute_headline_disagreement
from annotation.agreement.distances import compute_ordinal_distances, find_near_answers
from annotation.agreement.intervals import Estimate, estimate_share_from_moments
from annotation.agreement.ratings import FloatArray, IntArray, Ratings
from taxonomy.guideline import Answer, pack_answer
from taxonomy.scales import Scale

# A confusion matrix grows with the square of this number.
MAX_CONFUSION_ANSWERS = 500


class ConfusedLabelPair(TypedDict):
    a: str
    b: str
    items: int
    pairs: int
    kappa_gain: Estimate
    # Only for scales.
    alpha_ordinal_gain: NotRequired[Estimate]


def get_headline_gain(pair: ConfusedLabelPair) -> Estimate:
    return pair.get("alpha_ordinal_gain", pair["kappa_gain"])


def select_confusion_codes(answers: tuple[Answer, ...], judgment_counts: FloatArray, labels: list[str]) -> list[int]:
    """Return the codes of the `MAX_CONFUSION_ANSWERS` most used of `answers`, in the order of `labels`."""
    index_by_label = {key: index for index, key in enumerate(labels)}
    order = sorted(range(len(answers)), key=lambda code: [index_by_label[key] for key in answers[code]])
    most_used = np.argsort(-judgment_counts[order], kind="stable")[:MAX_CONFUSION_ANSWERS]
    return [order[index] for index in np.sort(most_used)]


def find_confused_cells(labels: list[str], scale: Scale | None) -> set[tuple[int, int]]:
    """Return the (row, column) pairs of a confusion matrix over `labels` that count as disagreement."""
    cells = permutations(range(len(labels)), 2)
    return {(row, column) for row, column in cells if not (scale and scale.are_near(labels[row], labels[column]))}


def rank_confused_pairs(ratings: Ratings) -> list[ConfusedLabelPair]:
    """Sort by gain: the rise in the headline coefficient if all a-b disagreements vanished, at the same label shares.

    Points within the tolerance of a scale agree, so they are omitted.
    """
    disagreement = compute_disagreement(ratings.count_matrix)
    headline_disagreement = compute_headline_disagreement(ratings.count_matrix)
    if disagreement is None or headline_disagreement is None:
        return []
    matrix = ratings.count_matrix.with_overlap
    counts = matrix.counts
    first_cells, second_cells = counts.pair_cells(counts)
    is_confused = first_cells < second_cells
    if ratings.scale:
        is_confused &= ~find_near_answers(ratings)[counts.columns[first_cells], counts.columns[second_cells]]
    first_cells, second_cells = first_cells[is_confused], second_cells[is_confused]
    pair_keys, pair_index = np.unique(
        counts.columns[first_cells] * counts.column_count + counts.columns[second_cells], return_inverse=True
    )
    first_codes, second_codes = np.divmod(pair_keys, counts.column_count)
    # These arrays have an entry for each pattern of votes and each two answers in it.
    item_counts = matrix.item_counts[counts.rows[first_cells]]
    vote_counts = matrix.vote_counts[counts.rows[first_cells]]
    judgment_pair_counts = counts.values[first_cells] * counts.values[second_cells]
    confused_shares = 2 * judgment_pair_counts / (vote_counts * (vote_counts - 1))

    sample_size = disagreement.sample_size
    divisors = np.full(len(pair_keys), disagreement.expected)
    gains = _estimate_gains(pair_index, confused_shares, item_counts, sample_size, divisors)
    keys = list(map(pack_answer, ratings.answers))
    rows = zip(
        first_codes.tolist(),
        second_codes.tolist(),
        np.bincount(pair_index, item_counts).tolist(),
        np.bincount(pair_index, item_counts * judgment_pair_counts).tolist(),
        gains,
        strict=True,
    )
    pairs = [
        ConfusedLabelPair(a=keys[first], b=keys[second], items=int(item_count), pairs=int(pair_count), kappa_gain=gain)
        for first, second, item_count, pair_count, gain in rows
    ]
    if ratings.scale:
        # Alpha weights each item by its number of judgments.
        max_vote_count = matrix.vote_counts.max()
        mean_weight = float(np.average(matrix.vote_counts / max_vote_count, weights=matrix.item_counts))
        distances = compute_ordinal_distances(ratings).matrix[first_codes, second_codes]
        divisors = headline_disagreement.expected * mean_weight / distances
        weighted_shares = confused_shares * vote_counts / max_vote_count
        gains = _estimate_gains(pair_index, weighted_shares, item_counts, sample_size, divisors)
        for pair, gain in zip(pairs, gains, strict=True):
            pair["alpha_ordinal_gain"] = gain
    # Round, so that floating-point noise does not break ties.
    return sorted(pairs, key=lambda pair: (-round(get_headline_gain(pair)["value"] or 0, 12), pair["a"], pair["b"]))


def _estimate_gains(
    pair_index: IntArray, shares: FloatArray, item_counts: IntArray, sample_size: int, divisors: FloatArray
) -> list[Estimate]:
    """Return each pair's mean share over `sample_size` items, divided by its divisor. Unlisted items have share 0."""
    means = np.bincount(pair_index, item_counts * shares) / sample_size
    listed_squares = np.bincount(pair_index, item_counts * (shares - means[pair_index]) ** 2)
    variances = (listed_squares + (sample_size - np.bincount(pair_index, item_counts)) * means**2) / sample_size
    gains = []
    for mean, variance, divisor in zip(means.clip(max=1).tolist(), variances.tolist(), divisors.tolist(), strict=True):
        gain = estimate_share_from_moments(mean, variance, sample_size)
        gain["value"] = mean / divisor
        gain["ci95"] = [bound / divisor for bound in gain["ci95"] or ()]
        gains.append(gain)
    return gains
