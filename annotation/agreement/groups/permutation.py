"""The permutation test of a difference between groups, and Holm's correction."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from annotation.agreement.groups.answer_values import NO_GROUP, AnswerValues
from annotation.agreement.groups.assignment import MIN_GROUP_SIZE
from annotation.agreement.ratings import FloatArray, IntArray

ALPHA = 0.05
PERMUTATION_COUNT = 10_000
SEED = 0
TOO_FEW_GROUPS_REASON = f"Fewer than two groups have {MIN_GROUP_SIZE} or more annotators who share items with others."
NO_SHARED_ITEMS_REASON = "No item has judgments from two groups, so the groups cannot be compared."
# The number of indexes in a batch of permutations. A batch of this size fits in the CPU cache.
_BATCH_ELEMENT_COUNT = 2**16
_TOLERANCE = 1e-9


class PermutationResult(NamedTuple):
    # None if the groups cannot be tested, with `reason` set.
    p_value: float | None
    # The smallest p-value that groups of these sizes can give.
    min_p_value: float = 1
    # The between-group share of the variance of the annotators' offsets.
    variance_share: float | None = None
    annotator_count: int = 0
    permutation_count: int = 0
    reason: str = ""


@dataclass(frozen=True)
class _Partition:
    # The centred offsets, with a row per dimension and a column per annotator. Each group's columns are adjacent.
    offsets: FloatArray
    sizes: IntArray

    @property
    def annotator_count(self) -> int:
        return int(self.offsets.shape[1])

    def compute_variance_shares(self, permutations: IntArray) -> FloatArray:
        """`permutations` has a row of annotator indexes per permutation."""
        starts = np.cumsum(self.sizes) - self.sizes
        between_sums = np.zeros(len(permutations))
        for offsets in self.offsets:
            between_sums += np.add.reduceat(offsets.take(permutations), starts, axis=1) ** 2 @ (1 / self.sizes)
        return between_sums / max(float((self.offsets**2).sum()), _TOLERANCE)

    def count_assignments(self) -> int:
        return math.factorial(self.annotator_count) // math.prod(map(math.factorial, self.sizes.tolist()))

    def compute_observed_share(self) -> float:
        return float(self.compute_variance_shares(np.arange(self.annotator_count)[None])[0])


def run_permutation_tests(values: AnswerValues, groupings: Sequence[IntArray]) -> list[PermutationResult]:
    """Test each of `groupings`, which holds a group index or `NO_GROUP` per annotator.

    The tests share their random permutations, and no result depends on the other groupings.
    """
    offsets = _standardize_offsets(values)
    results: dict[int, PermutationResult] = {}
    sampled_partitions: dict[int, _Partition] = {}
    for index, grouping in enumerate(groupings):
        groups = drop_small_groups(np.where(values.compared_counts > 0, grouping, NO_GROUP))
        if reason := _find_untestable_reason(values, groups):
            results[index] = PermutationResult(None, reason=reason)
            continue
        partition = _build_partition(offsets, groups)
        if partition.count_assignments() <= PERMUTATION_COUNT:
            results[index] = _run_exact_test(partition)
        else:
            sampled_partitions[index] = partition
    sampled_results = _run_sampled_tests(list(sampled_partitions.values()), values.annotator_count)
    results |= zip(sampled_partitions, sampled_results, strict=True)
    return [results[index] for index in range(len(groupings))]


def drop_small_groups(grouping: IntArray) -> IntArray:
    """Return `grouping` with `NO_GROUP` for the members of each group below `MIN_GROUP_SIZE`."""
    _, inverse, sizes = np.unique(grouping, return_inverse=True, return_counts=True)
    return np.where(sizes[inverse] >= MIN_GROUP_SIZE, grouping, NO_GROUP)


def adjust_by_holm(p_values: Sequence[float]) -> list[float]:
    """Return Holm's (1979) step-down adjusted p-values, in the order of `p_values`."""
    adjusted = [1.0] * len(p_values)
    running_max = 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        running_max = max(running_max, (len(p_values) - rank) * p_values[index])
        adjusted[index] = min(running_max, 1.0)
    return adjusted


