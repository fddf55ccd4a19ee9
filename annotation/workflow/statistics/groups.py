"""Compare groups of annotators: by `group`, or by an imported attribute."""

from collections import Counter
from functools import cached_property
from typing import NotRequired, TypedDict

import numpy as np

from annotation.agreement.groups import permutation
from annotation.agreement.groups.answer_values import NO_GROUP, AnswerValues
from annotation.agreement.groups.assignment import MIN_GROUP_SIZE, sort_group_names
from annotation.agreement.groups.estimates import AnswerDistances, GroupEstimator
from annotation.agreement.groups.splits import ItemSplits
from annotation.agreement.intervals import Estimate
from annotation.agreement.ratings import IntArray
from annotation.workflow.projects.annotator_groups import load_annotator_groups
from annotation.workflow.statistics.selection import JudgmentSelection
from taxonomy.errors import UserError

# Time is proportional to the label count, so only the most frequent labels get estimates and enter the test.
MAX_COMPARED_LABELS = 40
# The key of a scale's single estimate, in place of a label key.
RATING_KEY = "rating"


class GroupTest(TypedDict):
    by: str
    # Before any correction. None if the groups cannot be tested, with `reason` set.
    p_value: float | None
    # After Holm's correction over `tested_dimensions` dimensions.
    adjusted_p_value: float | None
    tested_dimensions: int
    # The smallest adjusted p-value that groups of these sizes can give.
    min_p_value: float | None
    can_be_significant: bool
    is_significant: bool
    variance_share: float | None
    tested_annotators: int
    permutations: int
    reason: str


class GroupStatistics(TypedDict):
    name: str
    annotators: int
    judgments: int
    label_shares: dict[str, float]
    mean: NotRequired[float]
    # The keys of these two are label keys, or `RATING_KEY` on a scale.
    estimates: dict[str, Estimate]
    offsets: dict[str, Estimate]
    agreement_within: Estimate
    agreement_between: Estimate


class Grouping:
    """The groups of one dimension, among the annotators of a selection."""

    def __init__(self, annotator_ids: list[int], name_by_annotator: dict[int, str]) -> None:
        self.sizes = Counter(name_by_annotator[pk] for pk in annotator_ids if pk in name_by_annotator)
        self.names = sort_group_names(self.sizes)
        index_by_name: dict[str | None, int] = {name: index for index, name in enumerate(self.names)}
        self.indexes: IntArray = np.array(
            [index_by_name.get(name_by_annotator.get(pk), NO_GROUP) for pk in annotator_ids], dtype=np.int64
        )

    @property
    def large_group_names(self) -> list[str]:
        return [name for name in self.names if self.sizes[name] >= MIN_GROUP_SIZE]


