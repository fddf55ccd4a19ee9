"""Find a column in which each cell holds all of an item's votes."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from annotation.formats import json_values
from annotation.formats.columns import LABEL_COLUMN_NAMES
from annotation.formats.detection.sample import MAX_CATEGORY_COUNT, ColumnProfile
from annotation.formats.detection.sibling_columns import METADATA_NAME_WORDS
from annotation.formats.values import OBJECT_PATTERN, parse_table_labels
from taxonomy.errors import UserError
from taxonomy.normalization import normalize_name

MAX_INSPECTED_CELLS = 200
MAX_INSPECTED_FIELDS = 20
VOTE_NAME_WORDS = {"votes", "labels", "annotations", "ratings", "judgments", "judgements", "answers", "scores"}
SEQUENCE_NAME_WORDS = {"tags", "tokens", "mask", "ids", "rationale", "rationales", "spans", "offsets", "ner", "pos"}
MIN_TOKEN_COUNT = 5


def has_vote_objects(profile: ColumnProfile) -> bool:
    """Return whether the cells are lists of objects that look like votes, and not like spans."""
    # An object from annotator to entry is equivalent to a list.
    cells = (list(cell.values()) if isinstance(cell, dict) else cell for cell in _parse_cells(profile))
    lists = [cell for cell in cells if isinstance(cell, list)]
    entries = [entry for cell in lists for entry in cell]
    if max(map(len, lists), default=0) < 2 or not all(isinstance(entry, dict) for entry in entries):
        return False
    names = {normalize_name(key) for entry in entries for key in entry}
    has_label = not names.isdisjoint(LABEL_COLUMN_NAMES)
    is_span = any("start" in name or "offset" in name for name in names)
    return (has_label or bool(profile.name_words & VOTE_NAME_WORDS) or _have_vote_fields(lists)) and not is_span


def _have_vote_fields(lists: Sequence[list[dict[str, Any]]]) -> bool:
    """Return whether, of the fields with recurring values, one never repeats within a list and another often does."""
    # A list of the votes for one label has a single entry more often than a list of all votes does.
    if len(lists) < 4 or sum(len(cell) > 1 for cell in lists) < 0.9 * len(lists):
        return False
    lists = [cell for cell in lists if len(cell) > 1]
    repeat_shares = []
    for field in list(lists[0][0])[:MAX_INSPECTED_FIELDS]:
        value_sets = [{str(entry.get(field)) for entry in cell} for cell in lists]
        # A position or a turn number starts again in each list.
        is_position = all([entry.get(field) for entry in cell[:2]] in ([0, 1], [1, 2]) for cell in lists)
        if 1 < len(set().union(*value_sets)) <= sum(map(len, lists)) / 3 and not is_position:
            repeat_count = sum(len(values) < len(cell) for values, cell in zip(value_sets, lists, strict=True))
            repeat_shares.append(repeat_count / len(lists))
    return 0 in repeat_shares and max(repeat_shares) >= 0.3


def has_continuous_ratings(profile: ColumnProfile) -> bool:
    """Return whether the cells are lists of fractional numbers, with too many distinct values to be labels."""
    numbers = [entry for cell in _parse_cells(profile) if isinstance(cell, list) for entry in cell]
    if not all(isinstance(number, int | float) for number in numbers):
        return False
    return len({number for number in numbers if number % 1}) > MAX_CATEGORY_COUNT


def has_vote_lists(profile: ColumnProfile) -> bool:
    """Return whether the cells list a few labels with repetitions, which a set of labels never has."""
    lists = [cell for cell in _parse_cells(profile) if isinstance(cell, list) and cell]
    if not lists or any(isinstance(entry, dict | list) for cell in lists for entry in cell):
        return False
    label_count = len({entry for cell in lists for entry in cell})
    if label_count > min(MAX_CATEGORY_COUNT, sum(map(len, lists)) / 2) or _has_constant_sum(lists):
        return False
    if sum(len(set(cell)) < len(cell) for cell in lists) < 0.2 * len(_list_filled_cells(profile)):
        return False
    # Most words of a sentence are distinct.
    if all(len(set(cell)) >= max(MIN_TOKEN_COUNT, 0.7 * len(cell)) for cell in lists):
        return False
    # A list with a tag for each token also has repetitions, but its length varies.
    [(_, modal_length_count)] = Counter(map(len, lists)).most_common(1)
    has_vote_name = bool(profile.name_words & VOTE_NAME_WORDS)
    return not profile.name_words & SEQUENCE_NAME_WORDS and (has_vote_name or modal_length_count > len(lists) / 3)


def has_votes_by_annotator(profile: ColumnProfile) -> bool:
    """Return whether the cells are objects whose fields take the same few labels, and often the same one."""
    objects = [cell for cell in _parse_cells(profile) if isinstance(cell, dict)]
    answer_lists = [list(cell.values()) for cell in objects if len(cell) > 1]
    if len(answer_lists) < 4 or any(isinstance(answer, dict | list) for cell in answer_lists for answer in cell):
        return False
    if profile.name_words & (METADATA_NAME_WORDS | {"meta", "metadata", "metrics", "entities"}):
        return False
    label_count = len({answer for cell in answer_lists for answer in cell})
    repeating_count = sum(len(set(cell)) < len(cell) for cell in answer_lists)
    has_few_labels = 1 < label_count <= min(MAX_CATEGORY_COUNT, sum(map(len, answer_lists)) / 2)
    return has_few_labels and repeating_count >= 0.3 * len(answer_lists) and not _has_constant_sum(answer_lists)


def has_count_objects(profile: ColumnProfile) -> bool:
    """Return whether the cells are objects from label to vote count."""
    objects = [cell for cell in _parse_cells(profile) if isinstance(cell, dict) and cell]
    counts = [list(cell.values()) for cell in objects]
    if len(objects) < 2 or not all(type(count) is int and count >= 0 for cell in counts for count in cell):
        return False
    has_count_name = bool(profile.name_words & {"count", "counts", "counter", "votes", "distribution"})
    return has_count_name or _has_constant_sum(counts)


def has_count_lists(profile: ColumnProfile) -> bool:
    """Return whether the cells are lists with one vote count for each label, in a fixed order."""
    lists = [cell for cell in _parse_cells(profile) if isinstance(cell, list)]
    if len(lists) < 2 or len(set(map(len, lists))) > 1 or len(lists[0]) < 2:
        return False
    if not all(type(count) is int and count >= 0 for cell in lists for count in cell):
        return False
    # A sum of 1 is a one-hot vector, and identical lists tell nothing.
    is_distribution = _has_constant_sum(lists) and sum(lists[0]) > 1 and len(set(map(tuple, lists))) > 2
    return is_distribution or bool(profile.name_words & {"count", "counts", "counter"})


def _has_constant_sum(lists: Sequence[list[Any]]) -> bool:
    """Lists with one sum are counts, shares or one-hot vectors."""
    if len(lists) < 4 or not all(isinstance(entry, int | float) for cell in lists for entry in cell):
        return False
    return len({round(sum(cell), 1) for cell in lists}) == 1


def _list_filled_cells(profile: ColumnProfile) -> list[Any]:
    return [cell for cell in profile.raw_values[:MAX_INSPECTED_CELLS] if cell not in (None, "", [])]


def _parse_cells(profile: ColumnProfile) -> list[Any]:
    return [_parse_cell(cell) if isinstance(cell, str) else cell for cell in _list_filled_cells(profile)]


def _parse_cell(cell: str) -> Any:
    """Return the list or object that `cell` spells, or else `cell`."""
    with suppress(UserError):
        if OBJECT_PATTERN.match(cell):
            return json_values.parse_json(cell if '"' in cell else cell.replace("'", '"'))
        if re.search(r"^\s*\[|[|,;]|^[0-9]+( [0-9]+)+$", cell) and len(cell) < 1000:
            labels = parse_table_labels(cell)
            parts = labels if len(labels) > 1 else re.split("[,;]|(?<=[0-9]) (?=[0-9])", cell.strip("[] "))
            return [int(part) if re.fullmatch(r"\s*[0-9]{1,9}\s*", part) else part.strip() for part in parts]
    return cell
