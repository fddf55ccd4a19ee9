"""`Corpus`, the result of every reader, and its record types."""

import marshal
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import PurePath
from sys import intern
from typing import Any, NamedTuple, TypeVar
from unicodedata import normalize

from annotation.formats.inline_attributes import ConstantColumnTracker
from annotation.formats.limits import MAX_PROBLEMS, MAX_ROWS, MAX_TEXT_LENGTH, check_nesting
from annotation.formats.options import ColumnRole
from annotation.formats.spool import BlobStore, Spool
from taxonomy.errors import Message, UserError, join_messages
from taxonomy.guideline import Shape
from taxonomy.highlights import Highlight

T = TypeVar("T")

# The `JudgmentRecord.annotator` of a vote whose author is unknown. An item may have any number of them, and none is a
# repeat. No name in a file can contain NUL.
ANONYMOUS_ANNOTATOR = "\0anonymous"


class ItemContextFields(NamedTuple):
    context: str = ""
    document: str = ""
    position: int | None = None


class ItemRecord(NamedTuple):
    key: str
    split: str
    texts: list[list[str]]
    metadata: dict[str, Any]
    location: str
    context_fields: ItemContextFields = ItemContextFields()


class JudgmentDetails(NamedTuple):
    """A judgment's optional fields. Most files have none of them."""

    round: str = ""
    round_kind: str = ""
    by_model: bool = False
    # None if the blind answer equals the current answer.
    blind_labels: tuple[str, ...] | None = None
    unsure: bool = False
    note: str = ""
    question: str = ""
    seconds: float | None = None
    highlights: list[Highlight] | None = None
    extra: dict[str, Any] | None = None


EMPTY_DETAILS = JudgmentDetails()


class JudgmentRecord(NamedTuple):
    # An index into `Corpus.items`.
    item_index: int
    # The name in the file, or `ANONYMOUS_ANNOTATOR`.
    annotator: str
    # As spelled in the file. Empty for a skip.
    labels: tuple[str, ...]
    location: str
    details: JudgmentDetails = EMPTY_DETAILS


class FileProblem(NamedTuple):
    file: str
    # Such as “line 7”. Empty if the problem concerns the entire file.
    location: str
    message: str

    def __str__(self) -> str:
        return str(self.build_message())

    def build_message(self) -> Message:
        prefix = ""
        if self.file:
            prefix += f"{self.file}: "
        if self.location:
            prefix += f"At {self.location}: "
        return join_messages("", prefix, self.message)


class ItemStore:
    """A file's items, accessed by index. Only keys and splits stay in memory; the rest is in a `BlobStore`."""

    def __init__(self) -> None:
        self.keys: list[str] = []
        self.splits: list[str] = []
        self.has_texts = False
        self._blob_store = BlobStore()
        self._blob_indices = array("q")
        self._cached_item: tuple[int, ItemRecord] | None = None

    def __len__(self) -> int:
        return len(self.keys)

    def __iter__(self) -> Iterator[ItemRecord]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: int) -> ItemRecord:
        # Cache the last item, because an item's rows are usually consecutive.
        if self._cached_item is None or self._cached_item[0] != index:
            texts, metadata, location, context_values = marshal.loads(self._blob_store[self._blob_indices[index]])
            context_fields = ItemContextFields(*context_values)
            item = ItemRecord(self.keys[index], self.splits[index], texts, metadata, location, context_fields)
            self._cached_item = (index, item)
        return self._cached_item[1]

    def __setitem__(self, index: int, item: ItemRecord) -> None:
        blob = marshal.dumps((item.texts, item.metadata, item.location, tuple(item.context_fields)))
        self._blob_indices[index] = self._blob_store.add_blob(blob)
        self._cached_item = (index, item)
        if item.texts:
            self.has_texts = True

    def append(self, item: ItemRecord) -> None:
        self.keys.append(item.key)
        self.splits.append(intern(item.split))
        self._blob_indices.append(0)
        self[len(self.keys) - 1] = item


# The fields of `JudgmentRecord` as a plain tuple, which is several times faster to create and to pickle.
JudgmentTuple = tuple[int, str, tuple[str, ...], str, JudgmentDetails]


class JudgmentSpool(Spool[JudgmentTuple]):
    def append(self, record: JudgmentTuple) -> None:
        # Slicing converts a `JudgmentRecord` to a plain tuple.
        self.extend((record[:],))

    def count_answers_by_batch(self) -> Iterator[Counter[tuple[str, ...]]]:
        """Yield the frequency of each answer, including blind answers, in each batch."""
        for batch in self.iterate_batches():
            answers = [labels for _, _, labels, _, _ in batch]
            blind_answers = [details.blind_labels for _, _, _, _, details in batch if details.blind_labels]
            yield Counter(answers + blind_answers)