class GroupAnalysis:
    """The group statistics of `selection`, without its anonymous votes. Each is computed on first use."""

    def __init__(self, selection: JudgmentSelection) -> None:
        self.selection = selection
        self.scale = selection.summary.scale
        self.groupings: dict[str, Grouping] = {}
        for dimension, name_by_annotator in load_annotator_groups(selection.layer.project).items():
            grouping = Grouping(selection.annotator_ids, name_by_annotator)
            if grouping.names:
                self.groupings[dimension] = grouping
        self._statistics: dict[str, list[GroupStatistics]] = {}
        self._splits: dict[str, ItemSplits] = {}

    def resolve_dimension(self, by: str) -> str:
        """Validate `by`. If it is empty, return the dimension with the smallest p-value, or "" if there is none."""
        if not by:
            return min(self.tests, key=lambda dimension: self.tests[dimension]["p_value"] or 2, default="")
        if by not in self.groupings:
            advice = "No annotator in these rounds has a group or an attribute."
            if self.groupings:
                advice = f"Choose from: {', '.join(self.groupings)}."
            raise UserError(f"The annotators cannot be grouped by “{by}”. {advice}")
        return by

    @cached_property
    def value_keys(self) -> list[str]:
        """The key of each column of `values`. Labels are in the scheme's order."""
        if self.scale:
            return [RATING_KEY]
        ratings = self.selection.summary.identified_ratings
        label_counts = Counter[str]()
        for code, count in enumerate(np.bincount(ratings.answer).tolist()):
            label_counts.update(dict.fromkeys(ratings.answers[code], count))
        frequent_labels = dict((+label_counts).most_common(MAX_COMPARED_LABELS))
        return [label for label in self.selection.summary.labels if label in frequent_labels]

    @cached_property
    def values(self) -> AnswerValues:
        ratings = self.selection.summary.identified_ratings
        annotator_count = len(self.selection.annotator_ids)
        if self.scale:
            return AnswerValues.from_scale(ratings, annotator_count, self._value_range)
        return AnswerValues.from_labels(ratings, annotator_count, self.value_keys)

    @cached_property
    def tests(self) -> dict[str, GroupTest]:
        """The test of every dimension. Holm's correction omits those whose group sizes rule out significance."""
        if not self.groupings:
            return {}
        groupings = [grouping.indexes for grouping in self.groupings.values()]
        results = dict(zip(self.groupings, permutation.run_permutation_tests(self.values, groupings), strict=True))
        family = {by: result for by, result in results.items() if result.min_p_value <= permutation.ALPHA}
        adjusted_p_values = permutation.adjust_by_holm([result.p_value or 1 for result in family.values()])
        adjusted_minimums = permutation.adjust_by_holm([result.min_p_value for result in family.values()])
        adjusted = dict(zip(family, zip(adjusted_p_values, adjusted_minimums, strict=True), strict=True))
        tests: dict[str, GroupTest] = {}
        for by, result in results.items():
            adjusted_p_value, min_p_value = adjusted.get(by, (result.p_value, result.min_p_value))
            tests[by] = {
                "by": by,
                "p_value": result.p_value,
                "adjusted_p_value": adjusted_p_value,
                "tested_dimensions": len(family) if by in family else 0,
                "min_p_value": None if result.p_value is None else min_p_value,
                "can_be_significant": min_p_value <= permutation.ALPHA,
                "is_significant": adjusted_p_value is not None and adjusted_p_value <= permutation.ALPHA,
                "variance_share": result.variance_share,
                "tested_annotators": result.annotator_count,
                "permutations": result.permutation_count,
                "reason": result.reason,
            }
        return tests

    def get_statistics(self, dimension: str) -> list[GroupStatistics]:
        """Return every group's statistics, including groups below `MIN_GROUP_SIZE`."""
        if dimension not in self.groupings:
            return []
        if dimension not in self._statistics:
            grouping = self.groupings[dimension]
            self._statistics[dimension] = [self._compute_statistics(grouping, name) for name in grouping.names]
        return self._statistics[dimension]

    def get_splits(self, dimension: str) -> ItemSplits:
        if dimension not in self._splits:
            self._splits[dimension] = ItemSplits(self.values, self.groupings[dimension].indexes)
        return self._splits[dimension]

    def rank_value_keys(self, dimension: str) -> list[str]:
        """Return `value_keys` in descending order of the groups' offsets. Two complementary labels give only one."""
        keys = self.value_keys
        if len(keys) == 2 and all(len(answer) == 1 for answer in self.values.ratings.answers):
            positive_key = self.selection.guideline.positive
            return [positive_key if positive_key in keys else keys[1]]
        groups = [group for group in self.get_statistics(dimension) if group["annotators"] >= MIN_GROUP_SIZE]

        def sum_squared_offsets(key: str) -> float:
            return sum(group["annotators"] * (group["offsets"][key]["value"] or 0) ** 2 for group in groups)

        return sorted(keys, key=sum_squared_offsets, reverse=True)

    @property
    def _scale_bounds(self) -> tuple[float, float] | None:
        return (float(self.scale.points[0]), float(self.scale.points[-1])) if self.scale else None

    @property
    def _value_range(self) -> float:
        low, high = self._scale_bounds or (0, 1)
        return high - low

    @cached_property
    def _distances(self) -> AnswerDistances:
        return AnswerDistances(self.values.ratings, is_ordinal=self.scale is not None)

    def _compute_statistics(self, grouping: Grouping, name: str) -> GroupStatistics:
        ratings = self.values.ratings
        is_member = grouping.indexes == grouping.names.index(name)
        estimator = GroupEstimator(self.values, is_member)
        label_counts = dict.fromkeys(self.selection.summary.labels, 0)
        for code, count in enumerate(np.bincount(ratings.answer[is_member[ratings.annotator]]).tolist()):
            for label in ratings.answers[code]:
                label_counts[label] = label_counts.get(label, 0) + count
        judgment_count = estimator.judgment_count
        means = estimator.estimate_means(self._scale_bounds)
        statistics: GroupStatistics = {
            "name": name,
            "annotators": grouping.sizes[name],
            "judgments": judgment_count,
            "label_shares": {label: count / judgment_count for label, count in label_counts.items()},
            "estimates": dict(zip(self.value_keys, means, strict=True)),
            "offsets": dict(zip(self.value_keys, estimator.estimate_offsets(self._value_range), strict=True)),
            "agreement_within": estimator.estimate_agreement_within(self._distances),
            "agreement_between": estimator.estimate_agreement_between(self._distances),
        }
        if self.scale:
            statistics["mean"] = means[0]["value"] or 0.0
        return statistics
