"""Parse a cell of highlights: character offsets, quoted passages, a marked copy of the text, or a token mask."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from annotation.formats.literals import parse_literal
from taxonomy.errors import UserError
from taxonomy.highlights import MAX_HIGHLIGHTS, Highlight, validate_highlights

OFFSET_RANGE_PATTERN = re.compile(r"([0-9]{1,9}) ?[-:] ?([0-9]{1,9})")
MARKED_PASSAGE_PATTERN = re.compile(r"\*([^*]+)\*")
Texts = Sequence[Sequence[str]]
# (text field, start, end)
Span = tuple[str, int, int]


def parse_highlights(cells: Sequence[Any], texts: Texts, labels: Sequence[str]) -> list[Highlight] | None:
    """With one cell for each text field, a cell refers to its own field.

    A highlight belongs to the label that it names, if that is one of `labels`, and otherwise to the first.
    """
    highlights = []
    for index, cell in enumerate(cells if labels else ()):
        cell_texts = texts[index : index + 1] if len(cells) == len(texts) else texts
        for (field, start, end), named_label in _parse_cell(cell, cell_texts):
            label = named_label if named_label in labels else labels[0]
            highlights.append(Highlight(field=field, start=start, end=end, label=label))
    return validate_highlights(highlights, texts, labels)


def _parse_cell(cell: Any, texts: Texts) -> Iterator[tuple[Span, str]]:
    """Yield each span with the label that it names, or ""."""
    value = parse_literal(cell)
    if not value or not str(value).strip():
        return
    if not texts:
        raise UserError("Highlights need the item's text in the same file.")
    elements = value if isinstance(value, list) else [value]
    if all(str(flag) in ("0", "1") for flag in elements):
        yield from ((span, "") for span in _parse_token_mask(elements, texts))
        return
    # One more than the limit is enough for `validate_highlights` to reject the cell.
    for element in elements[: MAX_HIGHLIGHTS + 1]:
        label = str(element.get("label", "")) if isinstance(element, dict) else ""
        yield from ((span, label) for span in _parse_spans(element, texts))


def _parse_spans(element: Any, texts: Texts) -> list[Span]:
    first_field = texts[0][0]
    match element:
        case {"start": int(start), "end": int(end)} | {"start_offset": int(start), "end_offset": int(end)}:
            return [(str(element.get("field", first_field)), start, end)]
        case [int(start), int(end), *rest] if not any(isinstance(value, int) for value in rest):
            return [(first_field, start, end)]
        case str(passage) | {"text": str(passage)}:
            return _parse_string(passage.strip(), texts)
    raise UserError(
        "A highlight must be a [start, end] pair in a list, an object with “start” and “end”, or a quoted passage."
    )


def _parse_string(string: str, texts: Texts) -> list[Span]:
    if span := _find_passage(string, texts):
        return [span]
    parts = [part.strip() for part in re.split(r"[|;,\n]", string) if part.strip()]
    ranges = [offsets for part in parts if (offsets := OFFSET_RANGE_PATTERN.fullmatch(part))]
    if len(ranges) == len(parts):
        return [(texts[0][0], int(offsets[1]), int(offsets[2])) for offsets in ranges]
    for field, text in texts:
        if string.replace("*", "").split() == text.split():
            return list(_locate_marked_passages(string, field, text))
    spans = []
    for passage in re.split(r"[|\n]+", string)[: MAX_HIGHLIGHTS + 1]:
        if not (span := _find_passage(passage.strip(), texts)):
            raise UserError(f"The highlight “{passage.strip()[:100]}” is not in the text.")
        spans.append(span)
    return spans


def _find_passage(passage: str, texts: Texts) -> Span | None:
    """Return the first occurrence of `passage`, preferably one that is not inside a word."""
    if not passage:
        return None
    for pattern in (rf"(?<!\w){re.escape(passage)}(?!\w)", re.escape(passage)):
        for field, text in texts:
            if passage in text and (occurrence := re.search(pattern, text)):
                return field, *occurrence.span()
    return None


def _locate_marked_passages(marked_text: str, field: str, text: str) -> Iterator[Span]:
    """`marked_text` differs from `text` only in whitespace and in asterisks around each passage."""
    offsets = [offset for offset, character in enumerate(text) if not character.isspace()]
    for passage in MARKED_PASSAGE_PATTERN.finditer("".join(re.sub(r"\*+", "*", marked_text).split())):
        start = passage.start(1) - passage.string.count("*", 0, passage.start(1))
        yield field, offsets[start], offsets[start + len(passage[1]) - 1] + 1


def _parse_token_mask(mask: list[Any], texts: Texts) -> Iterator[Span]:
    """Yield one span for each run of ones."""
    field, text = texts[0]
    tokens = list(re.finditer(r"\S+", text))
    if len(tokens) != len(mask):
        raise UserError(f"The highlights mark {len(mask):,} tokens with 0 or 1, but the text has {len(tokens):,}.")
    for flag, pairs in groupby(zip(map(str, mask), tokens, strict=True), key=lambda pair: pair[0]):
        run = [token for _, token in pairs]
        if flag == "1":
            yield field, run[0].start(), run[-1].end()
