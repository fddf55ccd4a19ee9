"""Normalizing typed labels and column names."""

import re
from unicodedata import normalize


def is_number(text: str) -> bool:
    return re.fullmatch(r"[-+]?[0-9]+(\.[0-9]+)?", text) is not None


def clean_spelling(spelling: str) -> str:
    """Apply NFC, collapse whitespace, and normalize integers: −1 becomes -1, and 1.0 or 1E+00 becomes 1."""
    text = " ".join(normalize("NFC", spelling).split())
    text = re.sub(r"^[−–](?=[0-9])", "-", text)
    return re.sub(r"^(-?[0-9]+)([.,]0{1,2}|([.,]0+)?[eE]\+00)$", r"\1", text)


def normalize_name(spelling: str) -> str:
    """Return a comparison key that ignores case, whitespace, underscores, and hyphens between letters."""
    return re.sub(r"[\s_]+|(?<=[^\W\d])-(?=[^\W\d])", "", clean_spelling(spelling).casefold())
