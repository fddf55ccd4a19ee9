"""One group's means, offsets and agreement, with 95% intervals over annotators. An estimate's `n` counts annotators."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from annotation.agreement.distances import compute_mid_ranks, parse_scale_values
from annotation.agreement.groups.answer_values import AnswerValues, divide_or_zero, sum_within_keys
from annotation.agreement.groups.assignment import MIN_GROUP_SIZE
from annotation.agreement.intervals import NO_VARIATION_REASON, Estimate, build_undefined_estimate
from annotation.agreement.quantiles import get_t_quantile
from annotation.agreement.ratings import BoolArray, FloatArray, IntArray, Ratings
from modeling.evaluation.intervals import Z, compute_wilson_interval

TOO_FEW_ANNOTATORS_REASON = "There are too few annotators for an interval."
NO_OTHERS_REASON = "No item is shared with other annotators."
NO_MEMBERS_REASON = "No two members share an item."
# On fewer items, the jackknife's interval of the agreement within a group is too narrow.
MIN_SHARED_ITEM_COUNT = 10
TOO_FEW_ITEMS_REASON = "The members share too few items for an interval."
_MIN_VARIANCE = 1e-18


class _VarianceTerm(NamedTuple):
    """The variance that one set of annotators contributes to an estimate."""

    variance: float
    degrees_of_freedom: float
    annotator_count: int


class AnswerDistances:
    """Nominal distances between answers or, if `is_ordinal`, the squared differences of their mid-ranks."""

    def __init__(self, ratings: Ratings, *, is_ordinal: bool) -> None:
        self._ratings = ratings
        self._positions: FloatArray | None = None
        if is_ordinal:
            matrix = ratings.count_matrix.with_overlap
            self._positions = compute_mid_ranks(matrix.item_counts @ matrix.counts, parse_scale_values(ratings))

    @cached_property
    def _item_answer_keys(self) -> IntArray:
        keys = self._ratings.item_index * len(self._ratings.answers) + self._ratings.answer
        return np.unique(keys, return_inverse=True)[1]

    def sum_within_items(self, weights: FloatArray) -> FloatArray:
        """Return, for each judgment, its weighted total distance to the judgments of its item."""
        return self._sum_distances(self._ratings.item_index, self._item_answer_keys, weights)

    def sum_over_items(self, weights: FloatArray) -> FloatArray:
        """Return, for each judgment, its weighted total distance to all judgments."""
        return self._sum_distances(np.zeros_like(self._ratings.answer), self._ratings.answer, weights)

    def _sum_distances(self, keys: IntArray, answer_keys: IntArray, weights: FloatArray) -> FloatArray:
        totals = sum_within_keys(keys, weights)
        if self._positions is None:
            return totals - sum_within_keys(answer_keys, weights)
        positions = self._positions[self._ratings.answer]
        first_moments = sum_within_keys(keys, weights * positions)
        return totals * positions**2 - 2 * positions * first_moments + sum_within_keys(keys, weights * positions**2)


class GroupEstimator:
    """`is_member` has one entry per annotator. "The others" are all non-members, including those in no group."""

    def __init__(self, values: AnswerValues, is_member: BoolArray) -> None:
        self._values = values
        # These four have one entry per judgment.
        self._by_member = is_member[values.ratings.annotator].astype(float)
        self._by_other = 1 - self._by_member
        self._member_counts = values.sum_within_items(self._by_member)
        self._other_counts = values.item_sizes - self._member_counts

    @property
    def judgment_count(self) -> int:
        return int(self._by_member.sum())

    def estimate_means(self, bounds: tuple[float, float] | None = None) -> list[Estimate]:
        """Return each column's mean over the members' judgments. Pass a scale's `bounds`, or None for label shares."""
        counts = self._values.sum_by_annotator(self._by_member)
        estimates = []
        for column in self._values.iter_columns():
            totals = self._values.sum_by_annotator(self._by_member * column)
            mean = float(totals.sum() / counts.sum())
            term = _compute_jackknife_term(totals, counts)
            estimates.append(_build_estimate(mean, [term], bounds) if bounds else _build_share_estimate(mean, term))
        return estimates

    def estimate_offsets(self, max_offset: float) -> list[Estimate]:
        """Return, for each column, the members' mean offset from the others on the same items.

        Each member counts once. The interval covers the sampling of both the members and the others.
        """
        values = self._values
        is_compared = self._by_member * (self._other_counts > 0)
        compared_counts = values.sum_by_annotator(is_compared)
        member_weights = (compared_counts > 0).astype(float)
        if not member_weights.any():
            return [build_undefined_estimate(0, NO_OTHERS_REASON) for _ in values.matrix.T]
        weights = divide_or_zero(is_compared, compared_counts[values.ratings.annotator])
        baseline_weights = divide_or_zero(values.sum_within_items(weights), self._other_counts) * self._by_other
        other_weights = values.sum_by_annotator(baseline_weights)
        # Offsets from the other n - 1 annotators are n / (n - 1) times as spread as the annotators themselves.
        peer_weights = baseline_weights * (1 - 1 / np.count_nonzero(values.compared_counts))
        estimates = []
        for column in values.iter_columns():
            other_means = divide_or_zero(values.sum_within_items(column * self._by_other), self._other_counts)
            member_offsets = values.sum_by_annotator(weights * (column - other_means))
            other_totals = values.sum_by_annotator(peer_weights * values.compute_peer_offsets(column))
            terms = [
                _compute_jackknife_term(member_offsets, member_weights),
                _compute_jackknife_term(other_totals, other_weights),
            ]
            offset = float(member_offsets.sum() / member_weights.sum())
            estimates.append(_build_estimate(offset, terms, (-max_offset, max_offset)))
        return estimates

    def estimate_agreement_within(self, distances: AnswerDistances) -> Estimate:
        """Return Krippendorff's alpha among the members."""
        is_pairable = self._by_member * (self._member_counts > 1)
        if not is_pairable.any():
            return build_undefined_estimate(0, NO_MEMBERS_REASON)
        observed = divide_or_zero(is_pairable * distances.sum_within_items(is_pairable), self._member_counts - 1)
        expected = is_pairable * distances.sum_over_items(is_pairable) / (is_pairable.sum() - 1)
        estimate = self._estimate_coefficient([(observed, expected)], is_pairwise=True)
        item_count = len(np.unique(self._values.ratings.item[is_pairable > 0]))
        if estimate["ci95"] and item_count < MIN_SHARED_ITEM_COUNT:
            return {"value": estimate["value"], "ci95": None, "n": estimate["n"], "reason": TOO_FEW_ITEMS_REASON}
        return estimate

    def estimate_agreement_between(self, distances: AnswerDistances) -> Estimate:
        """Return Cohen's kappa between the members' and the others' answer shares on their shared items."""
        member_weights = divide_or_zero(self._by_member * (self._other_counts > 0), self._member_counts)
        other_weights = divide_or_zero(self._by_other * (self._member_counts > 0), self._other_counts)
        if not member_weights.any():
            return build_undefined_estimate(0, NO_OTHERS_REASON)
        sides = [
            (own * distances.sum_within_items(opposite), own * distances.sum_over_items(opposite) / opposite.sum())
            for own, opposite in ((member_weights, other_weights), (other_weights, member_weights))
        ]
        return self._estimate_coefficient(sides, is_pairwise=False)

    def _estimate_coefficient(self, sides: list[tuple[FloatArray, FloatArray]], *, is_pairwise: bool) -> Estimate:
        """Each side has the observed and the expected disagreement per judgment. All sides have the same sums."""
        terms = [_compute_jackknife_term(*map(self._values.sum_by_annotator, side)) for side in sides]
        observed, expected = (float(distances.sum()) for distances in sides[0])
        if expected < 1e-9:
            return build_undefined_estimate(terms[0].annotator_count, NO_VARIATION_REASON)
        if is_pairwise and (count := terms[0].annotator_count) > 2:
            # Removing an annotator also removes the other half of each of their pairs.
            terms = [terms[0]._replace(variance=terms[0].variance * (2 * (count - 1) / (count - 2)) ** 2)]
        value = 1 - observed / expected
        return _build_estimate(value, terms, (min(value, -1), 1))


