"""Formatting counts and durations, and validating short user-entered texts."""

from annotation.db.bulk import CappedCount
from taxonomy.errors import UserError
from taxonomy.plurals import pluralize

MAX_NOTE_LENGTH = 2000
MINUTES_PER_DAY = 24 * 60


def is_exact_count(number: int) -> bool:
    return not isinstance(number, CappedCount)


def format_capped_count(number: int) -> str:
    return f"{number:,}" if is_exact_count(number) else f"{number:,}+"


def format_count(number: int, noun: str) -> str:
    return f"{format_capped_count(number)} {pluralize(noun, number)}"


def format_duration(seconds: int) -> str:
    if seconds < 55:
        return "under a minute"
    minutes = round(seconds / 60)
    if minutes < 120:
        return f"about {format_count(minutes, 'minute')}"
    if minutes < 2 * MINUTES_PER_DAY:
        return f"about {round(minutes / 60, 1):g} hours"
    return f"about {minutes / MINUTES_PER_DAY:,.0f} days"


def format_time_left(seconds: int | None) -> str:
    return f"{format_duration(seconds)} left" if seconds else ""


def validate_text(text: str, field_name: str) -> str:
    """Return `text` stripped. `field_name` names it in the error message."""
    text = text.strip()
    if len(text) > MAX_NOTE_LENGTH or "\0" in text:
        raise UserError(f"A {field_name} is plain text of at most {MAX_NOTE_LENGTH:,} characters.")
    return text
