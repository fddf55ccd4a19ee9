"""Rating scales: the agreement level, majority label and moments of one item's ratings."""

from collections.abc import Iterable, Mapping
from math import sqrt
from typing import NamedTuple

from taxonomy.levels import compute_agreement_level

# Label key to its number of ratings. At least one count is positive.
RatingCounts = Mapping[str, int]


class RatingMoments(NamedTuple):
    mean: float
    # The sample standard deviation, with n − 1 in the denominator. None for a single rating.
    standard_deviation: float | None


class Scale:
    """The points of a scale, as label keys in ascending order. Adjacent points are one step apart."""

    def __init__(self, keys: Iterable[str]) -> None:
        self.points = tuple(sorted(keys, key=float))
        self.index_by_point = {point: index for index, point in enumerate(self.points)}
        # Ratings at most this many steps apart agree: 1 on 1–5, and 2 on −5…5.
        self.tolerance = (len(self.points) - 1) // 4

    def compute_level(self, counts: RatingCounts) -> str | None:
        """Return the level of the largest share of ratings within `tolerance` steps, or None below 2 ratings."""
        indexed_counts = self._sort_counts(counts)
        top_count = max(
            sum(count for index, count in indexed_counts if start <= index <= start + self.tolerance)
            for start, _ in indexed_counts
        )
        return compute_agreement_level(top_count, sum(counts.values()))

    def find_median(self, counts: RatingCounts) -> str | None:
        """Return the median point, rounded toward the mean. Return None if both are halfway between the same points."""
        indexes = [index for index, count in self._sort_counts(counts) for _ in range(count)]
        rating_count = len(indexes)
        # Doubled, so that every comparison is between integers.
        doubled_median = indexes[(rating_count - 1) // 2] + indexes[rating_count // 2]
        lower_index, is_halfway = divmod(doubled_median, 2)
        mean_offset = 2 * sum(indexes) - doubled_median * rating_count
        if not is_halfway or mean_offset < 0:
            return self.points[lower_index]
        if mean_offset > 0:
            return self.points[lower_index + 1]
        return None

    def count_steps(self, first_point: str, second_point: str) -> int:
        return abs(self.index_by_point[first_point] - self.index_by_point[second_point])

    def are_near(self, first_point: str, second_point: str) -> bool:
        return self.count_steps(first_point, second_point) <= self.tolerance

    def _sort_counts(self, counts: RatingCounts) -> list[tuple[int, int]]:
        """Return (point index, count) pairs in ascending order of index."""
        return sorted((self.index_by_point[point], count) for point, count in counts.items())


def compute_rating_moments(counts: RatingCounts) -> RatingMoments:
    rating_count = sum(counts.values())
    value_counts = sorted((float(point), count) for point, count in counts.items())
    mean = sum(value * count for value, count in value_counts) / rating_count
    if rating_count < 2:
        return RatingMoments(mean, None)
    squared_error = sum(count * (value - mean) ** 2 for value, count in value_counts)
    return RatingMoments(mean, sqrt(squared_error / (rating_count - 1)))
