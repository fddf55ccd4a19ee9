"""`Ratings`, the input of every statistic, and its aggregated form, `CountMatrix`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from annotation.agreement.sparse import SparseMatrix
from taxonomy.guideline import Answer, pack_answer
from taxonomy.scales import Scale

IntArray = NDArray[np.int64]
FloatArray = NDArray[np.float64]
BoolArray = NDArray[np.bool_]


class _VotePatterns(NamedTuple):
    """The distinct vectors of votes per answer. An item index is a position in `Ratings.item_ids`."""

    first_item_index: IntArray
    pattern_by_item_index: IntArray
    item_counts: IntArray


@dataclass(frozen=True)
class Ratings:
    """Parallel arrays with one entry per judgment, sorted by item and then by annotator."""

    item: IntArray
    annotator: IntArray
    # Indexes into `answers`.
    answer: IntArray
    answers: tuple[Answer, ...]
    # Set if the answers are points of a scale, so that statistics also use their distances.
    scale: Scale | None = None
    # Only after `collapse_patterns`: the number of items that each item stands for.
    item_weights: IntArray | None = None

    @classmethod
    def from_codes(cls, item: IntArray, annotator: IntArray, answer: IntArray, answers: tuple[Answer, ...]) -> Self:
        """Sort the judgments, and keep only the last for each (item, annotator) pair."""
        sort_keys = item * (annotator.max(initial=0) + 1) + annotator
        order = np.argsort(sort_keys, kind="stable")
        is_last = np.diff(sort_keys[order], append=-1) != 0
        indexes = order[is_last]
        return cls(item[indexes], annotator[indexes], answer[indexes], answers)

    def recode_answers(self, convert: Callable[[Answer], Answer]) -> Self:
        """Apply `convert` to each answer and merge equal results, such as equal primary labels or categories."""
        converted = [convert(answer) for answer in self.answers]
        if tuple(converted) == self.answers:
            return self
        answers = tuple(sorted(set(converted)))
        codes = {answer: code for code, answer in enumerate(answers)}
        lookup = np.array([codes[answer] for answer in converted], dtype=np.int64)
        return replace(self, answer=lookup[self.answer], answers=answers)

    def remove_unused_answers(self) -> Self:
        is_used = np.bincount(self.answer, minlength=len(self.answers)) > 0
        if is_used.all():
            return self
        answers = tuple(compress(self.answers, is_used.tolist()))
        return replace(self, answer=(np.cumsum(is_used) - 1)[self.answer], answers=answers)

    def get_item_weights(self) -> IntArray:
        return np.ones_like(self.item_offsets) if self.item_weights is None else self.item_weights

    def collapse_patterns(self) -> Self:
        """Keep one weighted item per pattern of votes. The result has the same `count_matrix`, and no other use."""
        patterns = self._vote_patterns
        weights = np.zeros_like(self.item_offsets)
        weights[patterns.first_item_index] = patterns.item_counts
        return replace(self.filter_judgments(weights[self.item_index] != 0), item_weights=weights[weights != 0])

    def filter_judgments(self, mask: BoolArray) -> Self:
        return replace(self, item=self.item[mask], annotator=self.annotator[mask], answer=self.answer[mask])

    def remove_anonymous_votes(self, annotator_count: int) -> Self:
        """Keep the judgments of the identified annotators, which have the indexes below `annotator_count`."""
        is_identified = self.annotator < annotator_count
        return self if is_identified.all() else self.filter_judgments(is_identified)

    @cached_property
    def item_offsets(self) -> IntArray:
        """The index of each item's first judgment."""
        return np.flatnonzero(np.diff(self.item, prepend=-1))

    @cached_property
    def judgment_counts(self) -> IntArray:
        """The number of judgments by annotator index."""
        return np.bincount(self.annotator)

    @property
    def item_ids(self) -> IntArray:
        return self.item[self.item_offsets]

    @cached_property
    def item_index(self) -> IntArray:
        """For each judgment, its item's index in `item_ids`."""
        return np.repeat(np.arange(len(self.item_offsets)), np.diff(self.item_offsets, append=len(self.item)))

    @property
    def pattern_index(self) -> IntArray:
        """For each item, its row in `count_matrix`."""
        return self._vote_patterns.pattern_by_item_index

    @cached_property
    def count_matrix(self) -> "CountMatrix":
        patterns = self._vote_patterns
        pattern_by_judgment = patterns.pattern_by_item_index[self.item_index]
        # Count only the judgments of each pattern's first item.
        is_counted = patterns.first_item_index[pattern_by_judgment] == self.item_index
        counts = SparseMatrix.from_occurrences(
            pattern_by_judgment[is_counted], self.answer[is_counted], len(patterns.item_counts), len(self.answers)
        )
        scale_values = np.array([float(answer[0]) for answer in self.answers]) if self.scale else None
        return CountMatrix(counts, patterns.item_counts, scale_values)

    @cached_property
    def _vote_patterns(self) -> _VotePatterns:
        # Hash each item's votes as the sum of a random 64-bit tag per answer. This avoids an items × answers matrix.
        tags = np.random.default_rng(0).integers(2**64, size=len(self.answers), dtype=np.uint64)
        hashes = np.add.reduceat(tags[self.answer], self.item_offsets)
        _, first_indexes, inverse, counts = np.unique(
            hashes, return_index=True, return_inverse=True, return_counts=True
        )
        if self.item_weights is not None:
            counts = np.bincount(inverse, self.item_weights).astype(np.int64)
        return _VotePatterns(first_indexes, inverse, counts)

    def list_pattern_counts(self) -> list[dict[str, int]]:
        """For each row of `count_matrix`, the number of votes per packed answer that has any."""
        keys = list(map(pack_answer, self.answers))
        counts = self.count_matrix.counts
        rows: list[dict[str, int]] = [{} for _ in range(counts.row_count)]
        for row, code, count in zip(counts.rows.tolist(), counts.columns.tolist(), counts.values.tolist(), strict=True):
            rows[row][keys[code]] = int(count)
        return rows

    def find_items_with_answers(self, first: Answer, second: Answer) -> IntArray:
        """Return the ids of the items on which one annotator answered `first` and another `second`.

        The items with the most such pairs of judgments come first.
        """
        if first not in self.answers or second not in self.answers:
            return self.item[:0]
        first_counts = self.count_matrix.counts.get_column(self.answers.index(first))
        second_counts = self.count_matrix.counts.get_column(self.answers.index(second))
        pair_counts = (first_counts * (second_counts - (first == second)))[self.pattern_index]
        return self.item_ids[np.argsort(-pair_counts, kind="stable")[: np.count_nonzero(pair_counts)]]


