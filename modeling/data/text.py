"""Text preprocessing. This file is copied into model.zip, so it must not import from Dissensus."""

import html
import re
from collections.abc import Sequence

# Only entities with their semicolon: html.unescape alone would turn “this&not that” into “this¬ that”.
_ENTITY_PATTERN = re.compile(r"&#?\w{1,8};")
_REPEATED_PLACEHOLDER_PATTERN = re.compile(r"(<user>|<url>)(?: ?\1)+", re.IGNORECASE)


def clean_text(text: str) -> str:
    """Decode HTML entities, and collapse whitespace and repeated placeholders, which can exhaust the token limit."""
    decoded = _ENTITY_PATTERN.sub(lambda entity: html.unescape(entity[0]), text)
    return _REPEATED_PLACEHOLDER_PATTERN.sub(r"\1", " ".join(decoded.split()))


def encoder_input(fields: Sequence[str], separator: str | None) -> str | tuple[str, str]:
    """Return one text, or a pair of the leading `fields` joined by `separator` and the last field.

    Encoders accept at most two texts. The function's name is public: example.py in model.zip imports it.
    """
    *leading_texts, last_text = map(clean_text, fields)
    if not leading_texts:
        return last_text
    delimiter = f" {separator} " if separator else "\n"
    return delimiter.join(leading_texts), last_text
