"""Converting items and queries to search terms. Both databases index these terms verbatim, so they find the same items.

SQLite deletes an item from its index by the item's terms. A change of the terms therefore needs a migration that calls
`rebuild_search_index`.
"""

import re
import unicodedata
from collections.abc import Iterable

# In characters. An entry of PostgreSQL's index has at most 2,700 bytes.
MAX_TERM_LENGTH = 600

_APOSTROPHES = "'\u2018\u2019\u201b\u02bb\u02bc\u2032\u00b4`"
# Scripts without spaces between words. Korean attaches particles to words, and a flag is a pair of regional indicators.
_UNSPACED_RUN_PATTERN = re.compile(
    "(["
    "\u0e00-\u109f"  # Thai, Lao, Tibetan, Myanmar
    "\u1780-\u17ff"  # Khmer
    "\u3005-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"  # Kana, Bopomofo, Han
    "\ua000-\ua4cf\ua980-\ua9df"  # Yi, Javanese
    "\uac00-\ud7af"  # Hangul
    "\U0001f1e6-\U0001f1ff"  # Regional indicators
    "]+)"
)
# Hebrew points, Arabic vowel marks and tatweel, variation selectors, and the keycap.
_OPTIONAL_MARK_PATTERN = re.compile("[\u0591-\u05c7\u0640\u064b-\u0652\u0670\ufe00-\ufe0f\U000e0100-\U000e01ef\u20e3]")
_GREEK_ACCENT_PATTERN = re.compile("(?<=[\u0370-\u03ff])[\u0300-\u036f]+")
_PUNCTUATED_WORD_PATTERN = re.compile(r"[^ #@']+(?:'[^ #@']+)*")
_TAG_PATTERN = re.compile(r"[#@][^ #@']+")
_KEY_ESCAPE_PATTERN = re.compile(r"[^\w/]|_")


class _CharacterMap(dict[int, str]):
    """A table for `str.translate` that folds each character on its first use."""

    def __missing__(self, code_point: int) -> str:
        self[code_point] = _fold_character(chr(code_point))
        return self[code_point]


def _fold_character(character: str) -> str:
    """Return `character` without case, "" if it is ignored, or " " if it separates words."""
    category = unicodedata.category(character)
    if character in _APOSTROPHES:
        return "'"
    if "\U0001f1e6" <= character <= "\U0001f1ff":
        return character
    # Cn, unassigned, includes the emoji that are newer than this Python.
    if not character.isascii() and category in ("So", "Sc", "Sk", "Cn"):
        return f" {character} "
    is_invisible = category == "Cf" and character != "\u200b"
    if is_invisible or (category[0] != "P" and _OPTIONAL_MARK_PATTERN.match(character)):
        return ""
    # Upper-case Greek has no accents, and Turkish pairs I with a dotless i.
    decomposed = _GREEK_ACCENT_PATTERN.sub("", unicodedata.normalize("NFKD", character))
    folded = unicodedata.normalize("NFKD", decomposed.casefold()).replace("\u0131", "i")
    return "".join(part if part in "#@'" or unicodedata.category(part)[0] in "LMN" else " " for part in folded)


_CHARACTER_MAP = _CharacterMap()
_ASCII_TABLE = "".join(_fold_character(chr(code_point)) for code_point in range(128)).ljust(256).encode()


def _fold_text(text: str) -> str:
    if text.isascii():
        return text.encode().translate(_ASCII_TABLE).decode()
    folded = unicodedata.normalize("NFC", text).translate(_CHARACTER_MAP)
    if "\u0307" in folded:
        folded = folded.replace("i\u0307", "i")
    return unicodedata.normalize("NFC", folded)


def extract_text_terms(text: str) -> list[str]:
    """Return the terms of `text`, with repetitions. A text matches a query if it has all of the query's terms.

    `#tag` and `wasn't` yield their parts and themselves. An unspaced script yields its characters and their pairs.
    """
    folded = _fold_text(text)
    terms: list[str] = []
    if not folded.isascii():
        parts = _UNSPACED_RUN_PATTERN.split(folded)
        for run in parts[1::2]:
            terms += run
            terms += map(str.__add__, run, run[1:])
        folded = " ".join(parts[::2])
    for word in folded.split():
        if word.isalnum():
            terms.append(word)
            continue
        terms += _TAG_PATTERN.findall(word)
        for punctuated_word in _PUNCTUATED_WORD_PATTERN.findall(word):
            terms.append(punctuated_word)
            if "'" in punctuated_word:
                terms += punctuated_word.split("'")
    if len(text) > MAX_TERM_LENGTH or len(folded) > MAX_TERM_LENGTH:
        return [term[:MAX_TERM_LENGTH] for term in terms]
    return terms


def extract_key_terms(key: str) -> list[str]:
    """Return `["/2174", "train/"]` for `train/2174`. No text has these terms, so `train` does not find a split."""
    escaped_key = _KEY_ESCAPE_PATTERN.sub(lambda match: f"%{ord(match[0]):x}%", key.strip().casefold())
    prefix, _, name = escaped_key[-MAX_TERM_LENGTH:].rpartition("/")
    return [f"/{name}", f"{prefix}/"] if prefix else [f"/{name}"]


def build_project_term(project_id: int) -> str:
    return f":{project_id}"


def extract_item_terms(project_id: int, key: str, texts: Iterable[Iterable[str]]) -> list[str]:
    text = " ".join([text for _, text in texts])
    return [build_project_term(project_id), *extract_key_terms(key), *extract_text_terms(text)]
