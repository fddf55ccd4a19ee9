"""Agreement on subsets: per label, per item attribute, and between two sets of judgments."""

from collections.abc import Callable, Mapping
from typing import NotRequired, TypedDict

import numpy as np

from annotation.agreement.coefficients import (
    compute_cohen_kappa,
    compute_disagreement,
    compute_fleiss_kappa,
    compute_headline_disagreement,
    compute_observed_agreement,
    compute_ordinal_alpha,
)
from annotation.agreement.distances import compute_rank_distances
from annotation.agreement.intervals import (
    NO_OVERLAP_REASON,
    Disagreement,
    Estimate,
    build_undefined_estimate,
    estimate_difference,
    estimate_mean_share,
)
from annotation.agreement.ratings import CountMatrix, Ratings


class SubsetAgreement(TypedDict):
    name: str
    judgments: int
    observed_agreement: Estimate
    kappa: Estimate
    # On a scale, a set of judgments has `alpha_ordinal`, and a comparison of two sides has `weighted_kappa`.
    alpha_ordinal: NotRequired[Estimate]
    weighted_kappa: NotRequired[Estimate]


def get_subset_coefficient(agreement: SubsetAgreement) -> Estimate:
    """Return the coefficient that uses the distances of a scale, if `agreement` has one, and otherwise kappa."""
    return agreement.get("alpha_ordinal") or agreement.get("weighted_kappa") or agreement["kappa"]


def compute_subset_agreement(name: str, matrix: CountMatrix) -> SubsetAgreement:
    matrix = matrix.with_overlap
    agreement: SubsetAgreement = {
        "name": name,
        "judgments": int(matrix.item_counts @ matrix.vote_counts),
        "observed_agreement": compute_observed_agreement(matrix),
        "kappa": compute_fleiss_kappa(matrix),
    }
    if matrix.scale_values is not None:
        agreement["alpha_ordinal"] = compute_ordinal_alpha(matrix, matrix.scale_values)
    return agreement


def compute_agreement_by_label(ratings: Ratings, labels: list[str]) -> list[SubsetAgreement]:
    """Return the one-vs-rest agreement of each used label. `judgments` counts those that contain the label."""
    matrix = ratings.count_matrix.with_overlap
    agreements = []
    for label in labels:
        has_label = np.array([label in answer for answer in ratings.answers], dtype=float)
        positive_counts = matrix.counts @ has_label
        judgment_count = int(matrix.item_counts @ positive_counts)
        if not judgment_count:
            continue
        binary_counts = np.stack([positive_counts, matrix.vote_counts - positive_counts], axis=1)
        agreement = compute_subset_agreement(label, CountMatrix.from_dense(binary_counts, matrix.item_counts))
        agreement["judgments"] = judgment_count
        agreements.append(agreement)
    return agreements


def compute_agreement_by_item_value(ratings: Ratings, value_by_item: Mapping[int, str]) -> list[SubsetAgreement]:
    """Return the agreement on each group of items with the same value, in descending order of comparable items."""
    patterns_by_value: dict[str, list[int]] = {}
    for item_id, pattern in zip(ratings.item_ids.tolist(), ratings.pattern_index.tolist(), strict=True):
        patterns_by_value.setdefault(value_by_item.get(item_id) or "", []).append(pattern)
    agreements = []
    for value, patterns in patterns_by_value.items():
        rows, item_counts = np.unique(patterns, return_counts=True)
        matrix = CountMatrix(
            ratings.count_matrix.counts.select_rows(rows), item_counts, ratings.count_matrix.scale_values
        )
        agreements.append(compute_subset_agreement(value, matrix))
    return sorted(agreements, key=lambda agreement: (-agreement["kappa"]["n"], agreement["name"]))


def compute_agreement_between(name: str, first: Ratings, second: Ratings) -> SubsetAgreement:
    """Return the agreement of pairs with one judgment from `first` and one from `second`, on their shared items."""
    _, first_indexes, second_indexes = np.intersect1d(first.item_ids, second.item_ids, return_indices=True)
    first_counts = first.count_matrix.counts.select_rows(first.pattern_index[first_indexes])
    second_counts = second.count_matrix.counts.select_rows(second.pattern_index[second_indexes])
    first_shares = first_counts.divide_rows(first_counts.sum_rows())
    second_shares = second_counts.divide_rows(second_counts.sum_rows())
    agreement: SubsetAgreement = {
        "name": name,
        "judgments": int(first_counts.values.sum() + second_counts.values.sum()),
        "observed_agreement": estimate_mean_share(first_shares.multiply_rows(second_shares)),
        "kappa": compute_cohen_kappa(first_shares, second_shares),
    }
    scale_values = first.count_matrix.scale_values
    if scale_values is not None:
        # The distances of ordinal alpha, so that agreement between two sides compares with agreement within one.
        distances = compute_rank_distances(first_counts.sum_columns() + second_counts.sum_columns(), scale_values)
        agreement["weighted_kappa"] = compute_cohen_kappa(first_shares, second_shares, distances)
    return agreement


def compute_kappa_difference(first: Ratings, second: Ratings) -> Estimate:
    """Return Fleiss' kappa of `first` minus that of `second`. The interval accounts for shared items."""
    return _compute_difference(first, second, compute_disagreement)


def compute_headline_difference(first: Ratings, second: Ratings) -> Estimate:
    """Like `compute_kappa_difference`, but of ordinal alpha on a scale."""
    return _compute_difference(first, second, compute_headline_disagreement)


def _compute_difference(
    first: Ratings, second: Ratings, compute_terms: Callable[[CountMatrix], Disagreement | None]
) -> Estimate:
    first_disagreement = compute_terms(first.count_matrix)
    second_disagreement = compute_terms(second.count_matrix)
    if first_disagreement is None or second_disagreement is None:
        return build_undefined_estimate(0, NO_OVERLAP_REASON)
    correlation = _compute_correlation(first, first_disagreement, second, second_disagreement)
    return estimate_difference(
        first_disagreement.estimate_coefficient(), second_disagreement.estimate_coefficient(), correlation
    )


def _compute_correlation(
    first: Ratings, first_disagreement: Disagreement, second: Ratings, second_disagreement: Disagreement
) -> float:
    """Return the correlation of the two coefficients, from the influence of their shared items. 0 if undefined."""
    if min(first_disagreement.expected, second_disagreement.expected) <= 1e-12:
        return 0.0
    first_influence = first_disagreement.influence[first.pattern_index]
    second_influence = second_disagreement.influence[second.pattern_index]
    norm_product = float(np.linalg.norm(first_influence) * np.linalg.norm(second_influence))
    if norm_product <= 1e-12:
        return 0.0
    _, first_indexes, second_indexes = np.intersect1d(first.item_ids, second.item_ids, return_indices=True)
    return float(first_influence[first_indexes] @ second_influence[second_indexes]) / norm_product
