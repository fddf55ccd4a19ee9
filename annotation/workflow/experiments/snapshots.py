"""Builds and stores the immutable snapshot of a project's data that an experiment trains on."""

import os
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import replace
from operator import attrgetter
from sys import intern
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from annotation.db.transactions import open_read_transaction
from annotation.models import Layer, Project
from annotation.models.layer import REASONS_LAYER, VOTES_LAYER
from annotation.models.project import check_no_pending_import
from annotation.workflow.experiments.snapshot_examples import iter_example_fields, iter_unvoted_texts
from annotation.workflow.statistics.random_sample import find_random_sample
from modeling import recipes
from modeling.plan import ExperimentConfig
from modeling.snapshot import Example, ReasonSample, Snapshot, compute_data_hash, encode_json
from taxonomy.errors import UserError
from taxonomy.guideline import Guideline, Label, Shape, unpack_answer

WRITE_BATCH_SIZE = 500
_NO_VOTES_MESSAGE = (
    "“{}” trains a model on the task itself, and the project has only the reasons for disagreeing on it. Import the "
    "task’s votes, or one gold label for each item, as a table of ids and labels into the layer “votes”. "
    "“Suggest reasons” needs the reasons alone."
)


def build_snapshot(project: Project, config: ExperimentConfig) -> Snapshot:
    recipe = recipes.get_recipe(config.recipe)
    layers = {layer.name: layer for layer in project.layers.all()}
    reasons_layer = layers[REASONS_LAYER]
    is_reasons_recipe = config.recipe == recipes.REASONS_RECIPE_NAME
    trains_on_reason_sets = config.layer == REASONS_LAYER and reasons_layer.counted_guideline.shape == Shape.SET
    needs_votes = config.layer == VOTES_LAYER or (trains_on_reason_sets and not recipe.supports_sets)
    if needs_votes and not is_reasons_recipe and VOTES_LAYER not in layers and reasons_layer.outcomes.exists():
        raise UserError(_NO_VOTES_MESSAGE.format(recipe.title))
    with_unvoted = recipe.reads_unvoted or (trains_on_reason_sets and is_reasons_recipe)
    if not is_reasons_recipe:
        return build_layer_snapshot(project, config.layer, with_unvoted)
    with open_read_transaction():
        snapshot = build_layer_snapshot(project, config.layer, with_unvoted)
        return replace(snapshot, reason_sample=_build_reason_sample(reasons_layer))


@open_read_transaction()
def build_layer_snapshot(project: Project, layer_name: str = VOTES_LAYER, with_unvoted: bool = False) -> Snapshot:
    layers = _load_layers(project, layer_name)
    layer = layers[layer_name]
    answers: set[str] = set()
    examples = []
    for fields in _collect_answers(iter_example_fields(layer, layers), answers):
        # Without interning, each vote would hold its own two strings.
        fields["voters"] = {intern(name): intern(answer) for name, answer in fields["voters"].items()}
        examples.append(Example(**fields))
    unvoted = [Example.from_texts(*entry) for entry in iter_unvoted_texts(layer)] if with_unvoted else []
    # Sort by key, so that the same data gives the same bytes on any database.
    return replace(
        _build_empty_snapshot(layer, layers[REASONS_LAYER], answers),
        examples=tuple(sorted(examples, key=attrgetter("key"))),
        unvoted=tuple(sorted(unvoted, key=attrgetter("key"))),
    )


@open_read_transaction()
def write_votes_snapshot(project: Project, file: IO[bytes]) -> None:
    """Write the bytes of `build_layer_snapshot(project, with_unvoted=True)`, with only the item keys in memory."""
    layers = _load_layers(project, VOTES_LAYER)
    layer = layers[VOTES_LAYER]
    answers: set[str] = set()
    with TemporaryFile(buffering=2**20) as spool:
        records = _collect_answers(iter_example_fields(layer, layers), answers)
        examples = _spool_sorted_json(((record["key"], record) for record in records), spool)
        unvoted = _spool_sorted_json(((entry[0], entry) for entry in iter_unvoted_texts(layer)), spool)
        file.writelines(_build_empty_snapshot(layer, layers[REASONS_LAYER], answers).iter_bytes(examples, unvoted))


