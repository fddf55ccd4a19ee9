"""A sparse matrix with a column per answer. A set layer can have nearly as many distinct answers as judgments.

SciPy's sparse arrays cost more to import than most statistics take, and more per call than one annotator's kappa.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

IntArray = NDArray[np.int64]
FloatArray = NDArray[np.float64]
BoolArray = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class SparseMatrix:
    """Parallel arrays with one entry per stored cell, sorted by row and then by column."""

    rows: IntArray
    columns: IntArray
    values: FloatArray
    row_count: int
    column_count: int

    # Makes NumPy delegate `vector @ matrix` to `__rmatmul__`.
    __array_ufunc__ = None

    @classmethod
    def from_dense(cls, matrix: FloatArray) -> Self:
        rows, columns = np.nonzero(matrix)
        return cls(rows, columns, matrix[rows, columns].astype(float), *matrix.shape)

    @classmethod
    def from_occurrences(cls, rows: IntArray, columns: IntArray, row_count: int, column_count: int) -> Self:
        """Count how often each (row, column) pair occurs."""
        keys, counts = np.unique(rows * column_count + columns, return_counts=True)
        cell_rows, cell_columns = np.divmod(keys, column_count)
        return cls(cell_rows, cell_columns, counts.astype(float), row_count, column_count)

    @classmethod
    def from_codes(cls, codes: IntArray, column_count: int) -> Self:
        """Return a one-hot row for each of `codes`."""
        return cls(np.arange(len(codes)), codes, np.ones(len(codes)), len(codes), column_count)

    def __matmul__(self, vector: FloatArray) -> FloatArray:
        return self.sum_rows(self.values * vector[self.columns])

    def __rmatmul__(self, vector: FloatArray | IntArray) -> FloatArray:
        return self.sum_columns(self.values * vector[self.rows])

    def sum_rows(self, values: FloatArray | BoolArray | None = None) -> FloatArray:
        """Return each row's sum. `values`, with an entry per stored cell, replaces `self.values`."""
        sums = np.bincount(self.rows, self.values if values is None else values, self.row_count)
        return sums.astype(float, copy=False)

    def sum_columns(self, values: FloatArray | None = None) -> FloatArray:
        sums = np.bincount(self.columns, self.values if values is None else values, self.column_count)
        return sums.astype(float, copy=False)

    def compute_column_means(self) -> FloatArray:
        return self.sum_columns() / self.row_count

    def compute_row_maxima(self) -> FloatArray:
        maxima = np.zeros(self.row_count)
        np.maximum.at(maxima, self.rows, self.values)
        return maxima

    def get_column(self, column: int) -> FloatArray:
        return self.sum_rows(self.values * (self.columns == column))

    def divide_rows(self, divisors: FloatArray) -> Self:
        return replace(self, values=self.values / divisors[self.rows])

    def subtract_codes(self, codes: IntArray) -> Self:
        """Subtract 1 from column `codes[row]` of each row. That cell must be stored."""
        return replace(self, values=self.values - (self.columns == codes[self.rows]))

    def select_rows(self, rows: IntArray | BoolArray) -> Self:
        """`rows` is a mask, or indexes that may repeat."""
        indexes = np.flatnonzero(rows) if rows.dtype == bool else np.asarray(rows, dtype=np.int64)
        new_rows, cells = self._list_cells(indexes)
        return type(self)(new_rows, self.columns[cells], self.values[cells], len(indexes), self.column_count)

    def pair_cells(self, other: "SparseMatrix") -> tuple[IntArray, IntArray]:
        """Return the indexes in `self` and in `other` of every two stored cells that have the same row."""
        return other._list_cells(self.rows)

    def sum_row_pairs(
        self, other: "SparseMatrix", get_weights: Callable[[IntArray, IntArray], FloatArray]
    ) -> FloatArray:
        """Return `self[row]` @ W @ `other[row]` for each row. `get_weights` returns the given cells of W."""
        cells, other_cells = self.pair_cells(other)
        weights = get_weights(self.columns[cells], other.columns[other_cells]) * other.values[other_cells]
        return self.sum_rows(self.values * np.bincount(cells, weights, len(self.values)))

    def multiply_rows(self, other: "SparseMatrix") -> FloatArray:
        """Return the dot product of each row with the same row of `other`."""
        if not len(other.values):
            return np.zeros(self.row_count)
        keys = self.rows * self.column_count + self.columns
        other_keys = other.rows * self.column_count + other.columns
        cells = np.minimum(np.searchsorted(other_keys, keys), len(other_keys) - 1)
        return self.sum_rows(self.values * other.values[cells] * (other_keys[cells] == keys))

    def to_dense(self) -> FloatArray:
        matrix = np.zeros((self.row_count, self.column_count))
        matrix[self.rows, self.columns] = self.values
        return matrix

    @cached_property
    def _row_offsets(self) -> IntArray:
        return np.searchsorted(self.rows, np.arange(self.row_count + 1))

    def _list_cells(self, rows: IntArray) -> tuple[IntArray, IntArray]:
        """For each stored cell of each of `rows`, return the index into `rows` and the index of the cell."""
        starts = self._row_offsets[rows]
        sizes = self._row_offsets[rows + 1] - starts
        indexes = np.repeat(np.arange(len(rows)), sizes)
        return indexes, np.arange(len(indexes)) + (starts + sizes - sizes.cumsum())[indexes]
