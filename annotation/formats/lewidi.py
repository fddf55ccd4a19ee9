"""Read the JSON of the Learning With Disagreements shared tasks: an object that maps ids to texts and votes."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

from annotation.formats import json_values
from annotation.formats.corpus import (
    ANONYMOUS_ANNOTATOR,
    EMPTY_DETAILS,
    Corpus,
    ItemRecord,
    JudgmentDetails,
    JudgmentTuple,
)
from annotation.formats.values import infer_split_from_name, parse_labels, parse_name, parse_split, parse_texts
from taxonomy.errors import UserError
from taxonomy.guideline import Shape

# Fields that this module parses, or that are derived from the votes. All others become item metadata.
RESERVED_FIELDS = {
    "text",
    "split",
    "annotators",
    "annotations",
    "annotation task",
    "other_info",
    "soft_label",
    "number of annotations",
    "number of annotators",
}
# ConvAbuse's text is a JSON string with these keys. The value “_” pads a dialogue with fewer turns.
CONVABUSE_TURN_FIELDS = ["prev_agent", "prev_user", "agent", "user"]


def is_lewidi_entry(entry: Any) -> bool:
    return isinstance(entry, dict) and ("annotation task" in entry or {"text", "annotations"} <= set(entry))


def read_entries(corpus: Corpus, entries: Iterable[tuple[str, Any]]) -> None:
    corpus.layout = "LeWiDi"
    corpus.has_fixed_layout = True
    rows = ((f"item {key[:200]}", (key, entry)) for key, entry in entries)
    corpus.add_rows(rows, partial(_add_entry, corpus, infer_split_from_name(corpus.stem)))


def _add_entry(corpus: Corpus, default_split: str, location: str, member: tuple[str, Any]) -> None:
    raw_key, entry = member
    key = parse_name(raw_key, "id")
    if not isinstance(entry, dict):
        raise UserError("Expected an object with a text and its annotations.")
    corpus.title = corpus.title or str(entry.get("annotation task") or "").capitalize()
    split = parse_split(entry.get("split")) or default_split
    if split and not key.startswith(f"{split}/"):
        key = f"{split}/{key}"
    annotators = _parse_list(entry.get("annotators"))
    metadata = _extract_metadata(entry)
    votes = _parse_votes(entry, annotators)
    groups = _parse_list(metadata.pop("annotators group", None))
    details_by_annotator = _pop_explanations(metadata, annotators, votes)
    item = ItemRecord(parse_name(key, "id"), split, _parse_texts(entry.get("text")), metadata, location)
    item_index = corpus.add_item(item)
    if groups:
        _add_groups(corpus, annotators or [annotator for annotator, _ in votes], groups)

    judgments: list[JudgmentTuple] = []
    has_label_sets = False
    for annotator, answer in votes:
        labels = _parse_labels_cached(answer) if isinstance(answer, str) else parse_labels(answer)
        if labels:
            name = _parse_annotator_name(str(annotator))
            judgments.append((item_index, name, labels, location, details_by_annotator.get(name, EMPTY_DETAILS)))
            if len(labels) > 1:
                has_label_sets = True
    corpus.judgments.extend(judgments)
    if has_label_sets:
        corpus.shape = Shape.SET


def _add_groups(corpus: Corpus, annotators: list[Any], groups: list[Any]) -> None:
    for annotator, group in zip(annotators, groups, strict=False):
        if group:
            name = _parse_annotator_name(str(annotator))
            corpus.groups[name] = parse_name(group, "group")


def _parse_texts(text: Any) -> list[list[str]]:
    if isinstance(text, str) and text.startswith('{"prev_agent"'):
        with suppress(UserError):
            text = json_values.parse_json(text)
    if not isinstance(text, dict):
        return parse_texts("text", text)
    if list(text) == CONVABUSE_TURN_FIELDS:
        turns = [{"speaker": name.removeprefix("prev_"), "text": turn or ""} for name, turn in text.items()]
        previous_turns = [turn for turn in turns[:-1] if turn["text"] != "_"]
        return parse_texts("text", [*previous_turns, turns[-1]])
    return [field for name, value in text.items() for field in parse_texts(name, value)]


def _extract_metadata(entry: dict[str, Any]) -> dict[str, Any]:
    other_info = entry.get("other_info") or {}
    if not isinstance(other_info, dict):
        other_info = {"other_info": other_info}
    return other_info | {field: value for field, value in entry.items() if field not in RESERVED_FIELDS}


def _parse_votes(entry: dict[str, Any], annotators: list[Any]) -> list[tuple[Any, Any]]:
    """Return (annotator, answer) pairs. `annotations` is a dict by annotator, or a list parallel to `annotators`."""
    annotations = entry.get("annotations")
    if not isinstance(annotations, dict):
        answers = _parse_list(annotations)
        if not annotators and isinstance(annotations, list) and not any(isinstance(vote, dict) for vote in answers):
            return [(ANONYMOUS_ANNOTATOR, answer) for answer in answers]
        if answers and len(annotators) != len(answers):
            raise UserError(f"There are {len(answers)} annotations from {len(annotators)} annotators.")
        return list(zip(annotators, answers, strict=False))
    # Commas separate one annotator's labels, unless the complete answer is a key of `soft_label`.
    declared_labels = entry["soft_label"] if isinstance(entry.get("soft_label"), dict) else ()
    votes = []
    for annotator, answer in annotations.items():
        is_label_list = isinstance(answer, str) and "," in answer and answer not in declared_labels
        votes.append((annotator, answer.split(",") if is_label_list else answer))
    return votes


def _pop_explanations(
    metadata: dict[str, Any], annotators: list[Any], votes: list[tuple[Any, Any]]
) -> dict[str, JudgmentDetails]:
    """Move `explanations` from `metadata` to the annotators' notes, so that they are hidden like the votes.

    This needs one explanation per entry of `annotators`, or one per label in `votes`.
    """
    explanations = metadata.get("explanations")
    if not (isinstance(explanations, list) and explanations):
        return {}
    authors = annotators
    if len(explanations) != len(authors):
        authors = [annotator for annotator, answer in votes for _ in parse_labels(answer)]
    if len(explanations) != len(authors) or ANONYMOUS_ANNOTATOR in authors:
        return {}
    del metadata["explanations"]
    notes_by_annotator = defaultdict(list)
    for author, explanation in zip(authors, explanations, strict=True):
        if explanation:
            notes_by_annotator[_parse_annotator_name(str(author))].append(str(explanation).strip())
    return {name: JudgmentDetails(note="\n".join(notes)) for name, notes in notes_by_annotator.items()}


def _parse_list(value: Any) -> list[Any]:
    if isinstance(value, list):
        return value
    return [] if value in (None, "") else str(value).split(",")


# Cached, because the same few labels and annotator names recur in every item.
_parse_labels_cached = lru_cache(maxsize=1024)(parse_labels)


@lru_cache(maxsize=8192)
def _parse_annotator_name(name: str) -> str:
    return parse_name(name, "annotator")
