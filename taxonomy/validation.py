"""Validating a guideline document, and converting pydantic's errors to a message and a field path."""

from typing import Any

from pydantic import ValidationError

from taxonomy.errors import UserError
from taxonomy.guideline import Guideline
from taxonomy.normalization import clean_spelling

FieldPath = tuple[str | int, ...]

MESSAGES_BY_ERROR_TYPE = {
    "missing": "This field is required",
    "extra_forbidden": "A guideline has no such field; check its spelling",
    "model_type": "Expected named fields here: “key:” and “name:” for a label, “text:” and “why:” for an example",
    "tuple_type": "Expected a list, with a dash before each entry",
    "string_type": "Expected plain text; if it holds a colon, put quotation marks around it",
    "string_pattern_mismatch": "A hotkey is one Latin letter or digit, and a label's key cannot hold “|”",
}


class InvalidGuidelineError(UserError):
    def __init__(self, message: str, path: FieldPath) -> None:
        super().__init__(message)
        self.path = path

    @property
    def field_name(self) -> str:
        """`path` as text, with 1-based indexes: labels[1] is the first label."""
        parts = (f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in self.path)
        return "".join(parts).removeprefix(".") or "(the whole file)"


def check_distinct_names(guideline: Guideline, previous: Guideline | None) -> None:
    """Raise if two active labels' names differ only in case or spacing, unless `previous` has the same two names.

    This is not a validator of `Guideline`, because a stored version with such names must still load.
    """
    previous_names = {label.name for label in previous.active_labels} if previous else set()
    names_by_spelling: dict[str, str] = {}
    for label in guideline.active_labels:
        other_name = names_by_spelling.setdefault(clean_spelling(label.name).casefold(), label.name)
        if other_name != label.name and not {other_name, label.name} <= previous_names:
            raise UserError(f"The names “{other_name}” and “{label.name}” differ only in case or spacing. Change one.")


def build_guideline(document: Any) -> Guideline:
    try:
        return Guideline.model_validate(document)
    except ValidationError as error:
        # A misspelt field name causes both "extra_forbidden" and "missing". The former identifies the typo.
        detail = min(error.errors(), key=lambda candidate: candidate["type"] != "extra_forbidden")
        message = MESSAGES_BY_ERROR_TYPE.get(detail["type"], detail["msg"])
        # A model validator's error has no location, so `Guideline` passes the path in the error's context.
        path = detail.get("ctx", {}).get("path", detail["loc"])
        raise InvalidGuidelineError(f"{message}.", path) from None
