"""Training, dev and test items: the corpus's own splits, or generated ones where it has none."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b

from modeling.data.text import clean_text
from modeling.snapshot import Example, Snapshot
from taxonomy.guideline import Shape, unpack_answer

SPLIT_SHARES = {"train": 0.7, "dev": 0.1, "test": 0.2}
# Independent of the run's seed, because all runs of an experiment must have the same test items.
_SPLIT_HASH_KEY = b"split 1"


@dataclass(frozen=True)
class Splits:
    train: list[Example]
    dev: list[Example]
    test: list[Example]
    is_generated: bool
    unvoted: tuple[Example, ...] = ()

    @property
    def examples_to_predict(self) -> list[Example]:
        """Includes the test items with no final label, because they may get one later."""
        return [*self.test, *self.unvoted]


def build_splits(snapshot: Snapshot) -> Splits:
    examples = snapshot.examples
    is_generated = not any(example.split for example in examples)
    if is_generated:
        positions = _compute_stratified_positions(examples, snapshot.format_version)
        split_names = [_get_split_name(position) for position in positions]
    else:
        split_names = [example.split for example in examples]
    examples_by_split: defaultdict[str, list[Example]] = defaultdict(list)
    for name, example in zip(split_names, examples, strict=True):
        examples_by_split[name].append(example)
    return Splits(
        train=examples_by_split["train"],
        dev=examples_by_split["dev"],
        test=examples_by_split["test"],
        is_generated=is_generated,
        unvoted=snapshot.unvoted,
    )


def build_folds(snapshot: Snapshot, fold_count: int) -> list[Splits]:
    """Put each item in the test split of one fold. A fold's dev positions follow its test positions, cyclically."""
    folds = [Splits(train=[], dev=[], test=[], is_generated=True, unvoted=snapshot.unvoted) for _ in range(fold_count)]
    stratified_examples: Sequence[Example] = snapshot.examples
    if snapshot.task.shape == Shape.SET:
        stratified_examples = _relabel_by_rarest_label(snapshot.examples)
    positions = _compute_stratified_positions(stratified_examples, snapshot.format_version)
    for example, position in zip(snapshot.examples, positions, strict=True):
        for fold_index, fold in enumerate(folds):
            test_end = (fold_index + 1) / fold_count
            if int(fold_count * position) == fold_index:
                fold.test.append(example)
            elif (position - test_end) % 1 < SPLIT_SHARES["dev"]:
                fold.dev.append(example)
            else:
                fold.train.append(example)
    return folds


def filter_labelled(examples: Sequence[Example]) -> list[Example]:
    return [example for example in examples if example.label is not None]


def select_scorable(examples: Sequence[Example]) -> list[Example]:
    """Return the examples that have vote shares, ties included. Soft scores and the temperature use all of them."""
    return [example for example in examples if example.votes or example.label is not None]


def find_leaked_examples(splits: Splits) -> list[Example]:
    """Return the test items whose text is also that of a training item."""
    train_hashes = set(map(_hash_texts, select_scorable(splits.train)))
    return [example for example in select_scorable(splits.test) if _hash_texts(example) in train_hashes]


def _relabel_by_rarest_label(examples: Sequence[Example]) -> list[Example]:
    """Replace each label set by its rarest label. Strata of one item would not spread a rare label over the folds."""
    label_counts = Counter(label for example in examples for label in unpack_answer(example.label or ""))
    relabelled_examples = []
    for example in examples:
        labels = sorted(unpack_answer(example.label or ""))
        rarest_label = min(labels, key=label_counts.__getitem__, default=None)
        relabelled_examples.append(replace(example, label=rarest_label))
    return relabelled_examples


def _get_split_name(position: float) -> str:
    if position < SPLIT_SHARES["test"]:
        return "test"
    if position >= 1 - SPLIT_SHARES["dev"]:
        return "dev"
    return "train"


def _compute_stratified_positions(examples: Sequence[Example], format_version: int) -> list[float]:
    """Return a position in (0, 1) for each example. Each label's groups are shuffled and spread over that interval.

    Splits are ranges of positions, so changing one label moves only the items at a range's boundary.
    """
    group_ids = _compute_group_ids(examples)
    labels_by_group: defaultdict[bytes, list[str]] = defaultdict(list)
    for group_id, example in zip(group_ids, examples, strict=True):
        labels_by_group[group_id].append(example.label or "")

    # A group's stratum is its most frequent label.
    stratum_by_group = {
        group_id: max(sorted(set(labels)), key=labels.count) for group_id, labels in labels_by_group.items()
    }
    stratum_sizes = Counter(stratum_by_group[group_id] for group_id in group_ids)
    # The stored predictions for a snapshot of format 2 or lower cover the split that offset 0.5 generates.
    offsets = _compute_stratum_offsets(stratum_sizes) if format_version > 2 else dict.fromkeys(stratum_sizes, 0.5)

    assigned_counts = Counter[str]()
    position_by_group: dict[bytes, float] = {}
    # Group ids are keyed hashes, so sorting them is a shuffle that depends on neither the machine nor the item order.
    for group_id, labels in sorted(labels_by_group.items()):
        stratum = stratum_by_group[group_id]
        rank = assigned_counts[stratum] + len(labels) * offsets[stratum]
        position_by_group[group_id] = rank / stratum_sizes[stratum]
        assigned_counts[stratum] += len(labels)
    return [position_by_group[group_id] for group_id in group_ids]


def _compute_stratum_offsets(stratum_sizes: Counter[str]) -> dict[str, float]:
    """Return an offset in (0, 1) for each stratum, evenly spaced among strata of equal size and label count.

    With one common offset, every stratum of size 1 would get the same position, and so the same split.
    """
    strata_by_size: defaultdict[tuple[int, int], list[str]] = defaultdict(list)
    for stratum in sorted(stratum_sizes, key=lambda stratum: blake2b(stratum.encode(), key=_SPLIT_HASH_KEY).digest()):
        strata_by_size[stratum_sizes[stratum], len(unpack_answer(stratum))].append(stratum)
    offsets = {}
    for strata in strata_by_size.values():
        for index, stratum in enumerate(strata):
            offsets[stratum] = (index + 0.5) / len(strata)
    return offsets


def _compute_group_ids(examples: Sequence[Example]) -> list[bytes]:
    """Group the examples that share a text or a document, by union-find. A group's id is its minimum text hash."""
    text_hashes = [_hash_texts(example) for example in examples]
    parents = {text_hash: text_hash for text_hash in text_hashes}

    def find_root(node: bytes) -> bytes:
        while parents[node] != node:
            parents[node] = parents[parents[node]]
            node = parents[node]
        return node

    first_hash_by_document: dict[str, bytes] = {}
    for text_hash, example in zip(text_hashes, examples, strict=True):
        if example.document:
            first_hash = first_hash_by_document.setdefault(example.document, text_hash)
            min_root, max_root = sorted((find_root(text_hash), find_root(first_hash)))
            parents[max_root] = min_root
    return [find_root(text_hash) for text_hash in text_hashes]


def _hash_texts(example: Example) -> bytes:
    normalized_text = "\n".join(map(clean_text, example.texts)).casefold()
    return blake2b(normalized_text.encode(), key=_SPLIT_HASH_KEY, digest_size=16).digest()
