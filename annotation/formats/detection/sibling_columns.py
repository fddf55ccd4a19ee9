"""Find groups of columns that hold votes: one column per annotator, or one count per label."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import pairwise
from operator import add, eq
from statistics import fmean, pvariance

from annotation.formats.detection.sample import ColumnProfile
from taxonomy.normalization import is_number

MIN_CELL_COUNT = 8
MIN_COUNT_ROWS = 4
MAX_COUNT_COLUMNS = 40
# Words in the name of a column that summarizes the votes or describes the item, and so is no annotator's.
SUMMARY_NAME_WORDS = {
    *("gold", "majority", "maj", "final", "consensus", "adjudicated", "adjudication", "reconciled", "reconciliation"),
    *("agg", "aggregate", "aggregated", "truth", "mean", "median", "mode", "avg", "average", "min", "max", "std"),
    *("sum", "total", "agreement", "agree", "confidence", "conf", "sure", "time", "seconds", "comment", "note"),
}
# These are also people's names, so the column's values decide.
EXTREME_BY_NAME: dict[str, Callable[[list[float]], float]] = {"min": min, "max": max}
METADATA_NAME_WORDS = {
    *("is", "has", "likes", "like", "retweets", "retweet", "replies", "reply", "shares", "quotes", "quote", "views"),
    *("followers", "favorites", "favorite", "upvotes", "downvotes", "ups", "downs", "verified", "length", "len"),
    *("lang", "language", "year", "month", "day", "hour", "date", "index", "idx", "start", "end", "offset"),
    "id",
}


def find_sibling_columns(profiles: Sequence[ColumnProfile]) -> list[list[ColumnProfile]]:
    """Return the groups of two or more columns that share a small set of values, the largest group first."""
    candidates = [
        profile
        for profile in profiles
        if profile.is_categorical
        and not profile.name_words & (SUMMARY_NAME_WORDS | METADATA_NAME_WORDS) - EXTREME_BY_NAME.keys()
        and not _is_row_number_column(profile)
    ]
    groups: list[tuple[set[str], list[ColumnProfile]]] = []
    for profile in sorted(candidates, key=lambda profile: -len(profile.value_counts)):
        for values, members in groups:
            if _has_common_values(profile, values):
                values.update(profile.value_counts)
                members.append(profile)
                break
        else:
            groups.append((set(profile.value_counts), [profile]))
    sibling_groups = []
    for values, candidate_members in groups:
        members = [member for member in candidate_members if not _is_extreme_of_others(member, candidate_members)]
        cell_count = sum(member.filled_count for member in members)
        if len(members) > 1 and cell_count >= max(MIN_CELL_COUNT, 2 * len(values)):
            sibling_groups.append([profile for profile in candidates if profile in members])
    return sorted(sibling_groups, key=len, reverse=True)


def _is_extreme_of_others(profile: ColumnProfile, group: Sequence[ColumnProfile]) -> bool:
    """Return whether `profile` is named for a minimum or a maximum, and is that of the group's ratings in each row."""
    names = profile.name_words & EXTREME_BY_NAME.keys()
    others = [other for other in group if not other.name_words & EXTREME_BY_NAME.keys()]
    if not names or not others:
        return bool(names)
    find_extreme = EXTREME_BY_NAME[names.pop()]
    for value, *other_values in zip(profile.values, *(other.values for other in others), strict=True):
        ratings = [float(rating) for rating in other_values if is_number(rating)]
        if value and not (ratings and is_number(value) and float(value) == find_extreme(ratings)):
            return False
    return True


def _is_row_number_column(profile: ColumnProfile) -> bool:
    """Ratings are a subset of the values of such a column."""
    row_count = len(profile.values)
    sequences = ([str(number) for number in range(start, start + row_count)] for start in (0, 1))
    return row_count > 5 and profile.values in sequences


def _has_common_values(profile: ColumnProfile, values: set[str]) -> bool:
    # A few rows do not show all of the points of a scale.
    if profile.filled_count < 10 and all(re.fullmatch("-?[0-9]", value) for value in (*values, *profile.value_counts)):
        return True
    # Ratings from 1 to 5 are also among the values of a column of ages or document numbers.
    if profile.is_numeric and profile.filled_count >= 10 and len(values) > 2 * len(profile.value_counts) + 9:
        return False
    return sum(count for value, count in profile.value_counts.items() if value in values) >= profile.filled_count / 2


def select_numbered_columns(profiles: Sequence[ColumnProfile]) -> list[ColumnProfile]:
    """Return the most columns whose names differ only in a number or a letter, as “tone 1” and “tone B”, or []."""
    stems = [_get_name_stem(profile.name) for profile in profiles]
    [(common_stem, count)] = Counter(stems).most_common(1)
    return [profile for profile, stem in zip(profiles, stems, strict=True) if stem == common_stem and count > 1]


def _get_name_stem(name: str) -> str:
    return re.sub(r"[0-9]+|(?<![^\W_])[^\W\d_]$|(?<=[a-z])[A-Z]$|[\W_]", "", name)


def add_sparse_columns(group: Sequence[ColumnProfile], profiles: Sequence[ColumnProfile]) -> list[ColumnProfile]:
    """Return `group` and the `profiles` that are blank in the sample, but are named like it or lie within it."""
    stems = {_get_name_stem(profile.name) for profile in group}
    indexes = [index for index, profile in enumerate(profiles) if profile in group]
    return [
        profile
        for index, profile in enumerate(profiles)
        if profile in group
        or (
            not profile.filled_count
            and not profile.name_words & (SUMMARY_NAME_WORDS | METADATA_NAME_WORDS)
            and (_get_name_stem(profile.name) in stems or (len(stems) > 1 and indexes[0] < index < indexes[-1]))
        )
    ]


