"""A bounded sample of a table's rows, and statistics of its columns."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

from taxonomy.normalization import clean_spelling, is_number

MAX_SAMPLE_ROWS = 1000
MAX_SAMPLE_CELLS = 30_000
MAX_SAMPLE_CHARACTERS = 2_000_000
# Exempt from the limits above.
MIN_SAMPLE_ROWS = 20
MAX_PROFILED_COLUMNS = 300
MAX_PATH_DEPTH = 3
MAX_CATEGORY_COUNT = 60
MAX_CATEGORY_LENGTH = 80
MISSING_VALUES = {"", "na", "nan", "<na>", "#n/a", "null"}
BINARY_VALUES = {"0", "1", "true", "false"}

SampleRecord = tuple[str, dict[str, Any]]


def take_sample_records(records: Iterator[SampleRecord], column_count: int) -> list[SampleRecord]:
    """Consume and return the leading `records`, up to the limits on rows, cells and characters."""
    max_row_count = min(MAX_SAMPLE_ROWS, MAX_SAMPLE_CELLS // max(column_count, 1))
    sample_records = []
    character_count = 0
    for record in records:
        sample_records.append(record)
        character_count += sum(map(len, map(str, record[1].values())))
        is_full = len(sample_records) >= max_row_count or character_count > MAX_SAMPLE_CHARACTERS
        if is_full and len(sample_records) >= MIN_SAMPLE_ROWS:
            break
    return sample_records


def split_name_words(name: str) -> list[str]:
    """Return the lowercase words of a column name in snake case, camel case or plain text."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


class ColumnProfile:
    def __init__(self, name: str, raw_values: list[Any]) -> None:
        self.name = name
        self.raw_values = raw_values

    @cached_property
    def values(self) -> list[str]:
        """Each row's value as comparable text, or "" if it is missing."""
        texts = ["" if value is None else str(value) for value in self.raw_values]
        comparable_texts = {text: _to_comparable_text(text) for text in set(texts)}
        return [comparable_texts[text] for text in texts]

    @cached_property
    def value_counts(self) -> Counter[str]:
        return Counter(filter(None, self.values))

    @cached_property
    def filled_count(self) -> int:
        return self.value_counts.total()

    @cached_property
    def name_words(self) -> set[str]:
        return set(split_name_words(self.name))

    @cached_property
    def is_categorical(self) -> bool:
        """Whether the values are few and short enough to be labels."""
        if not 0 < len(self.value_counts) <= MAX_CATEGORY_COUNT:
            return False
        is_short = all(len(value) <= MAX_CATEGORY_LENGTH for value in self.value_counts)
        return is_short and not any(isinstance(value, dict) for value in self.raw_values)

    @property
    def is_numeric(self) -> bool:
        return bool(self.value_counts) and all(map(is_number, self.value_counts))

    @property
    def is_binary(self) -> bool:
        return bool(self.value_counts) and self.value_counts.keys() <= BINARY_VALUES

    @property
    def is_mark(self) -> bool:
        """Whether each cell is either blank or one symbol, such as “x”."""
        return len(self.value_counts) == 1 and self.filled_count < len(self.values)

    @property
    def is_unique(self) -> bool:
        return len(self.value_counts) == len(self.values)

    @cached_property
    def mean_word_count(self) -> float:
        """Text in a script without spaces counts one word per two characters."""
        word_count = 0.0
        for value, count in self.value_counts.items():
            word_count += count * (len(value.split()) + len(re.findall(r"[\u0e00-\u0e7f\u3040-\u9fff]", value)) / 2)
        return word_count / max(self.filled_count, 1)

    @property
    def has_sentences(self) -> bool:
        is_nested = any(value.startswith(("{", "[{", "[[")) for value in self.value_counts)
        has_letters = any(re.search(r"[^\W\d_]{2}", value) for value in self.value_counts)
        return has_letters and not is_nested and self.mean_word_count >= 3

    def determines(self, other: "ColumnProfile") -> bool:
        """Return whether rows that are equal in this column are equal in `other`."""
        return len(set(zip(self.values, other.values, strict=True))) == len(set(self.values))


def _to_comparable_text(text: str) -> str:
    comparable_text = (clean_spelling(text) if len(text) <= MAX_CATEGORY_LENGTH else text.strip()).casefold()
    return "" if comparable_text in MISSING_VALUES else comparable_text


class TableSample:
    def __init__(self, header: Sequence[str], records: Sequence[SampleRecord]) -> None:
        self.header = header
        self.rows = [row for _, row in records]
        self._profiles: dict[str, ColumnProfile] = {}

    def get_profile(self, column: str) -> ColumnProfile:
        if column not in self._profiles:
            self._profiles[column] = ColumnProfile(column, [_get_field(row, column) for row in self.rows])
        return self._profiles[column]

    def get_profiles(self, columns: Sequence[str]) -> list[ColumnProfile]:
        return [self.get_profile(column) for column in columns[:MAX_PROFILED_COLUMNS]]

    def get_field_profiles(self, columns: Iterable[str]) -> list[ColumnProfile]:
        """Like `get_profiles`, but replace a column of objects by the dotted paths of its fields."""
        paths = (path for column in columns for path in _iterate_paths(column, self.rows[0].get(column)))
        return self.get_profiles(list(islice(paths, MAX_PROFILED_COLUMNS)))


def _iterate_paths(path: str, value: Any) -> Iterator[str]:
    if isinstance(value, dict) and path.count(".") < MAX_PATH_DEPTH:
        for key, child in value.items():
            yield from _iterate_paths(f"{path}.{key}", child)
    else:
        yield path


def _get_field(value: Any, path: str) -> Any:
    if not isinstance(value, dict):
        return None
    if path in value or "." not in path:
        return value.get(path)
    key, _, child_path = path.partition(".")
    return _get_field(value.get(key), child_path)