def _compute_jackknife_term(numerators: FloatArray, denominators: FloatArray) -> _VarianceTerm:
    """Return the leave-one-annotator-out variance of the ratio of the sums. The arrays have an entry per annotator."""
    is_present = denominators > 1e-12
    numerators = numerators[is_present]
    denominators = denominators[is_present]
    count = len(denominators)
    if count < 2:
        return _VarianceTerm(0, 0, count)
    ratios = (numerators.sum() - numerators) / (denominators.sum() - denominators)
    # Kish's effective sample size, so that a few prolific annotators do not count as many.
    effective_count = denominators.sum() ** 2 / (denominators @ denominators)
    return _VarianceTerm(float(ratios.var()) * (count - 1), max(float(effective_count) - 1, 1), count)


def _compute_margin(terms: Sequence[_VarianceTerm]) -> float | None:
    """Return the half-width by Welch's t. The first term is the members'. None if a term has too few annotators."""
    if terms[0].annotator_count < MIN_GROUP_SIZE or min(term.annotator_count for term in terms) < 2:
        return None
    variance = sum(term.variance for term in terms)
    if variance < _MIN_VARIANCE:
        return 0.0
    degrees_of_freedom = variance**2 / sum(term.variance**2 / term.degrees_of_freedom for term in terms)
    return get_t_quantile(max(round(degrees_of_freedom), 1)) * math.sqrt(variance)


def _build_estimate(value: float, terms: Sequence[_VarianceTerm], bounds: tuple[float, float]) -> Estimate:
    count = terms[0].annotator_count
    margin = _compute_margin(terms)
    if margin is None:
        return {"value": value, "ci95": None, "n": count, "reason": TOO_FEW_ANNOTATORS_REASON}
    return {"value": value, "ci95": [max(value - margin, bounds[0]), min(value + margin, bounds[1])], "n": count}


def _build_share_estimate(share: float, term: _VarianceTerm) -> Estimate:
    """Use Wilson's interval at the sample size that gives the jackknife's margin (Korn and Graubard, 1998)."""
    margin = _compute_margin([term])
    if margin is None:
        return _build_estimate(share, [term], (0, 1))
    sample_size = share * (1 - share) * (Z / margin) ** 2 if margin else term.annotator_count
    return {"value": share, "ci95": compute_wilson_interval(share, sample_size), "n": term.annotator_count}
