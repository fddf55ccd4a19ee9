"""Parse a cell or a JSON value as an id, a split, texts or labels."""

import re
from contextlib import suppress
from functools import lru_cache
from typing import Any

from annotation.formats import json_values
from annotation.formats.corpus import ItemContextFields
from annotation.formats.limits import MAX_NAME_LENGTH
from taxonomy.errors import UserError
from taxonomy.normalization import clean_spelling
from taxonomy.turns import format_turn_field

SPLIT_ALIASES = {
    "train": "train",
    "training": "train",
    "test": "test",
    "testing": "test",
    "dev": "dev",
    "development": "dev",
    "val": "dev",
    "valid": "dev",
    "validation": "dev",
}
# A number in scientific notation, such as 1.82303E+18.
ROUNDED_ID_PATTERN = re.compile(r"[0-9]([.,][0-9]+[eE]\+?|[eE]\+)[0-9]{2}")
TURN_TEXT_KEYS = ("text", "content", "utterance")
TURN_SPEAKER_KEYS = ("speaker", "role", "author")
# A JSON or Python list literal in a cell.
LIST_ELEMENT_PATTERN = r"""\s*(?:"([^"\\]*)"|'([^'\\]*)'|(-?[0-9.]+))\s*"""
LIST_PATTERN = re.compile(rf"\[(?:{LIST_ELEMENT_PATTERN}(?:,{LIST_ELEMENT_PATTERN})*)?\]")
# The start of an object literal, or of a list of them.
OBJECT_PATTERN = re.compile(r"""\s*\[?\s*\{\s*["']""")


def get_nonempty_values(row: dict[str, Any], field_by_column: dict[str, str]) -> dict[str, Any]:
    """Return the values of `row` in the given columns, keyed by field name, except None and ""."""
    return {field: row[column] for column, field in field_by_column.items() if row.get(column) not in (None, "")}


def parse_name(value: Any, field_title: str, column: str = "") -> str:
    """Return an id or a name as text. `field_title` and `column` identify the value in error messages."""
    if isinstance(value, (dict, list)):
        raise UserError(f"The {field_title} is a list or an object, not a plain value.")
    name = "" if value is None else str(value).strip()
    if not name:
        raise UserError(f"The {field_title} is missing{f' in the column “{column}”' if column else ''}.")
    if ROUNDED_ID_PATTERN.fullmatch(name):
        raise UserError(
            f"The {field_title} {name} has lost digits in a spreadsheet. Save that column as text and try again."
        )
    if len(name) > MAX_NAME_LENGTH:
        raise UserError(f"The {field_title} has {len(name):,} characters, and the limit is {MAX_NAME_LENGTH}.")
    return name


def parse_id(value: Any, field_title: str, column: str = "") -> str:
    """Like `parse_name`, but read 17.0 as 17: a data frame writes floats if the column has a missing value."""
    name = parse_name(value, field_title, column)
    if name.endswith(".0") and name[:-2].isdecimal() and len(name) < 18:
        return name[:-2]
    return name


def parse_split(value: Any) -> str:
    if isinstance(value, str) and value in SPLIT_ALIASES:
        return SPLIT_ALIASES[value]
    if value is None or not str(value).strip():
        return ""
    name = parse_name(value, "split")
    return SPLIT_ALIASES.get(name.lower(), name)


def parse_context_fields(context: Any, document: Any, position: Any) -> ItemContextFields:
    position_text = "" if position is None else clean_spelling(str(position))
    if not re.fullmatch(r"(-?[0-9]{1,9})?", position_text):
        raise UserError(f"The position “{position_text[:50]}” is not a whole number.")
    has_document = document is not None and str(document).strip()
    return ItemContextFields(
        "\n".join(text for _, text in parse_texts("context", context)),
        parse_name(document, "document") if has_document else "",
        int(position_text) if position_text else None,
    )


def parse_texts(field: str, value: Any) -> list[list[str]]:
    """Return [field name, text] pairs: one for a scalar `value`, and one per non-empty turn for a list."""
    if not isinstance(value, (dict, list)):
        return [] if value in (None, "") else [[field, str(value)]]
    if isinstance(value, dict):
        raise _build_invalid_text_error(field)
    texts = []
    for turn_number, element in enumerate(value, 1):
        turn = element if isinstance(element, dict) else {"text": element}
        text = _get_first_value(turn, TURN_TEXT_KEYS)
        if not isinstance(text, str):
            raise _build_invalid_text_error(field)
        if text:
            speaker = _get_first_value(turn, TURN_SPEAKER_KEYS)
            texts.append([format_turn_field(turn_number, speaker)[:MAX_NAME_LENGTH], text])
    return texts


def _get_first_value(turn: dict[str, Any], keys: tuple[str, ...]) -> Any:
    return next((turn[key] for key in keys if key in turn), None)


def _build_invalid_text_error(field: str) -> UserError:
    return UserError(f"“{field}” is neither plain text nor a list of turns that each have a text.")


def infer_split_from_name(stem: str) -> str:
    """Return the split that the last word of `stem` names, as in `train` or `corpus_dev`, or ""."""
    return SPLIT_ALIASES.get(re.split(r"[\W_]+", stem.lower())[-1], "")


def parse_labels(value: Any) -> tuple[str, ...]:
    """Return the labels in a cell or a JSON value. Only a blank is missing: the strings NA and null are labels."""
    if isinstance(value, str):
        return tuple(filter(None, map(str.strip, value.split("|"))))
    if isinstance(value, list) and not any(isinstance(element, dict | list) for element in value):
        return tuple(label for element in value for label in parse_labels(element))
    if isinstance(value, (dict, list)):
        raise UserError("A label is an object or a nested list, not a plain value.")
    return () if value is None else (str(value),)


def parse_table_labels(value: Any, separator: str = "") -> tuple[str, ...]:
    """Like `parse_labels`, but also accept a string that contains a list or object literal, or `separator`."""
    labels = _parse_cell_labels(value) if isinstance(value, str) and len(value) < 1000 else parse_labels(value)
    if separator:
        return tuple(part.strip() for label in labels for part in label.split(separator) if part.strip())
    return labels


@lru_cache(maxsize=1024)
def _parse_cell_labels(cell: str) -> tuple[str, ...]:
    if OBJECT_PATTERN.match(cell):
        return _parse_label_studio_choices(cell)
    if LIST_PATTERN.fullmatch(cell.strip()):
        return parse_labels(["".join(groups) for groups in re.findall(LIST_ELEMENT_PATTERN, cell)])
    return parse_labels(cell)


def _parse_label_studio_choices(cell: str) -> tuple[str, ...]:
    """Label Studio's CSV export writes every answer except a single choice as JSON."""
    with suppress(UserError):
        match json_values.parse_json(cell):
            case {"choices": answer} | [{"choices": answer}] | {"rating": answer} | [{"rating": answer}]:
                return parse_labels(answer)
    raise UserError("A label is an object, not a plain value. If the file is Label Studio's, export it as JSON.")
