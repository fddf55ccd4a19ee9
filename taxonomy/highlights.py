"""Highlights: the text spans that support a label."""

from collections.abc import Sequence
from operator import itemgetter
from typing import NotRequired

# Pydantic validates the standard library's TypedDict only from Python 3.12.
from typing_extensions import TypedDict

from taxonomy.errors import UserError

MAX_HIGHLIGHTS = 50


class Highlight(TypedDict):
    field: str
    # Offsets in Unicode code points of the text as it was imported, so `text[start:end]` in Python.
    start: int
    end: int
    label: str
    text: NotRequired[str]


def validate_highlights(
    highlights: Sequence[Highlight], texts: Sequence[Sequence[str]], answer: Sequence[str]
) -> list[Highlight] | None:
    """Return `highlights` in stored form, sorted and with `text` set, or None if there are none."""
    if len(highlights) > MAX_HIGHLIGHTS:
        raise UserError(f"An answer can have at most {MAX_HIGHLIGHTS} highlights.")
    texts_by_field = {pair[0]: pair[1] for pair in texts}
    validated_highlights: list[Highlight] = []
    for highlight in highlights:
        text = texts_by_field.get(highlight["field"], "")
        start, end = highlight["start"], highlight["end"]
        if not 0 <= start < end <= len(text):
            raise UserError("A highlight lies outside the text.")
        if highlight["label"] not in answer:
            raise UserError("A highlight must belong to one of the chosen labels.")
        validated_highlights.append({**highlight, "text": text[start:end]})
    validated_highlights.sort(key=itemgetter("field", "start", "end"))
    return validated_highlights or None
