"""Reads a layer's items in batches, as the examples of a snapshot."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from itertools import chain
from sys import intern
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet

from annotation.db.aggregates import JsonObjectText
from annotation.db.bulk import iter_raw_batches, parse_json
from annotation.models import Judgment, Layer, Outcome, Project
from annotation.models.layer import REASONS_LAYER
from annotation.workflow.adjudication.outcome_rules import select_counted_answers
from annotation.workflow.adjudication.outcomes import load_round_answers
from modeling.snapshot import HighlightSpan
from taxonomy.guideline import Answer, Guideline, pack_answer, unpack_answer

# A metadata field with more distinct values than this is an identifier or a measurement, not categorical.
MAX_CLASSES = 100
BATCH_SIZE = 2000


def build_answer_normalizer(guideline: Guideline) -> Callable[[str], str]:
    """Return a cached function that maps a packed answer to its primary labels, with merged labels resolved."""

    @cache
    def normalize_answer(answer: str) -> str:
        labels = guideline.resolve_merged_labels(unpack_answer(answer))
        return pack_answer(guideline.get_primary_labels(labels))

    return normalize_answer


def iter_example_fields(layer: Layer, layers: dict[str, Layer]) -> Iterator[dict[str, Any]]:
    """Yield the fields of each `Example`, which are also its stored record, in the order of the item ids."""
    outcomes = layer.outcomes.exclude(item__texts=[]).exclude(votes={})
    normalize_answer = build_answer_normalizer(layer.counted_guideline)
    spans_by_item = _load_highlight_spans(layer.project)
    reasons_guideline = layers[REASONS_LAYER].counted_guideline
    parse_reasons = cache(lambda answer: reasons_guideline.resolve_merged_labels(unpack_answer(answer)))
    normalizers = {name: build_answer_normalizer(other.counted_guideline) for name, other in layers.items()}
    other_layer_names = [name for name in layers if name != layer.name]
    categorical_fields = _find_categorical_fields(outcomes)

    # Examples with equal fields or vote counts share one dict. These dicts would otherwise use most of the memory.
    intern_fields = lru_cache(BATCH_SIZE)(dict[str, Answer])

    @lru_cache(BATCH_SIZE)
    def parse_fields(metadata: str, *final_answers: str) -> dict[str, Answer]:
        fields = [
            (f"layer:{name}", unpack_answer(normalizers[name](answer)))
            for name, answer in zip(other_layer_names, final_answers, strict=True)
            if answer
        ]
        for name, value in _parse_scalar_metadata(metadata):
            if name in categorical_fields:
                fields.append((f"field:{name}", (value,)))
        return intern_fields(tuple(fields))

    @lru_cache(BATCH_SIZE)
    def parse_vote_counts(votes: str) -> dict[str, int]:
        return _normalize_vote_counts(parse_json(votes), normalize_answer)

    item_columns = ("item_id", "item__key", "item__texts", "item__split", "item__document", "item__metadata")
    rows = outcomes.order_by("item_id").values_list(*item_columns, "final", "votes", "level")
    for batch in iter_raw_batches(rows, BATCH_SIZE):
        item_ids = [row[0] for row in batch]
        finals = {name: _load_final_answers(layers[name], item_ids) for name in {*other_layer_names, REASONS_LAYER}}
        fields = map(parse_fields, [row[5] for row in batch], *(finals[name] for name in other_layer_names))
        item_voters = _load_voters(layer, item_ids)
        answers = set(chain.from_iterable(map(dict.values, item_voters)))
        if any(normalize_answer(answer) != answer for answer in answers):
            item_voters = [{name: normalize_answer(answer) for name, answer in row.items()} for row in item_voters]
        columns = zip(batch, item_voters, finals[REASONS_LAYER], fields, strict=True)
        for (item_id, key, texts, split, document, _, final, votes, level), voters, reasons, item_fields in columns:
            yield {
                "key": key,
                "texts": tuple([text for _, text in parse_json(texts)]),
                "split": intern(split),
                "label": normalize_answer(final) or None,
                "votes": parse_vote_counts(votes),
                "level": intern(level) or None,
                "reasons": parse_reasons(reasons),
                "document": document,
                "voters": voters,
                "fields": item_fields,
                "spans": spans_by_item.get(item_id, ()),
            }


def iter_unvoted_texts(layer: Layer) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Yield the key and the texts of each item that has a text and no votes in `layer`."""
    has_votes = Exists(layer.outcomes.filter(item=OuterRef("pk")).exclude(votes={}))
    for batch in iter_raw_batches(layer.project.items.exclude(has_votes).values_list("key", "texts"), BATCH_SIZE):
        for key, stored_texts in batch:
            if texts := parse_json(stored_texts):
                yield key, tuple(text for _, text in texts)