def _standardize_offsets(values: AnswerValues) -> FloatArray:
    """Divide each annotator's offset by its standard deviation, which falls with their judgment count.

    Otherwise a group whose members labelled few items has extreme offsets by chance, and the test rejects too often.
    With equal judgment counts, this scales all offsets by one constant and changes no result.
    """
    offsets = values.annotator_offsets
    is_compared = values.compared_counts > 0
    counts = values.compared_counts[is_compared]
    total_squares = sum(float((values.compute_peer_offsets(column) ** 2).sum()) for column in values.iter_columns())
    within_squares = total_squares - float(counts @ (offsets[is_compared] ** 2).sum(axis=1))
    if within_squares < _TOLERANCE:
        return offsets
    # The moment estimators of a one-way random-effects model.
    within_variance = within_squares / (counts.sum() - len(counts))
    deviations = offsets[is_compared] - np.average(offsets[is_compared], axis=0, weights=counts)
    excess_squares = counts @ (deviations**2).sum(axis=1) - (len(counts) - 1) * within_variance
    between_variance = max(excess_squares / (counts.sum() - counts @ counts / counts.sum()), 0)
    variances = between_variance + within_variance / values.compared_counts.clip(min=1)
    mean = np.average(offsets, axis=0, weights=is_compared / variances)
    return np.asarray((offsets - mean) / np.sqrt(variances)[:, None])


def _find_untestable_reason(values: AnswerValues, groups: IntArray) -> str:
    if len(np.unique(groups[groups != NO_GROUP])) < 2:
        return TOO_FEW_GROUPS_REASON
    judgment_groups = groups[values.ratings.annotator]
    is_grouped = judgment_groups != NO_GROUP
    is_same_item = np.diff(values.ratings.item[is_grouped]) == 0
    return "" if np.diff(judgment_groups[is_grouped])[is_same_item].any() else NO_SHARED_ITEMS_REASON


def _build_partition(offsets: FloatArray, groups: IntArray) -> _Partition:
    members = np.flatnonzero(groups != NO_GROUP)
    members = members[np.argsort(groups[members], kind="stable")]
    centred = offsets[members] - offsets[members].mean(axis=0)
    # A rotation preserves the statistic, and removes redundant dimensions such as the second of two labels.
    components, singular_values, _ = np.linalg.svd(centred, full_matrices=False)
    dimensions = (components * singular_values).T[singular_values > _TOLERANCE]
    return _Partition(np.ascontiguousarray(dimensions), np.unique(groups[members], return_counts=True)[1])


def _compute_min_p_value(partition: _Partition) -> float:
    """Swapping two groups of equal size preserves the statistic, so those assignments tie with the observed one."""
    tied_count = math.prod(map(math.factorial, Counter(partition.sizes.tolist()).values()))
    return max(tied_count / partition.count_assignments(), 1 / (PERMUTATION_COUNT + 1))


def _build_result(partition: _Partition, p_value: float, permutation_count: int) -> PermutationResult:
    min_p_value = _compute_min_p_value(partition)
    share = partition.compute_observed_share()
    return PermutationResult(
        max(p_value, min_p_value), min_p_value, share, partition.annotator_count, permutation_count
    )


def _run_exact_test(partition: _Partition) -> PermutationResult:
    assignments = list(_iter_assignments(tuple(range(partition.annotator_count)), partition.sizes.tolist()))
    shares = partition.compute_variance_shares(np.array(assignments))
    return _build_result(
        partition, float((shares >= partition.compute_observed_share() - _TOLERANCE).mean()), len(shares)
    )


def _iter_assignments(indexes: tuple[int, ...], sizes: list[int]) -> Iterator[tuple[int, ...]]:
    if len(sizes) == 1:
        yield indexes
        return
    for members in combinations(indexes, sizes[0]):
        remaining = tuple(index for index in indexes if index not in members)
        for assignment in _iter_assignments(remaining, sizes[1:]):
            yield members + assignment


def _run_sampled_tests(partitions: list[_Partition], annotator_count: int) -> list[PermutationResult]:
    if not partitions:
        return []
    thresholds = [partition.compute_observed_share() - _TOLERANCE for partition in partitions]
    # The observed assignment counts as one permutation, so that the p-value is valid and never 0.
    extreme_counts = [1] * len(partitions)
    generator = np.random.default_rng(SEED)
    batch_size = max(_BATCH_ELEMENT_COUNT // annotator_count, 1)
    for start in range(0, PERMUTATION_COUNT, batch_size):
        row_count = min(batch_size, PERMUTATION_COUNT - start)
        batch = generator.permuted(np.tile(np.arange(annotator_count), (row_count, 1)), axis=1)
        for index, partition in enumerate(partitions):
            permutations = batch
            if partition.annotator_count < annotator_count:
                # The indexes below n in a uniform permutation are a uniform permutation of n.
                permutations = batch[batch < partition.annotator_count].reshape(row_count, -1)
            extreme_counts[index] += int((partition.compute_variance_shares(permutations) >= thresholds[index]).sum())
    return [
        _build_result(partition, count / (PERMUTATION_COUNT + 1), PERMUTATION_COUNT)
        for partition, count in zip(partitions, extreme_counts, strict=True)
    ]
