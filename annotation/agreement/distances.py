"""Distances between `Ratings.answers`, for Krippendorff's alpha and weighted kappa.

Only a scale stores its distance matrix. The other shapes can have too many distinct answers.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from annotation.agreement.label_sets import SetSimilarity, compute_masi_similarity
from annotation.agreement.ratings import BoolArray, CountMatrix, FloatArray, Ratings
from annotation.agreement.sparse import SparseMatrix


class Distances(Protocol):
    """A symmetric matrix D with a row and a column per answer."""

    def multiply_vector(self, weights: FloatArray) -> FloatArray:
        """Return D @ `weights`."""

    def compare_rows(self, first: SparseMatrix, second: SparseMatrix) -> FloatArray:
        """Return `first[row]` @ D @ `second[row]` for each row."""


class NominalDistances:
    def multiply_vector(self, weights: FloatArray) -> FloatArray:
        return np.asarray(weights.sum() - weights)

    def compare_rows(self, first: SparseMatrix, second: SparseMatrix) -> FloatArray:
        return first.sum_rows() * second.sum_rows() - first.multiply_rows(second)


@dataclass(frozen=True)
class ScaleDistances:
    matrix: FloatArray

    def multiply_vector(self, weights: FloatArray) -> FloatArray:
        return self.matrix @ weights

    def compare_rows(self, first: SparseMatrix, second: SparseMatrix) -> FloatArray:
        return first.sum_row_pairs(second, lambda rows, columns: self.matrix[rows, columns])


@dataclass(frozen=True)
class SetDistances:
    """1 − `similarity`."""

    similarity: SetSimilarity

    def multiply_vector(self, weights: FloatArray) -> FloatArray:
        return np.asarray(weights.sum() - self.similarity.multiply_vector(weights))

    def compare_rows(self, first: SparseMatrix, second: SparseMatrix) -> FloatArray:
        return first.sum_row_pairs(second, lambda rows, columns: 1 - self.similarity.compare_codes(rows, columns))


NOMINAL_DISTANCES = NominalDistances()


def compute_interval_distances(ratings: Ratings) -> ScaleDistances:
    return compute_squared_differences(parse_scale_values(ratings))


def find_near_answers(ratings: Ratings) -> BoolArray:
    """Return for each two answers whether they are within the tolerance of `ratings.scale`, which must be set."""
    assert ratings.scale
    indexes = np.array([ratings.scale.index_by_point[point] for (point,) in ratings.answers])
    return np.asarray(np.abs(np.subtract.outer(indexes, indexes)) <= ratings.scale.tolerance)


def compute_ordinal_distances(ratings: Ratings) -> ScaleDistances:
    return compute_matrix_rank_distances(ratings.count_matrix, parse_scale_values(ratings))


def compute_matrix_rank_distances(matrix: CountMatrix, values: FloatArray) -> ScaleDistances:
    """Rank the judgments on the items of `matrix` that have two or more."""
    matrix = matrix.with_overlap
    return compute_rank_distances(matrix.item_counts @ matrix.counts, values)


def compute_rank_distances(frequencies: FloatArray, values: FloatArray) -> ScaleDistances:
    """Return the squared differences between the mid-ranks of `values`, which occur with `frequencies`."""
    return compute_squared_differences(compute_mid_ranks(frequencies, values))


def compute_mid_ranks(frequencies: FloatArray, values: FloatArray) -> FloatArray:
    return np.asarray((values[:, None] > values) @ frequencies + frequencies / 2)


def compute_masi_distances(ratings: Ratings) -> SetDistances:
    return SetDistances(SetSimilarity(ratings.answers, compute_masi_similarity))


def parse_scale_values(ratings: Ratings) -> FloatArray:
    return np.array([float(answer[0]) for answer in ratings.answers])


def compute_squared_differences(positions: FloatArray) -> ScaleDistances:
    return ScaleDistances(np.subtract.outer(positions, positions) ** 2)