def _load_voters(layer: Layer, item_ids: list[int]) -> list[dict[str, str]]:
    """Return the counted answers by annotator name for each of the ascending `item_ids`, without anonymous votes."""
    round_ids = list(layer.rounds.values_list("pk", flat=True))
    judgments = Judgment.objects.counted().filter(round__in=round_ids, item__gte=item_ids[0], item__lte=item_ids[-1])
    voters = JsonObjectText("annotator__name", "answer", filter=Q(annotator__is_anonymous=False))
    rows = judgments.values("round", "item").annotate(voters=voters).values_list("round", "item", "voters")
    voters_by_item: dict[int, dict[str, str]] = {}
    multi_round_item_ids = set()
    for batch in iter_raw_batches(rows, BATCH_SIZE):
        for _, item_id, round_voters in batch:
            if item_id in voters_by_item:
                multi_round_item_ids.add(item_id)
            voters_by_item[item_id] = parse_json(round_voters) or {}
    if multi_round_item_ids:
        names = dict(layer.project.annotators.filter(is_anonymous=False).values_list("pk", "name"))
        for item_id, round_answers in load_round_answers(layer, sorted(multi_round_item_ids)).items():
            answers = select_counted_answers(round_answers, layer.by_majority)
            voters_by_item[item_id] = {names[pk]: answer for pk, answer in answers.items() if pk in names}
    return [voters_by_item.get(item_id, {}) for item_id in item_ids]


def _load_final_answers(layer: Layer, item_ids: list[int]) -> list[str]:
    """Return the packed final answer, or "", for each of the ascending `item_ids`."""
    rows = layer.outcomes.filter(item__gte=item_ids[0], item__lte=item_ids[-1]).order_by("item_id")
    answers: dict[int, str] = {}
    for batch in iter_raw_batches(rows.values_list("item_id", "final"), BATCH_SIZE):
        answers.update(batch)
    return [answers.get(item_id, "") for item_id in item_ids]


def _normalize_vote_counts(vote_counts: dict[str, int], normalize_answer: Callable[[str], str]) -> dict[str, int]:
    normalized_counts: dict[str, int] = {}
    for answer, count in vote_counts.items():
        normalized_answer = normalize_answer(answer)
        normalized_counts[normalized_answer] = normalized_counts.get(normalized_answer, 0) + count
    return normalized_counts


def _find_categorical_fields(outcomes: QuerySet[Outcome]) -> set[str]:
    values_by_field: defaultdict[str, set[str]] = defaultdict(set)
    for batch in iter_raw_batches(outcomes.values_list("item__metadata"), BATCH_SIZE):
        for (metadata,) in set(batch):
            for name, value in _parse_scalar_metadata(metadata):
                if len(values_by_field[name]) <= MAX_CLASSES:
                    values_by_field[name].add(value)
    return {name for name, values in values_by_field.items() if 1 < len(values) <= MAX_CLASSES}


def _parse_scalar_metadata(metadata: str) -> list[tuple[str, str]]:
    pairs = parse_json(metadata).items()
    return [(name, str(value)) for name, value in pairs if isinstance(value, (str, int, float)) and value != ""]


def _load_highlight_spans(project: Project) -> dict[int, tuple[HighlightSpan, ...]]:
    """Return each item's distinct highlights as (text, "layer:label", annotator count)."""
    judgments = Judgment.objects.counted().filter(round__layer__project=project, highlights__isnull=False)
    rows = judgments.values_list("item", "annotator", "round__layer__name", "highlights")
    annotators_by_item: defaultdict[int, defaultdict[tuple[str, str], set[int]]] = defaultdict(lambda: defaultdict(set))
    successors_by_layer = {layer.name: layer.counted_guideline.successors for layer in project.layers.all()}
    for item_id, annotator_id, layer_name, highlights in rows:
        for highlight in highlights or ():
            label = successors_by_layer[layer_name].get(highlight["label"], highlight["label"])
            annotators_by_item[item_id][highlight["text"], f"{layer_name}:{label}"].add(annotator_id)
    spans_by_item = {}
    for item_id, annotators_by_span in annotators_by_item.items():
        spans = [(text, label, len(annotator_ids)) for (text, label), annotator_ids in annotators_by_span.items()]
        spans_by_item[item_id] = tuple(sorted(spans))
    return spans_by_item
