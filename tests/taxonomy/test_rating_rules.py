"""The level, median and moments of an item's ratings."""

import statistics
from collections import Counter
from fractions import Fraction
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from taxonomy.levels import compute_agreement_level
from taxonomy.scales import Scale, compute_rating_moments

RATING_LISTS = st.lists(st.integers(-5, 5), min_size=1, max_size=9)


def build_scale(low, high):
    return Scale(map(str, range(low, high + 1)))


def count_ratings(ratings):
    return Counter(map(str, ratings))


@pytest.mark.parametrize(
    ("low", "high", "ratings", "expected_median", "expected_level"),
    [
        (1, 5, [1, 1, 1, 2, 3, 3, 4, 4, 5, 5], "3", "A0"),
        (-5, 5, [-3, -1, 4, 4], "1", "A0"),
        (-5, 5, [-5, -3, -3, 4], "-3", "A+"),
        (1, 5, [1, 2], None, "A++"),
        (1, 5, [1, 3], "2", "A0"),
        (1, 5, [1, 1, 2, 5], "2", "A+"),
        (1, 4, [1, 2, 2], "2", "A0"),
        (1, 5, [4], "4", None),
    ],
)
def test_median_and_level_of_known_ratings(low, high, ratings, expected_median, expected_level):
    scale = build_scale(low, high)
    assert scale.find_median(count_ratings(ratings)) == expected_median
    assert scale.compute_level(count_ratings(ratings)) == expected_level


def test_steps_follow_numeric_order_of_uneven_points():
    scale = Scale(["100", "0.5", "0", "25", "9"])
    assert scale.find_median({"0": 1, "100": 1}) == "9"
    assert scale.compute_level({"25": 1, "100": 1}) == "A++"


@given(RATING_LISTS)
def test_median_is_nearest_point_to_exact_median_then_to_mean(ratings):
    median = statistics.median(map(Fraction, ratings))
    mean = statistics.mean(map(Fraction, ratings))
    first, second = sorted((abs(point - median), abs(point - mean), point) for point in range(-5, 6))[:2]
    expected = None if first[:2] == second[:2] else str(first[2])
    assert build_scale(-5, 5).find_median(count_ratings(ratings)) == expected


@given(RATING_LISTS)
def test_level_follows_largest_subset_within_tolerance(ratings):
    subsets = (subset for size in range(len(ratings)) for subset in combinations(ratings, size + 1))
    top_count = max(len(subset) for subset in subsets if max(subset) - min(subset) <= 2)
    expected = compute_agreement_level(top_count, len(ratings))
    assert build_scale(-5, 5).compute_level(count_ratings(ratings)) == expected


@given(RATING_LISTS)
def test_reversing_the_scale_reverses_the_median(ratings):
    scale = build_scale(-5, 5)
    median = scale.find_median(count_ratings(ratings))
    reversed_median = scale.find_median(count_ratings(-rating for rating in ratings))
    assert reversed_median == (median and str(-int(median)))


@given(RATING_LISTS)
def test_moments_match_standard_library(ratings):
    expected_deviation = statistics.stdev(ratings) if len(ratings) > 1 else None
    expected = pytest.approx((statistics.mean(ratings), expected_deviation))
    assert compute_rating_moments(count_ratings(ratings)) == expected
