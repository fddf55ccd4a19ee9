"""The immutable input data of one experiment, and its JSON file format."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from hashlib import sha256
from typing import Any, NotRequired, Self, TypedDict

import orjson

from taxonomy.errors import UserError
from taxonomy.guideline import Answer, Guideline, Shape

# Formats 2 and 3 have the same keys. They differ in the generated split: see `modeling.data.splits`.
FORMAT_VERSION = 3

# The highlighted text, its label as "layer:key", and the number of annotators who highlighted it.
HighlightSpan = tuple[str, str, int]


class ExampleRecord(TypedDict):
    """The stored form of an `Example`. Format 1 has no `voters`, `fields` or `spans`."""

    key: str
    texts: Sequence[str]
    split: str
    label: str | None
    votes: dict[str, int]
    level: str | None
    reasons: Sequence[str]
    document: NotRequired[str]
    voters: NotRequired[dict[str, str]]
    fields: NotRequired[dict[str, tuple[str, ...]]]
    spans: NotRequired[Sequence[HighlightSpan]]


class ReasonStratum(TypedDict):
    """Item keys."""

    sample: list[str]
    others: list[str]


class ReasonSample(TypedDict):
    """The random sample among the items whose reasons people gave."""

    # Empty if there is none.
    strata: list[ReasonStratum]
    # By item key: each reason's fraction of the item. An unresolved item is divided among its annotators' answers.
    labels: dict[str, dict[str, float]]
    # Whether the items were imported, so that how they were chosen is unknown.
    is_assumed_random: bool
    # Why `strata` is empty.
    refusal: str


class SnapshotDocument(TypedDict):
    """The schema of a snapshot file. Any change to it changes every data hash, and needs a new `FORMAT_VERSION`."""

    format: int
    task: dict[str, Any]  # A serialized `Guideline`, as is `reasons`.
    reasons: dict[str, Any] | None
    reasons_by_model: NotRequired[int]
    examples: list[ExampleRecord]
    unvoted: NotRequired[list[tuple[str, Sequence[str]]]]  # The key and the texts of each item.
    reason_sample: NotRequired[ReasonSample]  # Only for the recipe that estimates reasons.


_EXAMPLE_RECORD_KEYS = frozenset(ExampleRecord.__annotations__)


@dataclass(frozen=True)
class Example:
    key: str
    texts: tuple[str, ...]
    split: str
    label: str | None  # None if the votes are tied or unresolved. A label set is packed into one string.
    votes: dict[str, int]
    level: str | None
    # The final primary subtype and any secondary, or a label set. Use `Snapshot.get_reasons` for counting.
    reasons: tuple[str, ...]
    document: str = ""
    voters: dict[str, str] = field(default_factory=dict)  # Each annotator's answer, by name. No anonymous vote.
    # Targets for auxiliary tasks only. The keys of `fields` are "layer:NAME" or "field:NAME".
    fields: dict[str, tuple[str, ...]] = field(default_factory=dict, compare=False)
    spans: tuple[HighlightSpan, ...] = field(default=(), compare=False)

    @classmethod
    def from_texts(cls, key: str, texts: tuple[str, ...]) -> Self:
        return cls(key, texts, split="", label=None, votes={}, level=None, reasons=())

    @classmethod
    def from_record(cls, record: ExampleRecord) -> Self:
        if not record.keys() <= _EXAMPLE_RECORD_KEYS:
            raise ValueError(f"Unknown example keys: {sorted(record.keys() - _EXAMPLE_RECORD_KEYS)}")
        return cls(
            key=record["key"],
            texts=tuple(record["texts"]),
            split=record["split"],
            label=record["label"],
            votes=record["votes"],
            level=record["level"],
            reasons=tuple(record["reasons"]),
            document=record.get("document", ""),
            voters=record.get("voters", {}),
            fields={name: tuple(values) for name, values in record.get("fields", {}).items()},
            spans=tuple([(text, label, count) for text, label, count in record.get("spans", ())]),
        )

    def to_record(self) -> ExampleRecord:
        return {
            "key": self.key,
            "texts": self.texts,
            "split": self.split,
            "label": self.label,
            "votes": self.votes,
            "level": self.level,
            "reasons": self.reasons,
            "document": self.document,
            "voters": self.voters,
            "fields": self.fields,
            "spans": self.spans,
        }

    @property
    def has_anonymous_votes(self) -> bool:
        return sum(self.votes.values()) > len(self.voters)

    @property
    def is_agreed(self) -> bool:
        return self.level in ("A++", "A+")


@dataclass(frozen=True)
class Snapshot:
    task: Guideline
    reasons: Guideline | None
    examples: tuple[Example, ...]
    reasons_by_model: int = 0  # The number of final reasons that are model-labelled.
    unvoted: tuple[Example, ...] = ()  # Items that are predicted but not scored.
    format_version: int = FORMAT_VERSION
    reason_sample: ReasonSample | None = field(default=None, compare=False)

    @property
    def labels(self) -> tuple[str, ...]:
        """The task's label keys, in the column order of every target and probability matrix."""
        return tuple(self.task.labels_by_key)

    def replace_reasons(self, later_snapshot: "Snapshot") -> Self:
        """Return a copy with the same items and votes, and the reasons and label names of `later_snapshot`."""
        reasons_by_key = {example.key: example.reasons for example in later_snapshot.examples}
        return replace(
            self,
            task=later_snapshot.task if later_snapshot.labels == self.labels else self.task,
            reasons=later_snapshot.reasons,
            examples=tuple(replace(example, reasons=reasons_by_key.get(example.key, ())) for example in self.examples),
            reasons_by_model=later_snapshot.reasons_by_model,
        )

    @property
    def has_reason_sets(self) -> bool:
        return self.reasons is not None and self.reasons.shape == Shape.SET

    def get_reasons(self, example: Example) -> Answer:
        """Return the reasons that `example` counts under: every member of a set, or else the primary reason."""
        if self.reasons is None:
            return ()
        keys = example.reasons if self.has_reason_sets else example.reasons[:1]
        # A reason from an earlier guideline version may no longer be a label.
        return tuple(key for key in keys if key in self.reasons.labels_by_key)

    def get_categories(self, example: Example) -> Answer:
        if self.reasons is None:
            return ()
        return tuple(dict.fromkeys(map(self.reasons.get_category, self.get_reasons(example))))

    @property
    def category_names(self) -> dict[str, str]:
        """Display names by category key. In a scheme with no categories, each label is a category."""
        if self.reasons is None:
            return {}
        return {category.key: category.name for category in self.reasons.categories or self.reasons.labels}

    def to_bytes(self) -> bytes:
        document: SnapshotDocument = {
            "format": self.format_version,
            "task": self.task.model_dump(mode="json"),
            "reasons": self.reasons.model_dump(mode="json") if self.reasons else None,
            "reasons_by_model": self.reasons_by_model,
            "examples": [example.to_record() for example in self.examples],
            "unvoted": [(example.key, example.texts) for example in self.unvoted],
        }
        if self.reason_sample:
            document["reason_sample"] = self.reason_sample
        return encode_json(document)

    def iter_bytes(self, examples: Iterable[bytes], unvoted: Iterable[bytes]) -> Iterator[bytes]:
        """Yield the parts of `to_bytes`, with the contents of the two lists replaced by the given encoded parts."""
        # In sorted order, "examples" is the first key and "unvoted" is the last.
        start, end = b'{"examples":[', b"]}"
        yield start
        yield from examples
        yield replace(self, examples=(), unvoted=()).to_bytes().removeprefix(start).removesuffix(end)
        yield from unvoted
        yield end

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        try:
            document: SnapshotDocument = orjson.loads(data)
            if document["format"] > FORMAT_VERSION:
                raise UserError(
                    f"The snapshot has format {document['format']}, and this version of Dissensus reads up to "
                    f"format {FORMAT_VERSION}. Use the version that wrote it."
                )
            return cls(
                task=Guideline.model_validate(document["task"]),
                reasons=Guideline.model_validate(document["reasons"]) if document["reasons"] else None,
                examples=tuple(map(Example.from_record, document["examples"])),
                reasons_by_model=document.get("reasons_by_model", 0),
                unvoted=tuple(Example.from_texts(key, tuple(texts)) for key, texts in document.get("unvoted", ())),
                format_version=document["format"],
                reason_sample=document.get("reason_sample"),
            )
        except (AttributeError, KeyError, TypeError, ValueError):
            raise UserError("The file is not a Dissensus snapshot, or it is damaged.") from None


def encode_json(value: object) -> bytes:
    # Sorted keys make the data hash independent of insertion order.
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS)


def compute_data_hash(data: bytes) -> str:
    return sha256(data).hexdigest()
