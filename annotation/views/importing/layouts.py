"""The preview's layout picker: a picture of each layout, and the column meanings that picking one sets."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from django.http import QueryDict

from annotation.formats.corpus import Corpus
from annotation.formats.options import ColumnRole
from annotation.views.importing.choices import decode_choice, encode_choice
from annotation.views.importing.suggestions import ROLE_BY_PATTERN_OPTION, FieldChange, list_suggestions

TRANSPOSED = "transposed"
MAX_GUESSED_COLUMNS = 250
MAX_LABEL_LENGTH = 40
ONE_HOT_VALUE_PATTERN = re.compile(r"[01](\.0)?|true|false|yes|no|x", re.IGNORECASE)
COUNT_PATTERN = re.compile(r"[0-9]{1,4}(\.0)?|\{.*")
NOT_A_LABEL_PATTERN = re.compile(r"column 1|.*(\bid|_id|index|total|sum|count)|n", re.IGNORECASE)


class Layout(NamedTuple):
    # `TRANSPOSED`, or the role of the columns that hold the answers.
    key: str
    title: str
    hint: str
    # The rows of its picture, header first. A cell that starts with "*" is an answer.
    cells: tuple[str, str, str]
    # The form field that takes a glob pattern for its columns, if any.
    pattern_field: str = ""

    @property
    def rows(self) -> list[list[tuple[str, bool]]]:
        return [[(cell.lstrip("*").replace("_", " "), cell[0] == "*") for cell in row.split()] for row in self.cells]


LAYOUTS = (
    Layout(
        ColumnRole.LABEL,
        "A row for each judgment",
        "Under Columns, mark one column as “Label” and one as “Annotator”.",
        ("id who label", "1 ana *yes", "1 raj *no"),
    ),
    Layout(
        ColumnRole.WIDE,
        "A column for each annotator",
        "Under Columns, mark each annotator’s column as “One annotator’s labels”.",
        ("id ana raj", "1 *yes *no", "2 *no *no"),
        "wide",
    ),
    Layout(
        TRANSPOSED,
        "A row for each annotator",
        "Each column that is marked as “Label” is an item.",
        ("who q1 q2", "ana *yes *no", "raj *no *no"),
        "wide",
    ),
    Layout(
        ColumnRole.VOTES,
        "A list of votes",
        "Under Columns, mark one column as “List of votes”. Votes that name no annotator are anonymous.",
        ("id votes", "1 *[yes,_no]", "2 *[no,_no]"),
    ),
    Layout(
        ColumnRole.COUNTS,
        "A count for each label",
        "Under Columns, mark each label’s column as “Vote counts”. These votes are anonymous.",
        ("id yes no", "1 *3 *2", "2 *0 *5"),
        "counts",
    ),
    Layout(
        ColumnRole.ONE_HOT,
        "A tick for each label",
        "Under Columns, mark each label’s column as “One label, as 0 or 1”.",
        ("who yes no", "ana *1 *0", "raj *0 *1"),
        "one_hot",
    ),
)
LAYOUTS_BY_KEY = {layout.key: layout for layout in LAYOUTS}
ANSWER_ROLES = {ColumnRole.SECONDARY, *LAYOUTS_BY_KEY} - {TRANSPOSED}


def find_layout(corpora: Sequence[Corpus], *, is_transposed: bool) -> Layout | None:
    """Return the layout in which `corpora` were read."""
    if is_transposed:
        return LAYOUTS_BY_KEY[TRANSPOSED]
    roles = {role for corpus in corpora for role in corpus.column_roles.values()}
    # A list of votes may have a label field, so the first layout has the lowest precedence.
    return next((layout for layout in reversed(LAYOUTS) if layout.key in roles), None)


def clear_layout(data: QueryDict, key: str) -> None:
    """Remove the choices in `data` that define its current layout, before the layout `key` is applied."""
    kept_values = []
    if key != TRANSPOSED and not data.get("transpose"):
        for value in data.getlist("column"):
            choice = decode_choice(value)
            if choice and choice[1] not in {*ANSWER_ROLES, ColumnRole.ANNOTATOR}:
                kept_values.append(value)
    data.setlist("column", kept_values)
    for field_name in ("transpose", *ROLE_BY_PATTERN_OPTION):
        data.pop(field_name, None)


def propose_changes(corpora: Sequence[Corpus], key: str) -> list[FieldChange]:
    """Return the changes that read `corpora` in the layout `key`. They were read after `clear_layout`."""
    for corpus in corpora:
        for problem in corpus.problems:
            for suggestion in list_suggestions(problem.message, list(corpus.column_roles)):
                names = {
                    option.name.replace("_", "-").replace("transpose", TRANSPOSED) for option in suggestion.options
                }
                # Another layout's options may include a label.
                if key in names and (key != ColumnRole.LABEL or len(names & LAYOUTS_BY_KEY.keys()) == 1):
                    return suggestion.changes
    if key == TRANSPOSED:
        return [("transpose", "on")]
    columns = dict.fromkeys(column for corpus in corpora for column in _guess_columns(corpus, key))
    return [("column", encode_choice(column, key)) for column in list(columns)[:MAX_GUESSED_COLUMNS]]


def _guess_columns(corpus: Corpus, role: str) -> list[str]:
    """Return the columns whose first values fit `role`."""
    samples = {
        column: corpus.sample_values[column]
        for column, current_role in corpus.column_roles.items()
        if current_role in (ColumnRole.OTHER, *ANSWER_ROLES) and corpus.sample_values.get(column)
    }
    if role == ColumnRole.VOTES:
        lists = [column for column, values in samples.items() if all(map(_is_list, values))]
        return lists[:1]
    samples = {column: values for column, values in samples.items() if not NOT_A_LABEL_PATTERN.fullmatch(column)}
    if role in (ColumnRole.COUNTS, ColumnRole.ONE_HOT):
        pattern = COUNT_PATTERN if role == ColumnRole.COUNTS else ONE_HOT_VALUE_PATTERN
        return [column for column, values in samples.items() if all(map(pattern.fullmatch, values))]
    samples = {column: values for column, values in samples.items() if max(map(len, values)) <= MAX_LABEL_LENGTH}
    if role == ColumnRole.LABEL:
        return [] if ColumnRole.LABEL in corpus.column_roles.values() else list(samples)[-1:]
    column_counts = Counter(value for values in samples.values() for value in values)
    return [column for column, values in samples.items() if any(column_counts[value] > 1 for value in values)]


def _is_list(sample_value: str) -> bool:
    parts = re.split("[,;|]", sample_value)
    return sample_value.startswith(("[", "{")) or (len(parts) > 1 and all(len(part.split()) < 4 for part in parts))
