"""Write the JSON of the Learning With Disagreements shared task, in its 2025 layout."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import IO, Any, NamedTuple

import orjson

from taxonomy.guideline import Answer, Guideline, Shape


class LewidiEntry(NamedTuple):
    key: str
    split: str
    texts: list[list[str]]
    votes: dict[str, Answer]
    final: Answer
    other_info: dict[str, Any]


def write_entries(file: IO[bytes], guideline: Guideline, labels: Sequence[str], entries: Iterable[LewidiEntry]) -> None:
    """Write one entry per line, so that only one is in memory at a time."""
    file.write(b"{")
    separator = b"\n"
    for entry in entries:
        # Strip the braces of a single-member object.
        member = orjson.dumps({entry.key: _serialize_entry(entry, guideline, labels)})[1:-1]
        file.write(separator + member)
        separator = b",\n"
    file.write(b"\n}\n")


def _serialize_entry(entry: LewidiEntry, guideline: Guideline, labels: Sequence[str]) -> dict[str, Any]:
    texts = dict(entry.texts)
    other_info = dict(entry.other_info)
    counts = Counter(key for answer in entry.votes.values() for key in guideline.get_primary_labels(answer))
    return {
        "annotation task": guideline.title,
        "text": texts.get("text", "") if set(texts) <= {"text"} else texts,
        "number of annotators": len(entry.votes),
        "annotators": ",".join(entry.votes),
        "number of annotations": sum(map(len, entry.votes.values())),
        "annotations": {annotator: _format_answer(answer) for annotator, answer in entry.votes.items()},
        "hard_label": _format_answer(entry.final),
        "soft_label": {key: _build_soft_label(counts[key], len(entry.votes), guideline.shape) for key in labels},
        "split": entry.split,
        "lang": other_info.pop("lang", ""),
        "other_info": other_info,
    }


def _build_soft_label(label_count: int, vote_count: int, shape: Shape) -> float | dict[str, float]:
    """In a set, each label is a binary question with a distribution of its own."""
    if shape == Shape.SET:
        return {"0": (vote_count - label_count) / vote_count, "1": label_count / vote_count}
    return label_count / vote_count


def _format_answer(answer: Answer) -> str | Answer:
    """Join the labels with commas, as LeWiDi does, unless a label contains a comma."""
    return answer if any("," in key for key in answer) else ",".join(answer)