@dataclass(frozen=True)
class CountMatrix:
    """`counts` has a row per pattern of votes and a column per answer. `item_counts` has the items per pattern."""

    counts: SparseMatrix
    item_counts: IntArray
    # The number that each column stands for, if the answers are points of a scale.
    scale_values: FloatArray | None = None

    @classmethod
    def from_dense(cls, counts: FloatArray, item_counts: IntArray, scale_values: FloatArray | None = None) -> Self:
        return cls(SparseMatrix.from_dense(counts), item_counts, scale_values)

    @cached_property
    def vote_counts(self) -> FloatArray:
        return self.counts.sum_rows()

    @cached_property
    def with_overlap(self) -> "CountMatrix":
        """The rows with two or more judgments."""
        has_overlap = self.vote_counts > 1
        return CountMatrix(self.counts.select_rows(has_overlap), self.item_counts[has_overlap], self.scale_values)

    def count_answer_pairs(self, codes: list[int]) -> IntArray:
        """Return the symmetric matrix of the number of same-item pairs of judgments for each two of `codes`."""
        index_by_code = np.full(self.counts.column_count, -1)
        index_by_code[codes] = np.arange(len(codes))
        indexes = index_by_code[self.counts.columns]
        first, second = self.counts.pair_cells(self.counts)
        is_listed = (indexes[first] >= 0) & (indexes[second] >= 0)
        first, second = first[is_listed], second[is_listed]
        values = self.counts.values
        pair_counts = np.where(first == second, values[first] * (values[first] - 1) / 2, values[first] * values[second])
        weights = pair_counts * self.item_counts[self.counts.rows[first]]
        totals = np.bincount(indexes[first] * len(codes) + indexes[second], weights, len(codes) ** 2)
        return totals.round().astype(np.int64).reshape(len(codes), len(codes))