def split_by_question(group: Sequence[ColumnProfile]) -> list[list[ColumnProfile]]:
    """If the names cross questions with annotators, as “tone_1, tone_2, topic_1, topic_2” do, group by question.

    Otherwise return []. The question is the part of the name within which the columns agree more.
    """
    for pattern in (r"(.+?)[\W_]*([0-9]+)", r"(.+)[\W_]+([^\W_]+)", r"([^\W_]+)[\W_]+(.+)"):
        by_prefix: dict[str, list[ColumnProfile]] = {}
        by_suffix: dict[str, list[ColumnProfile]] = {}
        for profile in group:
            if match := re.fullmatch(pattern, profile.name):
                by_prefix.setdefault(match[1], []).append(profile)
                by_suffix.setdefault(match[2], []).append(profile)
        is_grid = len(by_prefix) * len(by_suffix) == sum(map(len, by_prefix.values())) > 0.7 * len(group)
        if is_grid and len(by_prefix) > 1 and len(by_suffix) > 1:
            return max(list(by_prefix.values()), list(by_suffix.values()), key=_compute_mean_kappa)
    return []


def _compute_mean_kappa(groups: Sequence[Sequence[ColumnProfile]]) -> float:
    return fmean(compute_agreement(group)[1] for group in groups)


def compute_agreement(profiles: Sequence[ColumnProfile]) -> tuple[float, float]:
    """Return the observed agreement and Cohen's kappa, pooled over adjacent columns."""
    pair_count = match_count = 0
    expected_count = 0.0
    for first, second in pairwise(profiles):
        pairs = [pair for pair in zip(first.values, second.values, strict=True) if all(pair)]
        pair_count += len(pairs)
        match_count += sum(first_value == second_value for first_value, second_value in pairs)
        chance = sum(count * second.value_counts[value] for value, count in first.value_counts.items())
        expected_count += len(pairs) * chance / (first.filled_count * second.filled_count)
    if pair_count <= expected_count:
        return 1.0, 0.0
    return match_count / pair_count, (match_count - expected_count) / (pair_count - expected_count)


def are_often_all_set(profiles: Sequence[ColumnProfile]) -> bool:
    """Annotators often all say 1, whereas an item rarely has every label."""
    rows = list(zip(*(profile.values for profile in profiles), strict=True))
    return len(profiles) > 2 and sum(set(row) <= {"1", "true"} for row in rows) > 0.15 * len(rows)


def find_count_columns(profiles: Sequence[ColumnProfile]) -> tuple[list[ColumnProfile], str]:
    """Return adjacent columns whose sum is another column or a constant, and that total's description."""
    counts_by_profile = {
        profile: [int(value or 0) for value in profile.values]
        for profile in profiles
        if profile.value_counts
        and not profile.name_words & (METADATA_NAME_WORDS - {"is", "has"})
        and all(re.fullmatch("[0-9]{1,4}", value) for value in profile.value_counts)
    }
    columns = list(counts_by_profile)[:MAX_COUNT_COLUMNS]
    matches = []
    for start, first_column in enumerate(columns):
        sums = counts_by_profile[first_column]
        for end in range(start + 1, len(columns)):
            sums = list(map(add, sums, counts_by_profile[columns[end]]))
            run = columns[start : end + 1]
            # A constant column is the total or an unused label, and a run of counts includes zeros.
            if any(min(counts_by_profile[column]) > 0 and len(column.value_counts) == 1 for column in run):
                break
            total = _describe_total(sums, {key: counts_by_profile[key] for key in columns if key not in run})
            if total and sum(len(set(column.values)) > 1 for column in run) > 1:
                matches.append((run, total))
    return min(matches, key=lambda match: (match[1].isdecimal(), -len(match[0])), default=([], ""))


def _describe_total(sums: list[int], other_counts: dict[ColumnProfile, list[int]]) -> str:
    if len(sums) < MIN_COUNT_ROWS or sums.count(0) > 0.05 * len(sums):
        return ""
    if len(set(sums)) == 1 and sums[0] == 1:
        return "1"
    for profile, counts in other_counts.items():
        if sums[0] == counts[0] and sum(map(eq, sums, counts)) >= 0.95 * len(sums):
            return f"“{profile.name}”"
    [(common_sum, row_count)] = Counter(sums).most_common(1)
    return str(common_sum) if row_count >= 0.95 * len(sums) else ""


def vary_inversely(profiles: Sequence[ColumnProfile]) -> bool:
    """Return whether one column is high where the others are low. That is true of counts, and false of ratings."""
    if not all(value.isdecimal() and len(value) < 5 for profile in profiles for value in profile.value_counts):
        return False
    # A table that writes zeros uses a blank for a missing rating, not for a count of 0.
    if sum("0" in profile.value_counts and "" in profile.values for profile in profiles) > len(profiles) / 2:
        return False
    columns = [[int(value or 0) for value in profile.values] for profile in profiles]
    sums = [sum(counts) for counts in zip(*columns, strict=True)]
    has_zeros = all(0 in counts for counts in columns)
    return has_zeros and 0 not in sums and pvariance(sums) < 0.7 * sum(pvariance(counts) for counts in columns)
