"""Agreement between each pair of annotators on the items that both rated."""

from functools import cached_property
from itertools import count
from typing import NotRequired, TypedDict

import numpy as np

from annotation.agreement import distances
from annotation.agreement.coefficients import compute_cohen_kappa
from annotation.agreement.intervals import Estimate
from annotation.agreement.ratings import FloatArray, IntArray, Ratings
from annotation.agreement.sparse import SparseMatrix

# Up to this many annotators, pairs that share no item are listed too.
MAX_SMALL_TEAM_SIZE = 10


class PairAgreement(TypedDict):
    a: str
    b: str
    items: int
    observed_agreement: float | None
    cohen_kappa: Estimate
    # Only for scales.
    linear_kappa: NotRequired[Estimate]
    quadratic_kappa: NotRequired[Estimate]


def get_pair_kappa(pair: PairAgreement) -> Estimate:
    """Return the kappa that represents `pair`: with quadratic weights on a scale, and otherwise unweighted."""
    return pair.get("quadratic_kappa", pair["cohen_kappa"])


def count_shared_items(ratings: Ratings, annotator_count: int) -> tuple[IntArray, IntArray]:
    """Return the sorted codes of the pairs that share an item, and how many each shares.

    The code of a pair is first index × `annotator_count` + second index, where first < second.
    """
    code_arrays = [ratings.item[:0]]
    count_arrays = [ratings.item[:0]]
    # Pair the judgments on the same item at offsets 1, 2, …, to keep memory use linear.
    for offset in count(1):
        is_same_item = ratings.item[offset:] == ratings.item[:-offset]
        if not is_same_item.any():
            break
        codes = ratings.annotator[:-offset][is_same_item] * annotator_count + ratings.annotator[offset:][is_same_item]
        unique_codes, counts = np.unique(codes, return_counts=True)
        code_arrays.append(unique_codes)
        count_arrays.append(counts)
    return sum_by_code(code_arrays, count_arrays)


def sum_by_code(code_arrays: list[IntArray], count_arrays: list[IntArray]) -> tuple[IntArray, IntArray]:
    """Return the sorted distinct codes, and the sum of the counts of each."""
    codes = np.concatenate(code_arrays)
    # A stable sort merges sorted runs in linear time.
    order = np.argsort(codes, kind="stable")
    codes = codes[order]
    starts = np.flatnonzero(np.diff(codes, prepend=-1))
    return codes[starts], np.add.reduceat(np.concatenate(count_arrays)[order], starts)


def list_small_team_codes(annotator_count: int) -> IntArray:
    """Return the codes of the pairs that are listed even if they share no item."""
    if annotator_count > MAX_SMALL_TEAM_SIZE:
        return np.empty(0, np.int64)
    return np.flatnonzero(np.triu(np.ones((annotator_count, annotator_count)), 1))


class AnnotatorPairs:
    """A lazy sequence of pairs, in descending order of shared items. Slicing computes kappa for that slice only."""

    def __init__(self, ratings: Ratings, annotator_names: list[str], is_scale: bool = False) -> None:
        """`ratings.annotator` holds indexes into `annotator_names`."""
        self.ratings = ratings
        self.annotator_names = annotator_names
        self.is_scale = is_scale

    def __len__(self) -> int:
        return len(self._pair_codes)

    def __getitem__(self, index: slice) -> list[PairAgreement]:
        return [self._compare_annotators(*self._decode_pair(code)) for code in self._list_pair_codes(index).tolist()]

    @cached_property
    def _all_pairs(self) -> list[PairAgreement]:
        return self[:]

    def compute_kappa_matrix(self, is_weighted: bool = False) -> FloatArray:
        """Return the symmetric matrix of pairwise kappas, with NaN where kappa is undefined.

        With `is_weighted`, a scale's kappas have quadratic weights.
        """
        annotator_count = len(self.annotator_names)
        matrix = np.full((annotator_count, annotator_count), np.nan)
        for code, pair in zip(self._list_pair_codes(slice(None)).tolist(), self._all_pairs, strict=True):
            kappa = (get_pair_kappa(pair) if is_weighted else pair["cohen_kappa"])["value"]
            if kappa is not None:
                first_index, second_index = self._decode_pair(code)
                matrix[first_index, second_index] = kappa
                matrix[second_index, first_index] = kappa
        return matrix

    def _decode_pair(self, code: int) -> tuple[int, int]:
        return divmod(code, len(self.annotator_names))

    @cached_property
    def _pair_codes(self) -> IntArray:
        codes, counts = count_shared_items(self.ratings, len(self.annotator_names))
        team_codes = list_small_team_codes(len(self.annotator_names))
        codes, counts = sum_by_code([codes, team_codes], [counts, np.zeros_like(team_codes)])
        return codes[np.argsort(-counts, kind="stable")]

    def _list_pair_codes(self, index: slice) -> IntArray:
        return self._pair_codes[index]

    def _get_judgments(self, annotator_index: int) -> tuple[IntArray, IntArray]:
        """Return the annotator's item ids and answer codes."""
        rows = np.flatnonzero(self.ratings.annotator == annotator_index)
        return self.ratings.item[rows], self.ratings.answer[rows]

    def _compare_annotators(self, first_index: int, second_index: int) -> PairAgreement:
        ratings = self.ratings
        first_item_ids, first_codes = self._get_judgments(first_index)
        second_item_ids, second_codes = self._get_judgments(second_index)
        shared_items, first_shared, second_shared = np.intersect1d(
            first_item_ids, second_item_ids, assume_unique=True, return_indices=True
        )
        first_answers = SparseMatrix.from_codes(first_codes[first_shared], len(ratings.answers))
        second_answers = SparseMatrix.from_codes(second_codes[second_shared], len(ratings.answers))
        item_count = len(shared_items)
        pair: PairAgreement = {
            "a": self.annotator_names[first_index],
            "b": self.annotator_names[second_index],
            "items": item_count,
            "observed_agreement": float((first_answers.columns == second_answers.columns).mean())
            if item_count
            else None,
            "cohen_kappa": compute_cohen_kappa(first_answers, second_answers),
        }
        if self.is_scale:
            squared_distances = distances.compute_interval_distances(ratings)
            linear_distances = distances.ScaleDistances(np.sqrt(squared_distances.matrix))
            pair["linear_kappa"] = compute_cohen_kappa(first_answers, second_answers, linear_distances)
            pair["quadratic_kappa"] = compute_cohen_kappa(first_answers, second_answers, squared_distances)
        return pair
