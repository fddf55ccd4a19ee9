"""Similarities between label sets, in memory that is linear in the number of distinct sets."""

from collections.abc import Callable
from itertools import combinations
from math import comb

import numpy as np

from annotation.agreement.ratings import FloatArray, IntArray
from taxonomy.guideline import Answer

# The arguments are the sizes of two sets and of their intersection.
SimilarityFunction = Callable[[IntArray, IntArray, IntArray], FloatArray]
# A set of n labels has 2ⁿ subsets. Above this size, comparing it with every other set is faster.
MAX_EXPANDED_SET_SIZE = 8
BLOCK_CELL_COUNT = 2**18


def compute_jaccard_index(first_sizes: IntArray, second_sizes: IntArray, shared_sizes: IntArray) -> FloatArray:
    return shared_sizes / np.maximum(first_sizes + second_sizes - shared_sizes, 1)


def compute_masi_similarity(first_sizes: IntArray, second_sizes: IntArray, shared_sizes: IntArray) -> FloatArray:
    """Passonneau (2006): weight × Jaccard index. The weight is 1 for equal sets, 2/3 for a subset, else 1/3."""
    is_equal = shared_sizes == np.maximum(first_sizes, second_sizes)
    is_subset = shared_sizes == np.minimum(first_sizes, second_sizes)
    weights = np.select([is_equal, is_subset], [1, 2 / 3], default=1 / 3)
    return np.asarray(weights * compute_jaccard_index(first_sizes, second_sizes, shared_sizes))


class SetSimilarity:
    """The matrix S of the similarities between `answers`, which is never stored."""

    def __init__(self, answers: tuple[Answer, ...], compute_similarity: SimilarityFunction) -> None:
        self._compute_similarity = compute_similarity
        labels = sorted({label for answer in answers for label in answer})
        index_by_label = {label: index for index, label in enumerate(labels)}
        self._sizes = np.array([len(answer) for answer in answers], dtype=np.int64)
        self._membership = np.zeros((len(answers), len(labels)), dtype=bool)
        label_indexes = [index_by_label[label] for answer in answers for label in answer]
        self._membership[np.repeat(np.arange(len(answers)), self._sizes), label_indexes] = True

    def compare_codes(self, first_codes: IntArray, second_codes: IntArray) -> FloatArray:
        """Return S[`first_codes`, `second_codes`]."""
        shared_sizes = np.zeros(len(first_codes), dtype=np.int64)
        for bits in np.packbits(self._membership, axis=1).T:
            shared_sizes += np.bitwise_count(bits[first_codes] & bits[second_codes])
        return self._compute_similarity(self._sizes[first_codes], self._sizes[second_codes], shared_sizes)

    def multiply_vector(self, weights: FloatArray) -> FloatArray:
        """Return S @ `weights`."""
        is_small = self._sizes <= MAX_EXPANDED_SET_SIZE
        small_codes, large_codes = np.flatnonzero(is_small), np.flatnonzero(~is_small)
        products = np.zeros(len(weights))
        products[small_codes] = self._multiply_by_subsets(small_codes, weights[small_codes])
        if not len(large_codes):
            return products
        membership = self._membership.astype(np.float32)
        block_size = max(BLOCK_CELL_COUNT // len(weights), 1)
        max_size = int(self._sizes.max())
        sizes = np.arange(max_size + 1)
        for size in np.unique(self._sizes[large_codes]):
            # By the size of the other set and of the intersection.
            table = self._compute_similarity(size, sizes[:, None], sizes).ravel()
            codes = np.flatnonzero(self._sizes == size)
            for block in np.split(codes, range(block_size, len(codes), block_size)):
                shared_sizes = (membership[block] @ membership.T).astype(np.int64)
                similarities = table.take(shared_sizes + self._sizes * (max_size + 1))
                products[block] += similarities @ weights
                products += is_small * (weights[block] @ similarities)
        return products

    def _multiply_by_subsets(self, codes: IntArray, weights: FloatArray) -> FloatArray:
        """Multiply within `codes`, in linear time.

        Two sets that share k labels share C(k, j) subsets of size j. By Newton's forward difference formula, their
        similarity is the sum over their shared subsets of its j-th difference in k. So each subset only needs the
        total weight of its supersets, by size.
        """
        sizes = self._sizes[codes]
        size_count = int(sizes.max(initial=0)) + 1
        all_sizes = np.arange(size_count)
        # By the sizes of both sets and of the intersection.
        table = self._compute_similarity(all_sizes[:, None, None], all_sizes[:, None], all_sizes)
        indexes_by_size = [np.flatnonzero(sizes == size) for size in range(size_count)]
        labels_by_size = [
            np.nonzero(self._membership[codes[indexes]])[1].reshape(len(indexes), size)
            for size, indexes in enumerate(indexes_by_size)
        ]
        products = np.zeros(len(codes))
        # The empty subset adds nothing, because disjoint sets have similarity 0.
        for subset_size in range(1, size_count):
            owner_arrays = []
            subset_arrays = []
            for size in range(subset_size, size_count):
                positions = list(combinations(range(size), subset_size))
                owner_arrays.append(np.repeat(indexes_by_size[size], comb(size, subset_size)))
                subset_arrays.append(labels_by_size[size].astype(np.int32)[:, positions].reshape(-1, subset_size))
            owners = np.concatenate(owner_arrays)
            subset_ids = _number_rows(np.concatenate(subset_arrays))
            differences = np.diff(table, subset_size)[:, :, 0]
            owner_sizes = sizes[owners]
            terms = np.zeros(len(owners))
            for size in range(subset_size, size_count):
                superset_weights = np.bincount(subset_ids, weights[owners] * (owner_sizes == size))
                terms += differences[:, size][owner_sizes] * superset_weights[subset_ids]
            products += np.bincount(owners, terms, len(codes))
        return products


def _number_rows(matrix: IntArray) -> IntArray:
    """Return consecutive ids that are equal for equal rows of `matrix`, whose values are not negative."""
    base = int(matrix.max(initial=0)) + 1
    ids = np.zeros(len(matrix), dtype=np.int64)
    for column in matrix.T:
        if ids.max(initial=0) >= 2**62 // base:
            ids = np.unique(ids, return_inverse=True)[1]
        ids = ids * base + column
    return np.unique(ids, return_inverse=True)[1]
