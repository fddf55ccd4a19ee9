"""Detect a file's encoding and decode it as a stream."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from typing import IO, TextIO

from charset_normalizer import from_bytes

from taxonomy.errors import Message, OptionName, UserError

WINDOWS_1252 = "cp1252"
# Without this restriction, charset-normalizer detects a short Western European file as Baltic.
DEFAULT_ENCODINGS = ["utf_8", "utf_16", WINDOWS_1252]
# Almost any bytes decode as Windows-1252. Western languages have a chaos score below this, and other scripts above.
MAX_CHAOS = 0.55
SAMPLE_BYTES = 2**18
NUL_CHARACTER_MESSAGE = Message(
    "nul_character",
    "It holds a NUL character, which is not text. Remove it, or check $encoding.",
    encoding=OptionName("encoding"),
)


@contextmanager
def open_text(file: IO[bytes], encoding: str = "") -> Iterator[TextIO]:
    candidates = [encoding] if encoding else DEFAULT_ENCODINGS
    matches = from_bytes(_read_sample(file), cp_isolation=candidates, threshold=100, preemptive_behaviour=False)
    # Prefer UTF-8: the library can rank Windows-1252 higher for valid UTF-8 that contains unusual characters.
    match = min(matches, key=lambda match: "utf_8" not in match.could_be_from_charset, default=None)
    is_garbled = match and not encoding and match.encoding == WINDOWS_1252 and match.chaos > MAX_CHAOS
    if match is None or (is_garbled and "utf_8" not in match.could_be_from_charset):
        raise UserError(
            Message(
                "unknown_encoding",
                "This is not text in $expected. If it is text, name its encoding with $encoding, such as cp1256 "
                "for Arabic, cp1251 for Cyrillic or cp1252 for Western languages.",
                expected=encoding or "UTF-8, UTF-16 or Windows-1252",
                encoding=OptionName("encoding"),
            )
        )
    file.seek(0)
    codec = "utf_8_sig" if "utf_8" in match.could_be_from_charset else match.encoding
    stream = TextIOWrapper(file, codec, newline="")
    try:
        yield stream
    except UnicodeError:
        raise UserError(
            Message(
                "mixed_encoding",
                "The file changes its encoding part of the way. Save it as UTF-8, or name $encoding.",
                encoding=OptionName("encoding"),
            )
        ) from None
    finally:
        stream.detach()


def _read_sample(file: IO[bytes]) -> bytes:
    """Return the first non-ASCII chunk and the next one, cut at a character boundary of both UTF-8 and UTF-16."""
    chunk = file.read(SAMPLE_BYTES)
    while (next_chunk := file.read(SAMPLE_BYTES)) and chunk.isascii():
        chunk = next_chunk
    if not next_chunk:
        return chunk
    sample = chunk + next_chunk
    # Cut at the last ASCII separator, rounded up to an even offset.
    end = max(map(sample.rfind, b'\n ,"'))
    return sample[: end + end % 2]
