"""Chance-corrected agreement coefficients. One whose formula would divide by zero is undefined, with a reason."""

import numpy as np

from annotation.agreement.distances import NOMINAL_DISTANCES, Distances, ScaleDistances, compute_matrix_rank_distances
from annotation.agreement.intervals import (
    NO_OVERLAP_REASON,
    Disagreement,
    Estimate,
    build_undefined_estimate,
    estimate_mean_share,
)
from annotation.agreement.ratings import BoolArray, CountMatrix, FloatArray, IntArray
from annotation.agreement.sparse import SparseMatrix


def compute_observed_agreement(matrix: CountMatrix) -> Estimate:
    """Return the fraction of pairs of judgments that agree, averaged over items."""
    matrix = matrix.with_overlap
    return estimate_mean_share(1 - _compute_differing_pair_shares(matrix), matrix.item_counts)


def compute_near_agreement(matrix: CountMatrix, is_near: BoolArray) -> Estimate:
    """Return the fraction of pairs of judgments whose answers are near by the matrix `is_near`, averaged over items."""
    matrix = matrix.with_overlap
    near_weights = ScaleDistances(is_near.astype(float))
    near_pair_counts = near_weights.compare_rows(matrix.counts, matrix.counts) - matrix.vote_counts
    return estimate_mean_share(near_pair_counts / (matrix.vote_counts * (matrix.vote_counts - 1)), matrix.item_counts)


def compute_fleiss_kappa(matrix: CountMatrix) -> Estimate:
    """Fleiss (1971), with agreement and label shares averaged over the items with two or more judgments."""
    disagreement = compute_disagreement(matrix)
    return disagreement.estimate_coefficient() if disagreement else build_undefined_estimate(0, NO_OVERLAP_REASON)


def compute_gwet_ac1(matrix: CountMatrix, label_count: float) -> Estimate:
    """Gwet (2008). `label_count` is the number of answers that the scheme allows, including unused ones."""
    if label_count < 2:
        return build_undefined_estimate(int(matrix.with_overlap.item_counts.sum()), "The scheme has only one label.")
    disagreement = compute_disagreement(matrix, intercept=1, slope=-1 / (label_count - 1))
    return disagreement.estimate_coefficient() if disagreement else build_undefined_estimate(0, NO_OVERLAP_REASON)


def compute_krippendorff_alpha(matrix: CountMatrix, distances: Distances) -> Estimate:
    disagreement = compute_alpha_disagreement(matrix, distances)
    return disagreement.estimate_coefficient() if disagreement else build_undefined_estimate(0, NO_OVERLAP_REASON)


def compute_ordinal_alpha(matrix: CountMatrix, scale_values: FloatArray) -> Estimate:
    return compute_krippendorff_alpha(matrix, compute_matrix_rank_distances(matrix, scale_values))


def compute_headline_disagreement(matrix: CountMatrix) -> Disagreement | None:
    """Return the terms of ordinal alpha on a scale, and otherwise those of Fleiss' kappa."""
    if matrix.scale_values is None:
        return compute_disagreement(matrix)
    return compute_alpha_disagreement(matrix, compute_matrix_rank_distances(matrix, matrix.scale_values))


def compute_alpha_disagreement(matrix: CountMatrix, distances: Distances) -> Disagreement | None:
    """As in `compute_disagreement`, rows with one judgment stay and have weight 0. Return None if all rows do."""
    has_overlap = matrix.vote_counts > 1
    item_counts = np.where(has_overlap, matrix.item_counts, 0)
    item_count = int(item_counts.sum())
    if not item_count:
        return None
    counts = matrix.counts
    vote_counts = matrix.vote_counts * has_overlap
    judgment_count = float(item_counts @ vote_counts)
    shares = item_counts @ counts / judgment_count
    # A row with one judgment has distance 0 to itself.
    within_item_distances = distances.compare_rows(counts, counts) / np.maximum(vote_counts - 1, 1)
    observed = float(item_counts @ within_item_distances) / judgment_count
    mean_distances = distances.multiply_vector(shares)
    chance_distance = float(shares @ mean_distances)
    chance_influence = 2 * (has_overlap * (counts @ mean_distances) - chance_distance * vote_counts) / judgment_count
    # Alpha's chance pairs are drawn without replacement.
    correction = judgment_count / (judgment_count - 1)
    return Disagreement(
        observed=observed,
        expected=chance_distance * correction,
        observed_influence=(within_item_distances - observed * vote_counts) / judgment_count,
        expected_influence=chance_influence * correction,
        item_counts=item_counts,
        sample_size=item_count,
        mean_distance=chance_distance / max(1 - float(shares @ shares), 1e-12),
    )


