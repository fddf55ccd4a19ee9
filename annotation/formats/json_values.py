"""Parse JSON one record at a time, so that memory use does not depend on the file's size."""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

import orjson

from annotation.formats.limits import MAX_ROW_LENGTH, TOO_DEEP_MESSAGE, TOO_LONG_MESSAGE, check_nesting
from annotation.formats.text_encoding import NUL_CHARACTER_MESSAGE
from taxonomy.errors import UserError

CHUNK_SIZE = 2**16
WHITESPACE_PATTERN = re.compile(r"[ \t\r\n]*")
# An integer of 16 or more characters is an id and stays a string, because other programs would round it.
# NaN, which Python writes for a missing value, becomes None.
DECODER = json.JSONDecoder(
    parse_int=lambda digits: int(digits) if len(digits) < 16 else digits, parse_constant=lambda _: None
)


def parse_json(text: str) -> Any:
    try:
        return validate_storable(DECODER.decode(text))
    except json.JSONDecodeError as error:
        raise UserError(f"This is not valid JSON ({error.msg}).") from None
    except RecursionError:
        raise UserError(TOO_DEEP_MESSAGE) from None


def validate_storable(value: Any) -> Any:
    """Reject lone surrogates and NUL characters, which JSON allows and the database does not."""
    try:
        encoded = orjson.dumps(value)
    except orjson.JSONEncodeError:
        check_nesting([value])
        raise UserError("It holds half of an emoji (a lone \\ud…), as when a text was cut short. Remove it.") from None
    if b"\\u0000" in encoded and b"\\u0000" in encoded.replace(b"\\\\", b""):
        raise UserError(NUL_CHARACTER_MESSAGE)
    return value


class JsonStreamParser:
    """An incremental parser for the members of a document's top-level array or object."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream
        self.buffer = ""
        self.offset = 0
        self.consumed_line_count = 0
        self.opening_character = self._peek_character()

    def iterate_members(self) -> Iterator[tuple[Any, Any]]:
        """Yield (key, value) pairs. In an array, the key is the 1-based position."""
        closing_character = "]" if self.opening_character == "[" else "}"
        position = 0
        self._consume_character("[{")
        while self._peek_character() != closing_character:
            position += 1
            key = position
            if closing_character == "}":
                key = self._parse_value()
                self._consume_character(":")
            yield key, self._parse_value()
            if self._peek_character() != closing_character:
                self._consume_character(",")
        self.offset += 1
        if self._peek_character():
            raise self._build_syntax_error("More follows its end", self.offset)

    def _parse_value(self) -> Any:
        self._peek_character()
        may_remove_comma = True
        while True:
            try:
                value, end = DECODER.raw_decode(self.buffer, self.offset)
                # A number at the end of the buffer may continue in the next chunk.
                if end < len(self.buffer) - 2 or not self._read_next_chunk():
                    self.offset = end
                    return value
            except RecursionError:
                raise UserError(TOO_DEEP_MESSAGE) from None
            except json.JSONDecodeError as error:
                if may_remove_comma and self._remove_trailing_comma(error.pos):
                    may_remove_comma = False
                    continue
                is_truncated = error.pos > len(self.buffer) - 20 or error.msg.startswith("Unterminated")
                if not (is_truncated and self._read_next_chunk()):
                    raise self._build_syntax_error(error.msg, error.pos) from None

    def _remove_trailing_comma(self, error_offset: int) -> bool:
        """Blank out a comma before `}`, which LeWiDi's annotator files have. Return whether there was one."""
        comma_offset = self.buffer.rfind(",", self.offset, error_offset + 1)
        if comma_offset < 0 or not re.match(r",\s*}", self.buffer[comma_offset : error_offset + 200]):
            return False
        self.buffer = f"{self.buffer[:comma_offset]} {self.buffer[comma_offset + 1 :]}"
        return True

    def _peek_character(self) -> str:
        """Skip whitespace and return the next character, or "" at the end of the stream."""
        character = self.buffer[self.offset : self.offset + 1]
        if character not in " \t\r\n":
            return character
        while True:
            self.offset = WHITESPACE_PATTERN.match(self.buffer, self.offset).end()  # type: ignore[union-attr]
            if self.offset < len(self.buffer) or not self._read_next_chunk():
                return self.buffer[self.offset : self.offset + 1]

    def _consume_character(self, expected_characters: str) -> None:
        character = self._peek_character()
        if not character:
            raise self._build_syntax_error("The file ends too soon", self.offset)
        if character not in expected_characters:
            raise self._build_syntax_error(f"Expecting {' or '.join(expected_characters)}", self.offset)
        self.offset += 1

    def _read_next_chunk(self) -> bool:
        """Replace the consumed part of the buffer with more input. Return False at the end of the stream."""
        unread_length = len(self.buffer) - self.offset
        if unread_length > MAX_ROW_LENGTH:
            raise UserError(f"At line {self._get_line_number(self.offset)}: The record {TOO_LONG_MESSAGE}")
        chunk = self.stream.read(max(CHUNK_SIZE, unread_length))
        if not chunk:
            return False
        self.consumed_line_count = self._get_line_number(self.offset) - 1
        self.buffer = self.buffer[self.offset :] + chunk
        self.offset = 0
        return True

    def _get_line_number(self, offset: int) -> int:
        return self.consumed_line_count + self.buffer.count("\n", 0, offset) + 1

    def _build_syntax_error(self, detail: str, offset: int) -> UserError:
        return UserError(f"At line {self._get_line_number(offset)}: This is not valid JSON ({detail}).")
