"""Finding and redacting copies of item texts in other values."""

import hmac
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Self
from zlib import crc32

from django.db.models import QuerySet

from annotation.formats.corpus import ItemRecord
from annotation.models import Erasure, Item, Project
from taxonomy.guideline import Guideline, GuidelineExample

# Replaces erased text. A value must not become empty: a skip with a question is a flag, for example.
ERASED_PLACEHOLDER = "[erased]"
# In characters. Shorter substrings occur in unrelated texts by chance.
MIN_MATCH_LENGTH = 20
# One line of a context, with an optional speaker prefix.
TURN_PATTERN = re.compile(r"^(?P<speaker>[^:\n]{1,40}: )?(?P<utterance>.+)$", re.MULTILINE)
QUOTATION_PATTERN = re.compile(r"""(?<!\w)["“„«'‘`](.+?)["”“»'’`](?!\w)""", re.DOTALL)
# The start of a fingerprint. See `compute_text_fingerprint`.
FINGERPRINT_HEADER_PATTERN = re.compile(r"(?P<checksum>[0-9a-f]{4})(?P<length>[0-9a-f]{8})")
# The characters that `normalize_text` keeps: all but whitespace, and the first whitespace character after a word.
RETAINED_CHARACTER_PATTERN = re.compile(r"\S|(?<=\S)\s")
# The guideline fields that identify labels or items. All other strings are free text.
IDENTIFIER_FIELDS = {"key", "name", "category", "hotkey", "confused_with", "merged_into", "positive", "shape", "item"}


class TextRedactor:
    """Finds and replaces texts inside other strings, given only their fingerprints."""

    def __init__(self, project: Project, fingerprints: Iterable[str]) -> None:
        self.project = project
        self.fingerprints = set(fingerprints) - {""}
        # The lengths of the texts, by the checksum of their first `MIN_MATCH_LENGTH` characters.
        self.lengths_by_checksum: dict[int, set[int]] = defaultdict(set)
        for fingerprint in self.fingerprints:
            header = FINGERPRINT_HEADER_PATTERN.match(fingerprint)
            if not header:
                continue
            length = int(header["length"], 16)
            if length >= MIN_MATCH_LENGTH:
                self.lengths_by_checksum[int(header["checksum"], 16)].add(length)

    @classmethod
    def from_texts(cls, project: Project, texts: Iterable[str]) -> Self:
        return cls(project, (compute_text_fingerprint(project, [("", text)]) for text in texts))

    def has_match(self, text: str) -> bool:
        return any(self._iter_match_spans(normalize_text(text)))

    def redact_value(self, value: Any) -> Any:
        """Redact every string in a JSON value."""
        if isinstance(value, dict):
            return {name: self.redact_value(element) for name, element in value.items()}
        if isinstance(value, list):
            return list(map(self.redact_value, value))
        if isinstance(value, str):
            return self._redact_string(value)
        return value

    def redact_context(self, context: str) -> str:
        """Like `redact_value`, but also redact a text shorter than `MIN_MATCH_LENGTH` if it is an entire turn."""
        return TURN_PATTERN.sub(self._redact_turn, self._redact_string(context))

    def redact_document(self, document: str) -> str:
        """Replace a name that quotes a text with a pseudonym, so that different documents remain distinct."""
        if document and (self._is_erased_text(document) or self.has_match(document)):
            return f"{ERASED_PLACEHOLDER} {hash_identifier(self.project, 'document', document)}"
        return document

    def _redact_string(self, text: str) -> str:
        spans = list(self._iter_match_spans(normalize_text(text)))
        if not spans:
            return text
        # For each character of the normalized text, its offset in `text`. Case folding can expand a character.
        offsets = [match.start() for match in RETAINED_CHARACTER_PATTERN.finditer(text) for _ in match[0].casefold()]
        pieces = []
        cursor = 0
        for start, end in spans:
            # Overlapping spans share one placeholder.
            if offsets[start] >= cursor:
                pieces += [text[cursor : offsets[start]], ERASED_PLACEHOLDER]
            cursor = max(cursor, offsets[end - 1] + 1)
        return "".join(pieces) + text[cursor:]

    def _redact_turn(self, turn: re.Match[str]) -> str:
        if self._is_erased_text(turn[0]):
            return ERASED_PLACEHOLDER
        if self._is_erased_text(turn["utterance"]):
            return (turn["speaker"] or "") + ERASED_PLACEHOLDER
        return turn[0]

    def _iter_match_spans(self, normalized_text: str) -> Iterator[tuple[int, int]]:
        for start in range(len(normalized_text) - MIN_MATCH_LENGTH + 1):
            checksum = _compute_prefix_checksum(normalized_text[start : start + MIN_MATCH_LENGTH])
            for length in self.lengths_by_checksum.get(checksum, ()):
                end = start + length
                if end <= len(normalized_text) and self._is_erased_text(normalized_text[start:end]):
                    yield start, end

    def _is_erased_text(self, text: str) -> bool:
        return compute_text_fingerprint(self.project, [("", text)]) in self.fingerprints


