"""The options that an error recommends, as changes to the preview form that one button applies."""

import json
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from django.http import QueryDict

from annotation.formats.columns import match_columns
from annotation.formats.options import ColumnRole
from annotation.views.importing.choices import decode_choice, encode_choice
from taxonomy.errors import Message, OptionName

FLAG_OPTIONS = ("transpose", "annotator_per_file")
VALUE_OPTIONS = ("header_row", "label_separator", "shape")
ROLE_BY_OPTION = {
    "id": ColumnRole.ID,
    "text": ColumnRole.TEXT,
    "annotator": ColumnRole.ANNOTATOR,
    "label": ColumnRole.LABEL,
    "votes": ColumnRole.VOTES,
}
ROLE_BY_PATTERN_OPTION = {"wide": ColumnRole.WIDE, "counts": ColumnRole.COUNTS, "one_hot": ColumnRole.ONE_HOT}
FIELD_NAMES = (*FLAG_OPTIONS, *VALUE_OPTIONS, *ROLE_BY_PATTERN_OPTION, "column")

# A form field's name and its new value.
FieldChange = tuple[str, str]


class Suggestion(NamedTuple):
    options: list[OptionName]
    changes: list[FieldChange]

    @property
    def value(self) -> str:
        return json.dumps(self.changes)


def list_suggestions(message: str, header: Sequence[str]) -> list[Suggestion]:
    """Return the complete sets of options in `message`. `header` has the columns that their patterns may match."""
    suggestions = []
    for options in _iterate_option_sets(message):
        changes_by_option = [_convert_option(option, options, header) for option in options]
        if all(changes_by_option):
            suggestions.append(Suggestion(options, [change for changes in changes_by_option for change in changes]))
    return suggestions


def parse_changes(value: str) -> list[FieldChange]:
    """Decode `Suggestion.value`, omitting anything malformed."""
    try:
        changes = json.loads(value)
        return [(name, text) for name, text in changes if name in FIELD_NAMES and isinstance(text, str)]
    except (ValueError, TypeError, RecursionError):
        return []


def apply_changes(data: QueryDict, changes: Sequence[FieldChange]) -> None:
    for name, value in changes:
        if name != "column":
            data[name] = value
        elif choice := decode_choice(value):
            other_values = [other for other in data.getlist(name) if (decode_choice(other) or ("",))[0] != choice[0]]
            data.setlist(name, [*other_values, value])


def _iterate_option_sets(message: str) -> Iterator[list[OptionName]]:
    if not isinstance(message, Message):
        return
    options = [value for value in message.parameters.values() if isinstance(value, OptionName)]
    # In other messages, several options are alternatives.
    if message.code == "option_list" or len(options) == 1:
        yield options
    for value in message.parameters.values():
        if isinstance(value, Message):
            yield from _iterate_option_sets(value)


def _convert_option(option: OptionName, options: Sequence[OptionName], header: Sequence[str]) -> list[FieldChange]:
    """Return [] if the form has no control for `option`, or if it lacks a value. `options` is its whole set."""
    if option.name in FLAG_OPTIONS:
        return [(option.name, "on")]
    if option.value is None:
        return []
    if option.name in VALUE_OPTIONS:
        return [(option.name, option.value.replace("\n", "\\n").replace("\t", "\\t"))]
    if option.name in ROLE_BY_OPTION:
        return [("column", encode_choice(option.value, ROLE_BY_OPTION[option.name]))]
    if option.name == "column":
        column, _, role = option.value.rpartition("=")
        return [("column", encode_choice(column, role))]
    if option.name not in ROLE_BY_PATTERN_OPTION:
        return []
    is_only_pattern = sum(other.name == option.name for other in options) == 1
    if is_only_pattern and option.value not in header:
        return [(option.name, option.value)]
    role = ROLE_BY_PATTERN_OPTION[option.name]
    return [("column", encode_choice(column, role)) for column in match_columns(header, [option.value])]
