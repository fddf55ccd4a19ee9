"""The schema of an import's `Transfer.result`. It is stored, archived and returned by the API: never rename a key."""

from string import Template
from typing import Any, NotRequired, TypedDict

from taxonomy.errors import Message, OptionName, deserialize_message, join_messages

# Version 0.1.0 stored notes as plain text. These are the phrases in them that name an option, as a placeholder.
_PLAIN_NOTE_TEMPLATES = (
    "are kept (replace them with $update): ",
    "is kept (replace it with $update): ",
    ". Choose one with $sheet.",
    ". If its letters look wrong, name another with $encoding.",
    "name their columns with $label or $wide.",
)


class FileReport(TypedDict):
    name: str
    layout: str
    # Column name -> `ColumnRole` value.
    columns: dict[str, str]


class ImportCounts(TypedDict):
    changed_finals: int
    contradicted_finals: int
    reopened_decisions: int
    new_items: int
    known_items: int
    completed_items: int
    replaced_items: int
    erased_items: int
    duplicate_texts: int
    textless_items: int
    kept_metadata: int
    new_judgments: int
    # Absent from the results that version 0.1.0 stored.
    anonymous_judgments: NotRequired[int]
    known_judgments: int
    revised_judgments: int
    repeated_judgments: int
    blank_answers: int
    new_decisions: int
    known_decisions: int
    revised_decisions: int
    overruled_decisions: int
    unanswered_decisions: int
    annotators: int
    renamed_annotators: int
    described_annotators: int
    unknown_annotators: int
    kept_attributes: int


class ImportResult(TypedDict):
    layer: str
    summary: str
    # Each note is plain text or a serialized `Message`. Read it with `load_notes`.
    notes: list[str | dict[str, Any]]
    counts: ImportCounts
    files: list[FileReport]
    dry_run: bool


def load_notes(stored_notes: list[str | dict[str, Any]]) -> list[str]:
    """Return the stored notes as messages, which each interface can render."""
    return [_parse_plain_note(note) if isinstance(note, str) else deserialize_message(note) for note in stored_notes]


def _parse_plain_note(note: str) -> str:
    for template in _PLAIN_NOTE_TEMPLATES:
        options = {name: OptionName(name) for name in Template(template).get_identifiers()}
        phrase = Message("import_note", template, **options)
        prefix, match, suffix = note.rpartition(phrase)
        if match:
            return join_messages("", prefix, phrase, suffix)
    return note
