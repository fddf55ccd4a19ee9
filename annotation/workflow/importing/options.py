"""The options of an import, shared by the command, the API and the import page."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any, Self

from pydantic import ConfigDict, field_validator
from pydantic.dataclasses import dataclass

from annotation.formats.options import ColumnRole, ReadOptions
from taxonomy import loaders
from taxonomy.errors import Message, OptionName, UserError
from taxonomy.guideline import Guideline

# The fields whose public option name differs from their own.
OPTION_NAME_BY_FIELD = {
    "columns": "column",
    "matches": "match",
    "models": "model",
    "layer_name": "layer",
    "round_name": "round",
}


@dataclass(frozen=True, config=ConfigDict(extra="forbid"))
class ImportOptions(ReadOptions):
    """Adds validation, and the options for where and how the files' content is stored."""

    layer_name: str = ""
    round_name: str = ""
    scheme: Guideline | None = None
    by_model: bool = False
    update: bool = False

    @classmethod
    def from_arguments(cls, arguments: Mapping[str, Any]) -> Self:
        """Build from command, API or form arguments. Other keys are ignored, and an empty value means the default."""
        values = {field.name: arguments.get(OPTION_NAME_BY_FIELD.get(field.name, field.name)) for field in fields(cls)}
        return cls(**{name: value for name, value in values.items() if value not in (None, "")})

    @field_validator("wide", "counts", "one_hot")
    @classmethod
    def _remove_empty_patterns(cls, patterns: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(filter(None, patterns))

    @field_validator("header_row")
    @classmethod
    def _validate_header_row(cls, value: int | None) -> int | None:
        if value is not None and value < 0:
            message = Message(
                "invalid_header_row",
                "$option must be a row number from 1, or 0 for no header, got $value.",
                option=OptionName("header_row"),
                value=str(value),
            )
            raise UserError(message)
        return value

    @field_validator("label_separator")
    @classmethod
    def _unescape_label_separator(cls, value: str) -> str:
        """A line break or a tab cannot be typed into a form field."""
        return {"\\n": "\n", "\\t": "\t"}.get(value, value)

    @field_validator("columns", mode="before")
    @classmethod
    def _parse_columns(cls, value: list[str] | dict[str, str]) -> dict[str, ColumnRole]:
        role_names = _parse_key_value_pairs(value, "column", "COLUMN=MEANING")
        return {column: _parse_column_role(role_name) for column, role_name in role_names.items()}

    @field_validator("matches", mode="before")
    @classmethod
    def _parse_matches(cls, value: list[str] | dict[str, str]) -> dict[str, str]:
        return _parse_key_value_pairs(value, "match", "SPELLING=LABEL")

    @field_validator("scheme", mode="before")
    @classmethod
    def _load_scheme(cls, value: str | Guideline | None) -> Guideline | None:
        """A string is a built-in guideline's name or a local path, so a web interface must restrict it to names."""
        return loaders.load_guideline(value) if isinstance(value, str) else value


def _parse_key_value_pairs(pairs: list[str] | dict[str, str], option_name: str, syntax: str) -> dict[str, str]:
    if isinstance(pairs, dict):
        return pairs
    for pair in pairs:
        if "=" not in pair:
            message = Message(
                "invalid_pair",
                "$option takes $syntax, not “$value”.",
                option=OptionName(option_name),
                syntax=syntax,
                value=pair,
            )
            raise UserError(message)
    return dict(pair.rsplit("=", 1) for pair in pairs)


def _parse_column_role(name: str) -> ColumnRole:
    try:
        return ColumnRole(name.strip().lower())
    except ValueError:
        raise UserError(f"“{name}” is not a meaning of a column. Choose from: {', '.join(ColumnRole)}.") from None
