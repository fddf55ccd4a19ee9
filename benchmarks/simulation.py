"""Simulates ratings with a given population kappa."""

from collections.abc import Sequence

import numpy as np

from annotation.agreement.ratings import IntArray, Ratings


def simulate_labels(
    generator: np.random.Generator,
    item_count: int,
    kappa: float,
    rater_count: int = 2,
    label_shares: Sequence[float] = (0.5, 0.5),
) -> tuple[IntArray, IntArray]:
    """Return an item-by-rater label matrix, and the true labels.

    A rater gives the true label with probability √kappa, and otherwise samples from `label_shares`.
    """
    true_labels = generator.choice(len(label_shares), (item_count, 1), p=label_shares)
    guesses = generator.choice(len(label_shares), (item_count, rater_count), p=label_shares)
    return np.where(generator.random((item_count, rater_count)) < np.sqrt(kappa), true_labels, guesses), true_labels[
        :, 0
    ]


def build_ratings(label_matrix: IntArray, first_item_id: int = 0) -> Ratings:
    item_count, rater_count = label_matrix.shape
    answers = tuple((str(label),) for label in range(max(label_matrix.max() + 1, 2)))
    item_ids = np.repeat(np.arange(first_item_id, first_item_id + item_count), rater_count)
    return Ratings(item_ids, np.tile(np.arange(rater_count), item_count), label_matrix.ravel(), answers)
