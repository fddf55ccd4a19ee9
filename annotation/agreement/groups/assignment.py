"""Assign annotators to groups by the values of one attribute."""

import math
import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

# A smaller group is listed, but is omitted from tests, figures, item-level results and experiments.
MIN_GROUP_SIZE = 3
MAX_GROUP_COUNT = 20
# A numeric attribute with more distinct values than this is a measurement, and is binned.
MAX_NUMERIC_VALUE_COUNT = 7
MAX_BIN_COUNT = 4
MIN_MEAN_BIN_SIZE = 5
# "NA" and "None" are absent, because they can be answers. The last two are Prolific's placeholders.
MISSING_VALUES = frozenset({"", "nan", "n/a", "null", "data_expired", "consent_revoked"})
_NUMBER_PATTERN = re.compile(r"-?\d{1,15}(\.\d+)?")


def assign_groups(value_by_annotator: Mapping[int, Any], *, bins_numbers: bool = True) -> dict[int, str]:
    """Return each annotator's group name. Annotators with a missing value are omitted."""
    texts = {annotator: _format_value(value) for annotator, value in value_by_annotator.items()}
    names = _merge_spellings({key: text for key, text in texts.items() if text.casefold() not in MISSING_VALUES})
    if bins_numbers:
        numbers = {annotator: float(name) for annotator, name in names.items() if _NUMBER_PATTERN.fullmatch(name)}
        if _needs_bins(list(numbers.values())):
            names |= _assign_bins(numbers)
    return _pool_rare_groups(names)


def sort_group_names(sizes: Mapping[str, int]) -> list[str]:
    """Names with a number, such as "18-24" and ">65", come first and ascend. The others descend by size."""

    def get_sort_key(name: str) -> tuple[float, bool, int, str]:
        match = _NUMBER_PATTERN.search(name)
        if match and match.start() <= 2:
            return float(match[0]), not name.startswith("<"), 0, name
        return math.inf, True, -sizes[name], name

    return sorted(sizes, key=get_sort_key)


def _format_value(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, list):
        return ", ".join(sorted(map(_format_value, value)))
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return " ".join(str(value).split())


def _merge_spellings(names: dict[int, str]) -> dict[int, str]:
    """Replace names that differ only in case with their most frequent spelling."""
    spellings: dict[str, str] = {}
    for name, _ in Counter(sorted(names.values())).most_common():
        spellings.setdefault(name.casefold(), name)
    return {annotator: spellings[name.casefold()] for annotator, name in names.items()}


def _needs_bins(numbers: list[float]) -> bool:
    value_count = len(set(numbers))
    if len(numbers) < 2 * MIN_GROUP_SIZE or value_count <= 2:
        return False
    return value_count > MAX_NUMERIC_VALUE_COUNT or len(numbers) < MIN_GROUP_SIZE * value_count


def _assign_bins(numbers: dict[int, float]) -> dict[int, str]:
    """Split at quantiles. Equal numbers share a bin, which is named after its minimum and maximum."""
    ordered = sorted(numbers.values())
    bin_count = min(max(len(ordered) // MIN_MEAN_BIN_SIZE, 2), MAX_BIN_COUNT)
    values_by_bin: dict[int, list[float]] = {}
    rank = 0
    for value, count in Counter(ordered).items():
        values_by_bin.setdefault(int((rank + count / 2) * bin_count / len(ordered)), []).append(value)
        rank += count
    name_by_value: dict[float, str] = {}
    for values in values_by_bin.values():
        name = " to ".join(dict.fromkeys([_format_value(values[0]), _format_value(values[-1])]))
        name_by_value |= dict.fromkeys(values, name)
    return {annotator: name_by_value[number] for annotator, number in numbers.items()}


def _pool_rare_groups(names: dict[int, str]) -> dict[int, str]:
    """Above `MAX_GROUP_COUNT` groups, keep the largest that reach `MIN_GROUP_SIZE` and pool the others."""
    sizes = Counter(sorted(names.values()))
    if len(sizes) <= MAX_GROUP_COUNT:
        return names
    kept_names = {name for name, size in sizes.most_common(MAX_GROUP_COUNT - 1) if size >= MIN_GROUP_SIZE}
    pooled_name = f"Other ({len(sizes) - len(kept_names):,} values)"
    return {annotator: name if name in kept_names else pooled_name for annotator, name in names.items()}
