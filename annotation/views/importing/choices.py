"""The values that the preview's menus and checkboxes submit. Each is a JSON array: [subject, meaning]."""

import json
from typing import NamedTuple

from django.http import QueryDict

from annotation.formats.options import ColumnRole

CHOICE_FIELD_NAMES = ("column", "match", "model")
# The fields of the layout panel, each with the title of a submitted value.
LAYOUT_FIELD_TITLES = {
    "transpose": "A row for each annotator",
    "header_row": "Header row: {}",
    "wide": "Annotators’ columns: {}",
    "counts": "Columns of counts: {}",
    "one_hot": "Columns of ticks: {}",
}
COLUMN_ROLE_TITLES: dict[str, str] = {
    ColumnRole.ID: "Item id",
    ColumnRole.TEXT: "Text",
    ColumnRole.ANNOTATOR: "Annotator",
    ColumnRole.LABEL: "Label",
    ColumnRole.SECONDARY: "Secondary label",
    ColumnRole.WIDE: "One annotator’s labels",
    ColumnRole.VOTES: "List of votes",
    ColumnRole.COUNTS: "Vote counts",
    ColumnRole.ONE_HOT: "One label, as 0 or 1",
    ColumnRole.FINAL: "Final label, as decided",
    ColumnRole.SPLIT: "Split",
    ColumnRole.CONTEXT: "Context",
    ColumnRole.DOCUMENT: "Document",
    ColumnRole.POSITION: "Position in document",
    ColumnRole.GROUP: "Annotator’s group",
    ColumnRole.ATTRIBUTE: "Annotator’s attribute",
    ColumnRole.HIGHLIGHTS: "Highlights",
    ColumnRole.OTHER: "Keep as it is",
    ColumnRole.IGNORE: "Leave out",
}


class MenuOption(NamedTuple):
    value: str
    title: str
    is_selected: bool


class SubmittedChoice(NamedTuple):
    field_name: str
    value: str
    title: str


def encode_choice(subject: str, meaning: str) -> str:
    """Encode as JSON rather than with a separator, because both strings may contain any character."""
    return json.dumps([subject, meaning])


def decode_choice(value: str) -> tuple[str, str] | None:
    """Return the subject and the meaning, or None if `value` is malformed."""
    try:
        parsed_value = json.loads(value)
    except (ValueError, RecursionError):
        return None
    match parsed_value:
        case [str(subject), str(meaning)]:
            return subject, meaning
    return None


def list_choices(data: QueryDict) -> list[SubmittedChoice]:
    """Return the well-formed choices in `data`.

    If an error prevents a plan, the menus cannot be rendered. The page then lists these instead, so none is lost.
    """
    choices = []
    for field_name in CHOICE_FIELD_NAMES:
        for value in data.getlist(field_name):
            if choice := decode_choice(value):
                choices.append(build_submitted_choice(field_name, *choice))
    for field_name, title in LAYOUT_FIELD_TITLES.items():
        choices += [SubmittedChoice(field_name, text, title.format(text)) for text in data.getlist(field_name) if text]
    return choices


def build_submitted_choice(field_name: str, subject: str, meaning: str) -> SubmittedChoice:
    return SubmittedChoice(field_name, encode_choice(subject, meaning), _format_title(field_name, subject, meaning))


def _format_title(field_name: str, subject: str, meaning: str) -> str:
    if field_name == "column":
        return f"Column “{subject}”: {COLUMN_ROLE_TITLES.get(meaning, meaning)}"
    if field_name == "match":
        return f"Label “{subject}”: {meaning or 'No answer'}"
    return f"“{subject}” is a model"
