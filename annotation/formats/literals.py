"""Parse a list or an object that a data frame wrote into a cell as text."""

import ast
import json
import re
from contextlib import suppress
from typing import Any

from annotation.formats import json_values
from annotation.formats.limits import check_nesting
from taxonomy.errors import UserError

# Python's parser needs about 100 times the memory of its input.
MAX_PYTHON_LITERAL_LENGTH = 200_000
# NumPy separates elements with spaces. Python's parser would concatenate such strings.
ARRAY_ELEMENT_PATTERN = r"""'[^'\\]*'|"[^"\\]*"|-?[0-9][0-9.]*|nan|True|False"""
ARRAY_PATTERN = re.compile(rf"\[\s*(?:{ARRAY_ELEMENT_PATTERN})(?:\s+(?:{ARRAY_ELEMENT_PATTERN}))+\s*\]")


def parse_literal(value: Any) -> Any:
    """Return the list or dict that `value` spells in JSON, Python or NumPy syntax. Otherwise return `value`."""
    if not isinstance(value, str):
        return value
    text = value.strip()
    if text.startswith("Counter({"):
        text = text.removeprefix("Counter(").removesuffix(")")
    if not text.startswith(("[", "{", "(")):
        return value
    if ARRAY_PATTERN.fullmatch(text):
        elements = re.findall(ARRAY_ELEMENT_PATTERN, text)
        return [None if element == "nan" else element.strip("'\"").removesuffix(".") for element in elements]
    with suppress(UserError):
        return _check_container(json_values.parse_json(text))
    if len(text) <= MAX_PYTHON_LITERAL_LENGTH:
        with suppress(UserError, SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
            return _check_container(json_values.parse_json(json.dumps(ast.literal_eval(text))))
    return value


def _check_container(value: Any) -> Any:
    if not isinstance(value, dict | list):
        raise UserError("Expected a list or an object.")
    check_nesting(value)
    return value
