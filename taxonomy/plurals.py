"""Regular English plurals, for every layer's messages."""


def pluralize(noun: str, count: int) -> str:
    return noun if count == 1 else f"{noun}s"


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {pluralize(noun, count)}"
