"""The types in which readers pass a table's rows to each other."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from annotation.formats.limits import MAX_COLUMNS, MAX_NAME_LENGTH
from annotation.formats.options import ReadOptions
from taxonomy.errors import UserError

RowDict = dict[str, Any]
# A non-blank row's location in the file, such as “line 7”, and its cells.
LocatedRow = tuple[str, list[str]]
# Row keys for a judgment's `JudgmentDetails`, and for a skip. No column name can contain NUL, so they cannot collide.
DETAILS_KEY = "\0details"
SKIPPED_KEY = "\0skipped"
# The number of leading rows from which `Corpus.sample_values` is taken.
SAMPLE_ROW_COUNT = 20


class Table(NamedTuple):
    header: Sequence[str]
    # Each row with its location in the file, such as “line 7”.
    records: Iterable[tuple[str, RowDict]]
    options: ReadOptions


def check_header(header: Sequence[str]) -> None:
    if len(header) > MAX_COLUMNS:
        raise UserError(f"There are {len(header):,} columns, and the limit is {MAX_COLUMNS:,}.")
    max_length = max(map(len, header), default=0)
    if max_length > 10 * MAX_NAME_LENGTH:
        raise UserError(f"A column's name has {max_length:,} characters. Is the header missing?")


def collect_sample_values(values: Iterable[Any]) -> list[str]:
    """Return the first three distinct non-blank `values` as text."""
    texts = []
    for value in values:
        text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
        if value is not None and text.strip():
            texts.append(text[:100])
    return list(dict.fromkeys(texts))[:3]
