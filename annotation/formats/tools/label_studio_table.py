"""Read Label Studio's flat exports, JSON-MIN and CSV. They have a row per annotation, with inputs and answers mixed."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from annotation.formats import json_values, row_reader
from annotation.formats.columns import ColumnAssignment
from annotation.formats.corpus import ANONYMOUS_ANNOTATOR, Corpus
from annotation.formats.options import ColumnRole, ReadOptions
from annotation.formats.rows import RowDict
from annotation.formats.spool import Spool
from annotation.formats.tools import label_studio
from annotation.formats.tools.installations import SoleUserTracker
from annotation.formats.values import OBJECT_PATTERN
from taxonomy.errors import Message, OptionName, UserError
from taxonomy.guideline import Shape

REQUIRED_COLUMNS = {"id", "annotator", "annotation_id", "lead_time"}
# The columns that Label Studio adds to a project's own.
TOOL_COLUMNS = {*REQUIRED_COLUMNS, "created_at", "updated_at", "agreement", "was_cancelled", "history"}
ANSWER_ROLES = (ColumnRole.LABEL, ColumnRole.WIDE, ColumnRole.VOTES, ColumnRole.COUNTS, ColumnRole.ONE_HOT)


def is_flat_export(header: Sequence[str]) -> bool:
    return REQUIRED_COLUMNS.issubset(header)


def read_flat_export(
    corpus: Corpus, header: Sequence[str], records: Iterable[tuple[str, RowDict]], options: ReadOptions
) -> None:
    corpus.layout = "Label Studio export, flat"
    corpus.has_fixed_layout = True
    scanner = _RowScanner([column for column in header if column not in TOOL_COLUMNS])
    corpus.add_rows(records, scanner.add_row)
    file_annotator = scanner.user_tracker.resolve_file_annotator(corpus, options)

    def iterate_rows() -> Iterator[tuple[str, RowDict]]:
        for location, row in scanner.rows:
            row["annotator"] = file_annotator or row["annotator"]
            yield location, row

    assignment = ColumnAssignment(header, options)
    names_labels = any(role in ANSWER_ROLES for _, role in options.named_columns + options.column_patterns)
    answer_columns = [] if names_labels else scanner.list_answer_columns(assignment)
    if len(answer_columns) == 1:
        options = replace(options, label=tuple(answer_columns))
    row_reader.read_rows(corpus, header, iterate_rows(), options)
    corpus.file_annotator = file_annotator

    label_columns = {column for column, role in corpus.column_roles.items() if role == ColumnRole.LABEL}
    if len(answer_columns) > 1 and label_columns.isdisjoint(answer_columns):
        raise UserError(
            Message(
                "several_questions",
                "The annotators answered several questions: $names. Name one with $label.",
                names=", ".join(answer_columns[:10]),
                label=OptionName("label"),
            )
        )
    if label_columns & scanner.multiple_choice_columns:
        corpus.shape = Shape.SET
        corpus.is_unordered = True


class _RowScanner:
    """Converts structured answers to plain values, and collects the evidence that a column is an answer."""

    def __init__(self, columns: list[str]) -> None:
        self.columns = columns
        self.rows: Spool[tuple[str, RowDict]] = Spool(batch_size=100)
        self.user_tracker = SoleUserTracker()
        # The columns that have a structured answer, or that differ between two annotations of one task.
        self.answer_columns: set[str] = set()
        self.multiple_choice_columns: set[str] = set()
        self.previous_row: RowDict = {}

    def add_row(self, location: str, row: RowDict) -> None:
        is_same_task = row.get("id") == self.previous_row.get("id")
        for column in self.columns:
            answer = _parse_structured_answer(row.get(column))
            if answer is not None:
                row[column] = answer
                if isinstance(answer, list) and len(answer) > 1:
                    self.multiple_choice_columns.add(column)
            if answer is not None or (is_same_task and row.get(column) != self.previous_row.get(column)):
                self.answer_columns.add(column)
        if row.get("annotator") in (None, "", "None"):
            row["annotator"] = ANONYMOUS_ANNOTATOR
        # A task without annotations has a row too.
        if row.get("annotation_id") not in (None, ""):
            self.user_tracker.add_user(row["annotator"])
        self.previous_row = row
        self.rows.append((location, row))

    def list_answer_columns(self, assignment: ColumnAssignment) -> list[str]:
        roles = assignment.role_by_column
        candidates = [column for column in self.columns if roles[column] in (ColumnRole.OTHER, ColumnRole.LABEL)]
        if len(candidates) == 1 and assignment.by_role[ColumnRole.TEXT]:
            return candidates
        return [column for column in candidates if column in self.answer_columns]


def _parse_structured_answer(cell: Any) -> Any:
    """Return the plain value of an answer such as `{"choices": […]}` or `[{"rating": 4}]`, or None for other cells."""
    if isinstance(cell, str) and OBJECT_PATTERN.match(cell):
        with suppress(UserError):
            cell = json_values.parse_json(cell)
    match cell:
        case dict(value) | [dict(value)]:
            return label_studio.parse_closed_answer(value)
    return None
