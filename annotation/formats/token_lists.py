"""A text that is given as a list of tokens. Any other list of strings is a dialogue."""

import re
from collections.abc import Sequence
from typing import Any

from annotation.formats.literals import parse_literal
from annotation.formats.rows import RowDict

TOKEN_NAME_PATTERN = re.compile("token|words", re.IGNORECASE)
DIALOGUE_NAME_PATTERN = re.compile("dialog|turns|utterances|conversation|messages", re.IGNORECASE)
# The share of a column's list elements that must be single words.
MIN_WORD_SHARE = 0.9


def find_token_columns(text_columns: Sequence[str], rows: Sequence[RowDict]) -> list[str]:
    """Return the `text_columns` that hold token lists in `rows`."""
    token_columns = []
    for column in text_columns:
        has_token_name = TOKEN_NAME_PATTERN.search(column)
        cells = [parse_literal(row.get(column)) if has_token_name else row.get(column) for row in rows]
        elements = [element for cell in cells if isinstance(cell, list) for element in cell]
        if not elements or not all(isinstance(element, str) for element in elements):
            continue
        word_count = sum(len(element.split()) < 2 for element in elements)
        has_words = word_count >= MIN_WORD_SHARE * len(elements) and not DIALOGUE_NAME_PATTERN.search(column)
        if has_token_name or has_words:
            token_columns.append(column)
    return token_columns


def join_tokens(cell: Any) -> Any:
    tokens = parse_literal(cell)
    if isinstance(tokens, list) and all(isinstance(token, str) for token in tokens):
        return " ".join(tokens)
    return cell
