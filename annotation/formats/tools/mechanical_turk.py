"""Read Mechanical Turk's batch results, which have a row per assignment.

Only the inputs, the answers and the work time are imported, because an assignment id identifies its worker.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from annotation.formats import json_values
from annotation.formats.corpus import Corpus
from annotation.formats.limits import check_nesting
from annotation.formats.rows import RowDict
from annotation.formats.tools.base import FieldName, ToolEntry, ToolFormat, is_checked, require_object

INPUT_PREFIX = "input."
ANSWER_PREFIX = "answer."
FREE_TEXT_FIELD_PATTERN = re.compile(r"comment|feedback|explanation|suggestion", re.IGNORECASE)


def is_mechanical_turk_export(header: Sequence[str], first_row: RowDict) -> bool:
    names = {column.lower() for column in header}
    return {"hitid", "workerid"} <= names and any(name.startswith(ANSWER_PREFIX) for name in names)


def parse_entries(row: RowDict, corpus: Corpus) -> Iterator[ToolEntry]:
    lowercase_row = {column.lower(): value for column, value in row.items()}
    is_rejected = str(lowercase_row.get("assignmentstatus")).strip().lower() == "rejected"
    # A requester fills the Reject column for assignments whose rejection is pending.
    if is_rejected or str(lowercase_row.get("reject") or "").strip():
        corpus.skipped_counts["Rejected assignments"] += 1
        return
    answers = _parse_answers(_iterate_form_fields(_select_prefixed_columns(ANSWER_PREFIX, row)))
    free_text = {name: answers.pop(name) for name in list(answers) if FREE_TEXT_FIELD_PATTERN.search(name)}
    yield ToolEntry(
        id=lowercase_row.get("hitid"),
        inputs=_select_prefixed_columns(INPUT_PREFIX, row),
        annotator=lowercase_row.get("workerid"),
        choices=answers,
        free_text=free_text,
        seconds=lowercase_row.get("worktimeinseconds"),
    )


def parse_column_name(column: str) -> FieldName:
    _, _, name = column.partition(".")
    if column.lower().startswith(INPUT_PREFIX):
        return FieldName(input=name)
    if column.lower().startswith(ANSWER_PREFIX):
        question, _, option = name.partition(".")
        return FieldName(answers=(name, "answer" if option == "on" else question))
    return FieldName()


def _select_prefixed_columns(prefix: str, row: RowDict) -> RowDict:
    return {column[len(prefix) :]: value for column, value in row.items() if column.lower().startswith(prefix)}


def _iterate_form_fields(columns: RowDict) -> Iterator[tuple[str, Any]]:
    """Yield (name, value) pairs. The JSON in `taskAnswers` is flattened to dotted names, like `sentiment.label`."""
    for name, value in columns.items():
        if name.lower() != "taskanswers":
            yield name, value
        elif value:
            forms = json_values.parse_json(value) if isinstance(value, str) else value
            check_nesting([forms])
            for form in forms if isinstance(forms, list) else [forms]:
                yield from _flatten_fields("", require_object(form, name))


def _flatten_fields(prefix: str, fields: RowDict) -> Iterator[tuple[str, Any]]:
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from _flatten_fields(f"{prefix}{name}.", value)
        else:
            yield prefix + name, value


def _parse_answers(fields: Iterator[tuple[str, Any]]) -> RowDict:
    answers: RowDict = {}
    checked_options: dict[str, list[str]] = {}
    for name, value in fields:
        question, _, option = name.partition(".")
        if option in ("label", "labels"):
            answers[question] = value
        elif option and str(value).strip().lower() in ("true", "false", ""):
            # A radio button or a checkbox is a boolean named `question.option`, or `option.on` if it has no value.
            if option == "on":
                option = question
                question = "answer"
            checked_options.setdefault(question, [])
            if is_checked(str(value).strip()):
                checked_options[question].append(option)
        else:
            answers[name] = value
    return checked_options | answers


TOOL_FORMAT = ToolFormat(
    title="Mechanical Turk",
    id_column="HITId",
    annotator_column="WorkerId",
    is_match=is_mechanical_turk_export,
    parse_entries=parse_entries,
    needs_pseudonyms=True,
    parse_column_name=parse_column_name,
)
