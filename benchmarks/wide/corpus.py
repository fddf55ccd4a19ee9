"""Generates a synthetic corpus as CSV files to import."""

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from taxonomy import loaders

_SPLITS = ["train"] * 6 + ["dev"] + ["test"] * 3


@dataclass(frozen=True)
class CorpusDimensions:
    item_count: int
    votes_per_item: int
    annotator_count: int
    label_count: int
    words_per_item: int
    # With "set", each vote has up to six labels. With "scale", the labels are points.
    shape: str = "single"


# Named projects whose shapes differ from MD-Agreement's.
PRESET_DIMENSIONS = {
    "sets": CorpusDimensions(2800, 3, 200, 28, 25, "set"),
    "sets-10x": CorpusDimensions(28_000, 3, 2000, 28, 25, "set"),
    "scale": CorpusDimensions(2000, 5, 150, 11, 25, "scale"),
    "labels-200": CorpusDimensions(10_400, 5, 800, 200, 25),
    "labels-500": CorpusDimensions(10_400, 5, 800, 500, 25),
    "crowd": CorpusDimensions(500, 100, 5000, 3, 25),
    "long-texts": CorpusDimensions(1000, 5, 75, 2, 3000),
}


def write_corpus(directory: Path, dimensions: CorpusDimensions) -> Path:
    """Write a CSV file with one row per vote, which includes the item's text."""
    generator = np.random.default_rng(0)
    vocabulary = np.array([f"w{index:x}" for index in range(20_000)])
    path = directory / "votes.csv"
    with path.open("w") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "annotator", "label", "text", "split", "topic"])
        for batch_start in range(0, dimensions.item_count, 1000):
            keys = range(batch_start, min(batch_start + 1000, dimensions.item_count))
            word_indexes = generator.zipf(1.2, (len(keys), dimensions.words_per_item)) % len(vocabulary)
            item_words = vocabulary[word_indexes].tolist()
            vote_shape = (len(keys), dimensions.votes_per_item)
            true_labels = generator.integers(dimensions.label_count, size=(len(keys), 1))
            random_labels = generator.integers(dimensions.label_count, size=vote_shape)
            item_labels = np.where(generator.random(vote_shape) < 0.35, random_labels, true_labels).tolist()
            # An item's strides sum to at most annotator_count, so its annotators are distinct modulo that count.
            max_stride = dimensions.annotator_count // dimensions.votes_per_item
            offsets = generator.integers(1, max_stride + 1, vote_shape).cumsum(axis=1)
            base_indexes = generator.integers(dimensions.annotator_count, size=true_labels.shape)
            item_annotators = ((base_indexes + offsets) % dimensions.annotator_count).tolist()
            for key, words, annotators, labels in zip(keys, item_words, item_annotators, item_labels, strict=True):
                item_cells = (" ".join(words), _SPLITS[key % 10], f"t{key % 7}")
                for annotator, label in zip(annotators, labels, strict=True):
                    writer.writerow((key, f"a{annotator}", _format_answer(label, dimensions, generator), *item_cells))
    return path


def _format_answer(label: int, dimensions: CorpusDimensions, generator: np.random.Generator) -> str:
    if dimensions.shape == "scale":
        return str(label)
    labels = {label}
    if dimensions.shape == "set":
        labels.update(generator.integers(dimensions.label_count, size=generator.integers(1, 6)).tolist())
    return "|".join(f"l{index}" for index in sorted(labels))


def write_pilot(directory: Path, item_keys: list[str]) -> Path:
    """Write a CSV file in which two annotators give a reason for every tenth item."""
    generator = np.random.default_rng(0)
    reasons = list(loaders.load_guideline("disagreement").labels_by_key)[:3]
    path = directory / "pilot.csv"
    with path.open("w") as file:
        writer = csv.writer(file)
        writer.writerow(("id", "annotator", "label"))
        for key in item_keys[::10]:
            for annotator in ("p", "q"):
                writer.writerow((key, annotator, reasons[generator.integers(3)]))
    return path