def compute_cohen_kappa(
    first: SparseMatrix, second: SparseMatrix, distances: Distances | None = None, item_index: IntArray | None = None
) -> Estimate:
    """Cohen (1960), or weighted kappa (1968) if `distances` is given.

    `first` and `second` have a row per item and a column per answer. A row holds answer shares, and is one-hot for a
    single annotator. If several rows belong to one item, `item_index` numbers each row's item from 0.
    """
    row_count = first.row_count
    if not row_count:
        return build_undefined_estimate(0, "These two share no item.")
    distances = distances or NOMINAL_DISTANCES
    first_shares = first.compute_column_means()
    second_shares = second.compute_column_means()
    item_distances = distances.compare_rows(first, second)
    observed = float(item_distances.mean())
    distances_to_second = distances.multiply_vector(second_shares)
    expected = float(first_shares @ distances_to_second)
    chance_distances = first @ distances_to_second + second @ distances.multiply_vector(first_shares)
    observed_influence = (item_distances - observed) / row_count
    expected_influence = (chance_distances - 2 * expected) / row_count
    if item_index is not None:
        observed_influence = np.bincount(item_index, observed_influence).astype(np.float64)
        expected_influence = np.bincount(item_index, expected_influence).astype(np.float64)
    item_count = len(observed_influence)
    return Disagreement(
        observed=observed,
        expected=expected,
        observed_influence=observed_influence,
        expected_influence=expected_influence,
        item_counts=np.ones(item_count, dtype=np.int64),
        sample_size=item_count,
        mean_distance=expected / max(1 - float(first_shares @ second_shares), 1e-12),
    ).estimate_coefficient()


def compute_disagreement(matrix: CountMatrix, intercept: float = 0, slope: float = 1) -> Disagreement | None:
    """Kappa and AC1 differ only in their expected disagreement: `intercept` + `slope` × (1 − Σ share²).

    Items with one judgment have weight 0 in both terms. Their rows stay, so that `Ratings.pattern_index` indexes the
    influence arrays. Return None if no item has two judgments.
    """
    has_overlap = matrix.vote_counts > 1
    item_counts = np.where(has_overlap, matrix.item_counts, 0)
    item_count = int(item_counts.sum())
    if not item_count:
        return None
    differing_shares = _compute_differing_pair_shares(matrix)
    observed = float(item_counts @ differing_shares) / item_count
    item_shares = matrix.counts.divide_rows(matrix.vote_counts)
    shares = item_counts @ item_shares / item_count
    chance_agreement = float(shares @ shares)
    return Disagreement(
        observed=observed,
        expected=intercept + slope * (1 - chance_agreement),
        observed_influence=has_overlap * (differing_shares - observed) / item_count,
        expected_influence=-2 * slope * has_overlap * (item_shares @ shares - chance_agreement) / item_count,
        item_counts=item_counts,
        sample_size=item_count,
    )


def _compute_differing_pair_shares(matrix: CountMatrix) -> FloatArray:
    """Return the fraction of each row's pairs of judgments that differ; 0 for a row with one judgment."""
    differing_pair_counts = matrix.vote_counts**2 - matrix.counts.sum_rows(matrix.counts.values**2)
    pair_counts = matrix.vote_counts * (matrix.vote_counts - 1)
    return np.asarray(differing_pair_counts / np.maximum(pair_counts, 1))