@dataclass(eq=False)
class Corpus:
    """The contents of one file, or of one sheet."""

    name: str
    sheet: str = ""
    items: ItemStore = field(default_factory=ItemStore)
    judgments: JudgmentSpool = field(default_factory=JudgmentSpool)
    # Adjudicated answers, as (item index, labels as spelled in the file, location).
    final_labels: Spool[tuple[int, tuple[str, ...], str]] = field(default_factory=Spool)
    shape: Shape = Shape.SINGLE
    # Declared by the file, or empty.
    title: str = ""
    layer: str = ""
    # For the preview: the detected layout, and the role and sample values of each column that can be reassigned.
    layout: str = ""
    column_roles: dict[str, ColumnRole] = field(default_factory=dict)
    sample_values: dict[str, list[str]] = field(default_factory=dict)
    # Its format defines its layout, as LeWiDi's and other tools' do.
    has_fixed_layout: bool = False
    # CSV and sheets only: the cells of the leading rows by row number, and the header's number or 0 for none.
    first_rows: dict[int, list[str]] = field(default_factory=dict)
    header_row: int = 0
    # The options' names and patterns that refer to a column by another name than the one in `column_roles`.
    column_aliases: set[str] = field(default_factory=set)
    # Another tool's export only: the question that was taken for the label without an option, and the user id if all
    # annotations have the same one.
    inferred_question: str = ""
    sole_user: str = ""
    # Its annotator names are column names, which another file may reuse for different annotators.
    is_wide: bool = False
    # The order of the labels in an answer is arbitrary, such as alphabetical, and is no ranking.
    is_unordered: bool = False
    # Its annotator ids are personal data and must not be stored.
    needs_pseudonyms: bool = False
    # It was decoded with the fallback encoding, Windows-1252.
    is_encoding_guessed: bool = False
    # Its item keys are unkeyed hashes of the texts. They must be hashed with the project's secret before storage.
    has_text_keys: bool = False
    # With `annotator_per_file`, the annotator name that was derived from the path.
    file_annotator: str = ""
    # Long format only: its annotators, and the extra columns that are constant within each item in this file. Another
    # file may show that such a column belongs to the judgment.
    annotators: set[str] = field(default_factory=set)
    ambiguous_columns: set[str] = field(default_factory=set)
    # The extra columns that may be annotator attributes.
    constant_columns: ConstantColumnTracker = field(default_factory=ConstantColumnTracker)
    # Keyed by annotator name.
    groups: dict[str, str] = field(default_factory=dict)
    exclusions: dict[str, str] = field(default_factory=dict)
    attributes: dict[str, dict[str, Any]] = field(default_factory=dict)
    # The number of records that were not imported, by description, such as “Rejected assignments”.
    skipped_counts: Counter[str] = field(default_factory=Counter)
    unread_sheets: list[str] = field(default_factory=list)
    problems: list[FileProblem] = field(default_factory=list)
    on_progress: Callable[[], None] = lambda: None

    @property
    def stem(self) -> str:
        return PurePath(self.name).stem

    @property
    def full_name(self) -> str:
        return f"{self.name} ({self.sheet})" if self.sheet else self.name

    def add_item(self, item: ItemRecord) -> int:
        self.items.append(validate_item(item))
        return len(self.items.keys) - 1

    def remove_item_metadata(self, columns: set[str]) -> None:
        """Remove the judgment-level `columns` from the items' metadata.

        An item without judgments keeps them, unless the file belongs to one annotator.
        """
        judged_indexes = {item_index for item_index, _, _, _, _ in self.judgments}
        for index, item in enumerate(self.items):
            if index in judged_indexes or self.file_annotator:
                metadata = {name: value for name, value in item.metadata.items() if name not in columns}
                self.items[index] = item._replace(metadata=metadata)
                if index not in judged_indexes and metadata != item.metadata:
                    self.skipped_counts["One person's other cells in rows with no label"] += 1

    def transform_extra_fields(self, transform: Callable[[int, dict[str, Any]], dict[str, Any]]) -> None:
        """Replace each judgment's `extra` with `transform(item_index, extra)`."""
        old_judgments = self.judgments
        self.judgments = JudgmentSpool()
        for item_index, annotator, labels, location, details in old_judgments:
            extra = transform(item_index, details.extra or {}) or None
            self.judgments.append((item_index, annotator, labels, location, details._replace(extra=extra)))

    def add_problem(self, location: str, message: str) -> None:
        if len(self.problems) >= MAX_PROBLEMS:
            raise UserError(f"Reading stopped after {MAX_PROBLEMS:,} problems.")
        self.problems.append(FileProblem(self.full_name, location, message))

    def add_rows(self, rows: Iterable[tuple[str, T]], add_row: Callable[[str, T], None]) -> None:
        """Call `add_row(location, row)` for each of `rows`. Record a `UserError` as a problem and continue."""
        for row_count, (location, row) in enumerate(rows, 1):
            try:
                add_row(location, row)
            except UserError as error:
                self.add_problem(location, error.message)
            if row_count % 100 == 1:
                self.on_progress()
                if max(row_count, len(self.judgments)) > MAX_ROWS:
                    raise UserError(f"There are more than {MAX_ROWS:,} rows or judgments. Split the file into several.")


def validate_item(item: ItemRecord) -> ItemRecord:
    lengths = [len(text) for _, text in item.texts]
    lengths.append(len(item.context_fields.context))
    if max(lengths) > MAX_TEXT_LENGTH:
        raise UserError(f"A text has {max(lengths):,} characters, and the limit is {MAX_TEXT_LENGTH:,}.")
    check_nesting(item.metadata)
    return item


def hash_texts(texts: list[list[str]]) -> str:
    """Return the key of an item whose text stands for its id. See `Corpus.has_text_keys`."""
    if not texts:
        raise UserError("The text is missing, and it stands for the id.")
    words = [normalize("NFC", text).split() for _, text in texts]
    return sha256(str(words).encode()).hexdigest()[:32]


def has_same_words(texts: list[list[str]], other_texts: list[list[str]]) -> bool:
    """Ignore whitespace, Unicode normalization, field names and field order, which other programs often change."""
    return _split_into_words(texts) == _split_into_words(other_texts)


def _split_into_words(texts: list[list[str]]) -> list[list[str]]:
    return sorted(normalize("NFC", text).split() for _, text in texts)