def store_snapshot(project: Project, snapshot: Snapshot) -> tuple[str, str]:
    """Return the storage name and the data hash. Experiments with the same hash share one file."""
    data = snapshot.to_bytes()
    data_hash = compute_data_hash(data)
    name = f"projects/{project.pk}/snapshots/{data_hash}.json"
    if not (default_storage.exists(name) and default_storage.size(name) == len(data)):
        name = default_storage.save(name, ContentFile(data))
    return name, data_hash


def _build_reason_sample(layer: Layer) -> ReasonSample:
    try:
        sample = find_random_sample(layer, assume_random=True)
    except UserError as error:
        return {"strata": [], "labels": {}, "is_assumed_random": False, "refusal": str(error)}
    key_by_id = dict(layer.project.items.values_list("pk", "key"))

    def list_keys(item_ids: list[int]) -> list[str]:
        return sorted(key_by_id[item_id] for item_id in item_ids)

    return {
        "strata": [
            {"sample": list_keys(stratum.sample_ids), "others": list_keys(stratum.other_ids)}
            for stratum in sample.strata.values()
        ],
        "labels": {key_by_id[item_id]: labels for item_id, labels in sample.labels_by_item.items()},
        "is_assumed_random": sample.is_assumed_random,
        "refusal": "",
    }


def _load_layers(project: Project, layer_name: str) -> dict[str, Layer]:
    check_no_pending_import(project.pk)
    layers = {layer.name: layer for layer in project.layers.all()}
    if layer_name not in layers:
        raise UserError(f"The project has no {layer_name} to train on. Import some first.")
    return layers


def _collect_answers(examples: Iterable[dict[str, Any]], answers: set[str]) -> Iterator[dict[str, Any]]:
    """Yield `examples`, and add their final labels and votes to `answers`."""
    for example in examples:
        answers.add(example["label"] or "")
        answers.update(example["votes"])
        yield example


def _build_empty_snapshot(layer: Layer, reasons_layer: Layer, answers: set[str]) -> Snapshot:
    """Return a snapshot without its examples, whose packed answers are `answers`."""
    if not answers:
        raise UserError(f"No item has both a text and {layer.name}, so there is nothing to train on.")
    final_reasons = reasons_layer.outcomes.filter(final__gt="")
    reasons = reasons_layer.counted_guideline if final_reasons.exists() else None
    task = _build_task_guideline(layer.counted_guideline, answers)
    return Snapshot(task, reasons, (), final_reasons.filter(by_model=True).count())


def _build_task_guideline(guideline: Guideline, answers: set[str]) -> Guideline:
    """Reduce `guideline` to its classes. A retired label is a class only if one of `answers` has it."""
    used_keys = {key for answer in answers for key in unpack_answer(answer)}
    labels = tuple(
        Label(key=label.key, name=label.name, retired=label.retired)
        for label in guideline.labels
        if label.key in used_keys or not label.retired
    )
    return Guideline(title=guideline.title, shape=guideline.shape, positive=guideline.positive, labels=labels)


def _spool_sorted_json(entries: Iterable[tuple[str, object]], spool: IO[bytes]) -> Iterator[bytes]:
    """Write the values of `entries` to `spool` now. The result yields a JSON list's content, sorted by key."""
    keys = []
    offsets = array("q", [spool.tell()])
    for key, value in entries:
        keys.append(key)
        offsets.append(offsets[-1] + spool.write(encode_json(value)))
    spool.flush()
    order = np.argsort(np.array(keys, dtype=object), kind="stable")

    def read_values() -> Iterator[bytes]:
        descriptor = spool.fileno()
        for start in range(0, len(order), WRITE_BATCH_SIZE):
            indexes = order[start : start + WRITE_BATCH_SIZE].tolist()
            values = [os.pread(descriptor, offsets[index + 1] - offsets[index], offsets[index]) for index in indexes]
            yield (b"," if start else b"") + b",".join(values)

    return read_values()