class ErasureFilter:
    """Applies a project's erasures to imported records, so that an import cannot restore an erased text."""

    def __init__(self, project: Project) -> None:
        self.project = project
        fingerprints_by_key = dict(Erasure.objects.filter(project=project.pk).values_list("key", "fingerprint"))
        self.erased_keys = set(fingerprints_by_key)
        self.redactor = TextRedactor(project, fingerprints_by_key.values())

    def redact_record(self, key: str, record: ItemRecord) -> ItemRecord:
        """Return `record` as `erase_items` would have left it."""
        if not self.erased_keys:
            return record
        context_fields = record.context_fields
        if self._is_erased_item(key, record.texts):
            texts = []
            metadata = filter_safe_metadata(record.metadata, record.texts)
            context_fields = context_fields._replace(context="")
            if context_fields.document:
                context_fields = context_fields._replace(document="", position=None)
        else:
            texts = record.texts
            metadata = self.redactor.redact_value(record.metadata)
            context_fields = context_fields._replace(
                context=self.redactor.redact_context(context_fields.context),
                document=self.redactor.redact_document(context_fields.document),
            )
        return record._replace(texts=texts, metadata=metadata, context_fields=context_fields)

    def _is_erased_item(self, key: str, texts: list[list[str]]) -> bool:
        """Under a different key, only texts of at least `MIN_MATCH_LENGTH` characters are recognized."""
        if key in self.erased_keys:
            return True
        if sum(len(text) for _, text in texts) < MIN_MATCH_LENGTH:
            return False
        return compute_text_fingerprint(self.project, texts) in self.redactor.fingerprints


def normalize_text(text: str) -> str:
    """Fold case and collapse whitespace, since both change when a text is copied."""
    return " ".join(text.casefold().split())


def compute_text_fingerprint(project: Project, texts: Sequence[Sequence[str]]) -> str:
    """Return 64 hex digits that identify the `(field, text)` pairs without revealing them, or "" if there are none.

    The format is stored: a prefix checksum (4 digits), the length (8) and an HMAC (52). The checksum and the length
    locate candidate matches inside a longer text.
    """
    if not texts:
        return ""
    normalized_text = "\n".join(sorted(normalize_text(text) for _, text in texts))
    checksum = _compute_prefix_checksum(normalized_text[:MIN_MATCH_LENGTH])
    digest = hmac.digest(project.salt.encode(), f"text:{normalized_text}".encode(), "sha256").hex()
    return f"{checksum:04x}{len(normalized_text):08x}{digest[:52]}"


def hash_identifier(project: Project, namespace: str, identifier: str) -> str:
    """Return a digest that is keyed with the project's salt, so a dictionary attack cannot reverse it."""
    return hmac.digest(project.salt.encode(), f"{namespace}:{identifier}".encode(), "sha256").hex()[:12]


def _compute_prefix_checksum(prefix: str) -> int:
    """The checksum has only 16 bits, so it has too many collisions to reveal `prefix`."""
    return crc32(prefix.encode()) & 0xFFFF


def filter_safe_metadata(metadata: dict[str, Any], texts: list[list[str]]) -> dict[str, Any]:
    """Keep numbers and short codes, such as a domain or a label. Any other value may be derived from the text."""
    normalized_texts = {normalize_text(text) for _, text in texts}
    return {
        name: value
        for name, value in metadata.items()
        if isinstance(value, int | float) or _is_short_code(value, normalized_texts)
    }


