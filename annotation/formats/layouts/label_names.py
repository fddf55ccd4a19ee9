"""Columns whose names are labels, as in the count and one-hot layouts."""

import re
from collections.abc import Iterator, Sequence
from os.path import commonprefix
from typing import Any

from annotation.formats.literals import parse_literal
from annotation.formats.rows import RowDict

# A hyphen directly after a letter or a digit is a separator, not a minus sign.
NUMBERED_NAME_PATTERN = re.compile(r"(.*?)((?:(?<![^\W_])-)?[0-9]+(?:\.[0-9]+)?)")
PREFIX_PATTERN = re.compile(r".*[\s_.:=/-]", re.DOTALL)
SUFFIX_PATTERN = re.compile(r"[\s_.](counts?|votes|n|on)$", re.IGNORECASE)


def map_columns_to_labels(columns: Sequence[str]) -> dict[str, str]:
    """Return each column's label: its name, less the leading words and any count suffix that all `columns` share."""
    labels = list(columns)
    if len(labels) > 1:
        if all(map(SUFFIX_PATTERN.search, labels)):
            labels = [SUFFIX_PATTERN.sub("", label) for label in labels]
        labels = _remove_shared_prefix(labels)
    if not all(map(str.strip, labels)) or len(set(labels)) < len(labels):
        labels = list(columns)
    return {column: label.strip() for column, label in zip(columns, labels, strict=True)}


def _remove_shared_prefix(names: list[str]) -> list[str]:
    matches = [match for name in names if (match := NUMBERED_NAME_PATTERN.fullmatch(name))]
    if len(matches) == len(names) and len({match[1] for match in matches}) == 1:
        return [match[2] for match in matches]
    # The prefix ends with a separator, so “neg” and “neu” stay whole.
    prefix = PREFIX_PATTERN.match(commonprefix(names))  # noqa: RUF071
    labels = [name[prefix.end() :] for name in names] if prefix else names
    # Survey tools write “Question [label]”.
    return [label[1:-1] for label in labels] if all(re.fullmatch(r"\[.+\]", label) for label in labels) else labels


def iterate_label_values(row: RowDict, label_by_column: dict[str, str]) -> Iterator[tuple[str, str, Any]]:
    """Yield (column, label, value). A single column may hold an object keyed by label, or a list indexed by label."""
    for column, label in label_by_column.items():
        cell = parse_literal(row.get(column)) if len(label_by_column) == 1 else row.get(column)
        if isinstance(cell, list) and len(label_by_column) == 1:
            yield from ((column, str(index), value) for index, value in enumerate(cell))
        elif isinstance(cell, dict) and len(label_by_column) == 1:
            yield from ((column, key.strip(), value) for key, value in cell.items() if key.strip())
        else:
            yield column, label, cell
