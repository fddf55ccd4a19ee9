"""A dialogue is stored as one text field for each turn, named like “2. speaker”."""

import re
from collections.abc import Iterable

_TURN_PREFIX_PATTERN = re.compile(r"[0-9]+\. ?")


def format_turn_field(number: int, speaker: object) -> str:
    return f"{number}. {speaker or ''}".strip()


def has_only_turn_fields(fields: Iterable[str]) -> bool:
    return all(map(_TURN_PREFIX_PATTERN.match, fields))


def parse_speaker(field: str) -> str:
    return _TURN_PREFIX_PATTERN.sub("", field, 1)