def _is_short_code(value: Any, normalized_texts: set[str]) -> bool:
    """Return whether `value` has 1 to 20 printable ASCII characters, no space, and is not taken from the texts."""
    if not isinstance(value, str) or not re.fullmatch(r"[!-~]{1,20}", value):
        return False
    code = normalize_text(value)
    # A very short code, such as “en”, is a substring of most texts by chance.
    if len(value) <= 4:
        return code not in normalized_texts
    return not any(code in text for text in normalized_texts)


def remove_item_examples(guidelines: list[Guideline], items: QuerySet[Item]) -> list[Guideline]:
    """Remove the examples and decided cases that are or quote one of `items`, and redact other quotations."""
    retained_examples, fragments = _match_items_in_guidelines(guidelines, items)
    # The fingerprints are not stored, so the salt of an unsaved project is enough.
    redactor = TextRedactor.from_texts(Project(), fragments)

    def redact_quotation(match: re.Match[str]) -> str:
        return ERASED_PLACEHOLDER if _normalize_quotation(match[1]) in fragments else match[0]

    def redact_text(text: str) -> str:
        return str(redactor.redact_value(QUOTATION_PATTERN.sub(redact_quotation, text)))

    redacted_guidelines = []
    for guideline in guidelines:
        document = guideline.model_dump()
        for entry, label in zip(document["labels"], guideline.labels, strict=True):
            entry["examples"] = [example.model_dump() for example in label.examples if example in retained_examples]
            entry["cases"] = [case.model_dump() for case in label.cases if case in retained_examples]
        if fragments:
            document = _map_free_text(document, redact_text)
        redacted_guidelines.append(Guideline.model_validate(document))
    return redacted_guidelines


def _match_items_in_guidelines(
    guidelines: list[Guideline], items: QuerySet[Item]
) -> tuple[set[GuidelineExample], set[str]]:
    """Return the examples and cases that match none of `items`, and the item text that the guidelines quote."""
    labels = [label for guideline in guidelines for label in guideline.labels]
    examples = [example for label in labels for example in (*label.examples, *label.cases)]
    unmatched_examples = {example: normalize_text(example.text) for example in examples}
    strings: set[str] = set()
    _map_free_text([guideline.model_dump() for guideline in guidelines], strings.add)
    free_text = "\n".join(map(normalize_text, strings))
    quotations = {_normalize_quotation(match[1]) for string in strings for match in QUOTATION_PATTERN.finditer(string)}
    quotations.discard("")
    long_quotations = [quotation for quotation in quotations if len(quotation) >= MIN_MATCH_LENGTH]

    fragments: set[str] = set()
    for key, texts in items.values_list("key", "texts").iterator(2000):
        item_texts = [normalize_text(text) for _, text in texts]
        lines = [normalize_text(line) for _, text in texts if "\n" in text for line in text.splitlines()]
        for candidate in map(_normalize_quotation, item_texts + lines):
            if candidate in quotations or (len(candidate) >= MIN_MATCH_LENGTH and candidate in free_text):
                fragments.add(candidate)
            fragments.update(quotation for quotation in long_quotations if quotation in candidate)
        for example, example_text in list(unmatched_examples.items()):
            if example.item == key or any(_is_text_match(example_text, text) for text in item_texts):
                del unmatched_examples[example]
    return set(unmatched_examples), fragments


def _normalize_quotation(text: str) -> str:
    return normalize_text(text).strip(" .,!?…")


def _map_free_text(value: Any, transform: Callable[[str], Any]) -> Any:
    """Apply `transform` to every string of a dumped guideline outside `IDENTIFIER_FIELDS`."""
    if isinstance(value, dict):
        return {
            name: element if name in IDENTIFIER_FIELDS else _map_free_text(element, transform)
            for name, element in value.items()
        }
    if isinstance(value, list | tuple):
        return [_map_free_text(element, transform) for element in value]
    return transform(value) if isinstance(value, str) else value


def _is_text_match(first: str, second: str) -> bool:
    """Return whether the texts are equal, or one contains the other and that has `MIN_MATCH_LENGTH` characters."""
    shorter, longer = (first, second) if len(first) < len(second) else (second, first)
    if len(shorter) >= MIN_MATCH_LENGTH:
        return shorter in longer
    return shorter == longer
