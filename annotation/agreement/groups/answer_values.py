"""Judgments as numbers: the rating on a scale, or else one indicator per label."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from annotation.agreement.distances import parse_scale_values
from annotation.agreement.ratings import FloatArray, IntArray, Ratings

# The group index of an annotator who is in no group.
NO_GROUP = -1


@dataclass(frozen=True)
class AnswerValues:
    ratings: Ratings
    annotator_count: int
    # A row per answer of `ratings`, and a column per label. A scale has one column.
    matrix: FloatArray
    # The largest variance of one item's values, summed over the columns, if its judgments take two answers.
    max_variance: float

    @classmethod
    def from_scale(cls, ratings: Ratings, annotator_count: int, scale_range: float) -> Self:
        return cls(ratings, annotator_count, parse_scale_values(ratings)[:, None], max(scale_range**2 / 4, 1e-12))

    @classmethod
    def from_labels(cls, ratings: Ratings, annotator_count: int, labels: list[str]) -> Self:
        indicators = [[label in answer for label in labels] for answer in ratings.answers]
        matrix = np.array(indicators, dtype=float).reshape(len(ratings.answers), len(labels))
        return cls(ratings, annotator_count, matrix, max_variance=0.5)

    def iter_columns(self) -> Iterator[FloatArray]:
        """Yield each column with one entry per judgment, so that memory does not grow with the label count."""
        for column in self.matrix.T:
            yield column[self.ratings.answer]

    def sum_by_annotator(self, weights: FloatArray) -> FloatArray:
        return np.bincount(self.ratings.annotator, weights, self.annotator_count).astype(float)

    def sum_within_items(self, weights: FloatArray) -> FloatArray:
        """Return, for each judgment, the sum of `weights` over its item's judgments."""
        return sum_within_keys(self.ratings.item_index, weights)

    @cached_property
    def item_sizes(self) -> FloatArray:
        """For each judgment, the number of judgments of its item."""
        return self.sum_within_items(np.ones(len(self.ratings.item)))

    @cached_property
    def compared_counts(self) -> FloatArray:
        """For each annotator, the number of judgments on items that another annotator also labelled."""
        return self.sum_by_annotator((self.item_sizes > 1).astype(float))

    def compute_peer_offsets(self, column: FloatArray) -> FloatArray:
        """Return each judgment's value minus the mean of its item's other judgments, or 0 if there are none."""
        return divide_or_zero(self.item_sizes * column - self.sum_within_items(column), self.item_sizes - 1)

    @cached_property
    def annotator_offsets(self) -> FloatArray:
        """Each annotator's mean of `compute_peer_offsets`, with a column per column of `matrix`."""
        offsets = np.zeros((self.annotator_count, self.matrix.shape[1]))
        for index, column in enumerate(self.iter_columns()):
            totals = self.sum_by_annotator(self.compute_peer_offsets(column))
            offsets[:, index] = divide_or_zero(totals, self.compared_counts)
        return offsets


def sum_within_keys(keys: IntArray, weights: FloatArray) -> FloatArray:
    """Return, for each entry, the sum of `weights` over the entries with its key."""
    return np.bincount(keys, weights).astype(float)[keys]


def divide_or_zero(numerators: FloatArray, denominators: FloatArray) -> FloatArray:
    return np.divide(numerators, denominators, out=np.zeros(numerators.shape), where=denominators > 0)
