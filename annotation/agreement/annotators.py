"""Compare each annotator with their peers on shared items, and test whether the annotators form two clusters."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from annotation.agreement.breakdowns import (
    SubsetAgreement,
    compute_agreement_between,
    compute_subset_agreement,
    get_subset_coefficient,
)
from annotation.agreement.coefficients import compute_cohen_kappa
from annotation.agreement.distances import Distances, compute_interval_distances
from annotation.agreement.intervals import estimate_mean_share, get_bounds
from annotation.agreement.ratings import FloatArray, IntArray, Ratings
from annotation.agreement.sparse import SparseMatrix

MAX_ANNOTATORS_TO_CLUSTER = 40


@dataclass(frozen=True)
class PeerComparison:
    """One annotator's answers and their peers' answers. Each array has a row per item that a peer also rated."""

    annotator: int
    # Includes the judgments on items that no peer rated.
    judgment_count: int
    item_ids: IntArray
    # One-hot rows, with a column per answer.
    own_answers: SparseMatrix
    # The fraction of the peers that gave each answer.
    peer_shares: SparseMatrix
    # On a scale, the squared distances between the answers.
    distances: Distances | None = None

    @property
    def agreement_by_item(self) -> FloatArray:
        return self.own_answers.multiply_rows(self.peer_shares)

    def to_subset_agreement(self, name: str) -> SubsetAgreement:
        agreement: SubsetAgreement = {
            "name": name,
            "judgments": self.judgment_count,
            "observed_agreement": estimate_mean_share(self.agreement_by_item),
            "kappa": compute_cohen_kappa(self.own_answers, self.peer_shares),
        }
        if self.distances is not None:
            agreement["weighted_kappa"] = compute_cohen_kappa(self.own_answers, self.peer_shares, self.distances)
        return agreement


def iterate_peer_comparisons(ratings: Ratings) -> Iterator[PeerComparison]:
    if not len(ratings.annotator):
        return
    matrix = ratings.count_matrix
    distances = compute_interval_distances(ratings) if ratings.scale else None
    order = np.argsort(ratings.annotator, kind="stable")
    annotator_offsets = np.flatnonzero(np.diff(ratings.annotator[order])) + 1
    for judgment_indexes in np.split(order, annotator_offsets):
        patterns = ratings.pattern_index[ratings.item_index[judgment_indexes]]
        is_shared = matrix.vote_counts[patterns] > 1
        shared_patterns = patterns[is_shared]
        shared_judgment_indexes = judgment_indexes[is_shared]
        own_codes = ratings.answer[shared_judgment_indexes]
        peer_counts = matrix.counts.select_rows(shared_patterns).subtract_codes(own_codes)
        yield PeerComparison(
            annotator=int(ratings.annotator[judgment_indexes[0]]),
            judgment_count=len(judgment_indexes),
            item_ids=ratings.item[shared_judgment_indexes],
            own_answers=SparseMatrix.from_codes(own_codes, len(ratings.answers)),
            peer_shares=peer_counts.divide_rows(matrix.vote_counts[shared_patterns] - 1),
            distances=distances,
        )


def get_compared_annotators(ratings: Ratings) -> IntArray:
    """Return the sorted indexes of the annotators who rated an item that has two or more judgments."""
    is_shared = np.bincount(ratings.item_index)[ratings.item_index] > 1
    return np.flatnonzero(np.bincount(ratings.annotator[is_shared]))


def order_by_similarity(kappas: FloatArray) -> tuple[IntArray, int]:
    """Sort annotators by the leading eigenvector of the double-centered `kappas` matrix.

    Return the order, and the index in it that follows the largest gap.
    """
    is_defined = ~np.isnan(kappas)
    fill_value = kappas[is_defined].mean() if is_defined.any() else 0
    filled = np.where(is_defined, kappas, fill_value)
    centered = filled - filled.mean(axis=0) - filled.mean(axis=1, keepdims=True) + filled.mean()
    _, eigenvectors = np.linalg.eigh(centered)
    coordinates = eigenvectors[:, -1]
    # An eigenvector's sign is arbitrary, so normalize it.
    if coordinates[0] > 0:
        coordinates = -coordinates
    order = np.argsort(coordinates, kind="stable")
    return order, int(np.diff(coordinates[order]).argmax()) + 1


def compare_clusters(ratings: Ratings, first_cluster: IntArray, second_cluster: IntArray) -> list[SubsetAgreement]:
    """Return the agreement within each cluster and between them, or [] unless the former is clearly higher."""
    first_ratings = ratings.filter_judgments(np.isin(ratings.annotator, first_cluster))
    second_ratings = ratings.filter_judgments(np.isin(ratings.annotator, second_cluster))
    agreements = [
        compute_subset_agreement("First camp", first_ratings.count_matrix),
        compute_subset_agreement("Second camp", second_ratings.count_matrix),
        compute_agreement_between("Between them", first_ratings, second_ratings),
    ]
    first, second, between = (get_bounds(get_subset_coefficient(agreement)) for agreement in agreements)
    # The clusters were fitted to the same data, so require disjoint confidence intervals.
    if first and second and between and min(first.low, second.low) > between.high:
        return agreements
    return []
