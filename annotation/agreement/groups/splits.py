"""How much of each item's disagreement lies between groups, beyond what a random assignment to groups gives."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from annotation.agreement.groups.answer_values import NO_GROUP, AnswerValues, divide_or_zero, sum_within_keys
from annotation.agreement.groups.permutation import drop_small_groups
from annotation.agreement.intervals import Estimate, build_undefined_estimate
from annotation.agreement.quantiles import compute_t_p_value, get_t_quantile
from annotation.agreement.ratings import BoolArray, FloatArray, IntArray

# With fewer items or annotators, a share has no interval and is not tested.
MIN_ITEM_COUNT = 10
MIN_ANNOTATOR_COUNT = 6
_TOLERANCE = 1e-9


class SplitComparison(NamedTuple):
    share: Estimate
    other_share: Estimate
    difference: Estimate
    # Two-sided. None if `difference` has no interval.
    p_value: float | None


class _Jackknife(NamedTuple):
    """An estimate, and its value without each annotator, without each item and without each judgment."""

    value: float
    by_annotator: FloatArray
    by_item: FloatArray
    by_judgment: FloatArray
    item_count: int
    annotator_count: int


class ItemSplits:
    """Uses only the judgments of groups that reach `MIN_GROUP_SIZE`. The public arrays have one entry per item."""

    def __init__(self, values: AnswerValues, grouping: IntArray) -> None:
        groups = drop_small_groups(grouping)
        self.ratings = values.ratings.filter_judgments(groups[values.ratings.annotator] != NO_GROUP)
        self.judgment_groups = groups[self.ratings.annotator]
        self._values = replace(values, ratings=self.ratings)
        self._group_count = len(np.unique(self.judgment_groups))
        # A cell is one group's judgments of one item. The arrays in this method have one entry per judgment.
        cell_keys = self.ratings.item_index * (groups.max(initial=0) + 1) + self.judgment_groups
        cells = np.unique(cell_keys, return_inverse=True)[1]
        sizes = self._values.item_sizes
        cell_sizes = sum_within_keys(cells, np.ones(len(cells)))
        cell_counts = self._values.sum_within_items(1 / cell_sizes).round()
        item_deviations = np.zeros(len(cells))
        cell_deviations = np.zeros(len(cells))
        for column in self._values.iter_columns():
            item_deviations += (column - self._values.sum_within_items(column) / sizes) ** 2
            cell_deviations += (column - sum_within_keys(cells, column) / cell_sizes) ** 2
        total_squares = self._values.sum_within_items(item_deviations)
        within_squares = self._values.sum_within_items(cell_deviations)
        expected, excess = _compute_excess(total_squares, within_squares, sizes, cell_counts)
        # The same two terms for each judgment's item without that judgment, as changes.
        reduced_expected, reduced_excess = _compute_excess(
            total_squares - divide_or_zero(sizes * item_deviations, sizes - 1),
            within_squares - divide_or_zero(cell_sizes * cell_deviations, cell_sizes - 1),
            sizes - 1,
            cell_counts - (cell_sizes == 1),
        )
        self._expected_changes = reduced_expected - expected
        self._excess_changes = reduced_excess - excess

        offsets = self.ratings.item_offsets
        self._expected = expected[offsets]
        self._excess = excess[offsets]
        # 0 by chance. It approaches 1 as two equally large groups give opposite answers.
        self.scores: FloatArray = (excess / sizes / values.max_variance)[offsets].round(9)
        # False if the item's judgments agree, come from one group, or are all from different groups.
        self.is_informative: BoolArray = self._expected > _TOLERANCE

    def rank_items(self) -> IntArray:
        """Return the indexes of the items with a positive score, in descending order of score."""
        order = np.argsort(-self.scores, kind="stable")
        return order[self.scores[order] > 0]

    def compare_items(self, is_selected: BoolArray, is_other: BoolArray) -> SplitComparison:
        """Compare two disjoint sets of items by the share of their disagreement that lies between groups."""
        first = self._compute_jackknife(is_selected & self.is_informative)
        second = self._compute_jackknife(is_other & self.is_informative)
        difference = _Jackknife(
            first.value - second.value,
            first.by_annotator - second.by_annotator,
            first.by_item - second.by_item,
            first.by_judgment - second.by_judgment,
            min(first.item_count, second.item_count),
            min(first.annotator_count, second.annotator_count),
        )
        p_value = None
        if error := self._compute_standard_error(difference):
            p_value = compute_t_p_value(difference.value / error[0], error[1])
        estimates = [self._build_estimate(first, 1), self._build_estimate(second, 1)]
        return SplitComparison(estimates[0], estimates[1], self._build_estimate(difference, math.inf), p_value)

    def _compute_jackknife(self, is_included: BoolArray) -> _Jackknife:
        excess = self._excess * is_included
        expected = self._expected * is_included
        weights = is_included[self.ratings.item_index].astype(float)

        def compute_shares(excess_changes: FloatArray, expected_changes: FloatArray) -> FloatArray:
            return divide_or_zero(excess.sum() + excess_changes, (expected.sum() + expected_changes).round(9))

        sum_by_annotator = self._values.sum_by_annotator
        changes = (weights * self._excess_changes, weights * self._expected_changes)
        return _Jackknife(
            value=float(excess.sum() / expected.sum()) if is_included.any() else 0.0,
            by_annotator=compute_shares(*map(sum_by_annotator, changes)),
            by_item=compute_shares(-excess, -expected),
            by_judgment=compute_shares(*changes),
            item_count=int(is_included.sum()),
            annotator_count=int(np.count_nonzero(sum_by_annotator(weights))),
        )

    def _compute_standard_error(self, jackknife: _Jackknife) -> tuple[float, int] | None:
        """Return the error clustered by annotator and by item (Cameron et al., 2011), and its degrees of freedom."""
        if jackknife.item_count < MIN_ITEM_COUNT or jackknife.annotator_count < MIN_ANNOTATOR_COUNT:
            return None
        annotator_variance, item_variance, judgment_variance = (
            float(((values - jackknife.value) ** 2).sum())
            for values in (jackknife.by_annotator, jackknife.by_item, jackknife.by_judgment)
        )
        variance = item_variance + max(annotator_variance - judgment_variance, 0)
        degrees_of_freedom = min(jackknife.item_count - 1, jackknife.annotator_count - self._group_count)
        return max(math.sqrt(variance), _TOLERANCE), max(degrees_of_freedom, 1)

    def _build_estimate(self, jackknife: _Jackknife, max_value: float) -> Estimate:
        value = jackknife.value
        if not jackknife.item_count:
            return build_undefined_estimate(0, "No item has differing judgments from two groups.")
        error = self._compute_standard_error(jackknife)
        if error is None:
            reason = f"An interval needs {MIN_ITEM_COUNT} items and {MIN_ANNOTATOR_COUNT} annotators."
            return {"value": value, "ci95": None, "n": jackknife.item_count, "reason": reason}
        margin = get_t_quantile(error[1]) * error[0]
        return {"value": value, "ci95": [value - margin, min(value + margin, max_value)], "n": jackknife.item_count}


def _compute_excess(
    total_squares: FloatArray, within_squares: FloatArray, sizes: FloatArray, cell_counts: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the within-group sum of squares under random assignment, and its excess over the observed one."""
    has_two_groups = cell_counts > 1
    expected = divide_or_zero(total_squares * (sizes - cell_counts), sizes - 1) * has_two_groups
    return expected, (expected - within_squares) * has_two_groups
