"""Labels and votes as matrices, with a row for each item and a column for each label."""

from collections.abc import Hashable, Sequence

import numpy as np

from modeling.arrays import FloatArray
from modeling.snapshot import Example
from taxonomy.guideline import unpack_answer


def encode_one_hot(values: Sequence[Hashable], classes: Sequence[Hashable]) -> FloatArray:
    """A value that is not in `classes` gets a row of zeros."""
    index_by_class = {name: index for index, name in enumerate(classes)}
    encodings = np.eye(len(classes) + 1, len(classes))  # The extra row is all zeros.
    return encodings[[index_by_class.get(value, len(classes)) for value in values]]


def encode_multi_hot(sets: Sequence[Sequence[str]], classes: Sequence[str]) -> FloatArray:
    # Few sets are distinct, so encode each of them once.
    index_by_set = {members: index for index, members in enumerate(dict.fromkeys(sets))}
    encodings = np.array([[name in members for name in classes] for members in index_by_set], dtype=np.float64)
    return encodings.reshape(-1, len(classes))[[index_by_set[members] for members in sets]]


def encode_final_labels(examples: Sequence[Example], labels: Sequence[str]) -> FloatArray:
    return encode_multi_hot([unpack_answer(example.label or "") for example in examples], labels)


def compute_vote_shares(examples: Sequence[Example], labels: Sequence[str]) -> FloatArray:
    """Return the share of votes that contain each label. An item with a final label but no votes is unanimous."""
    # These three have an entry for each distinct answer of each example.
    example_indices = [index for index, example in enumerate(examples) for _ in example.votes]
    answers = encode_multi_hot([unpack_answer(answer) for example in examples for answer in example.votes], labels)
    answer_counts = np.array([count for example in examples for count in example.votes.values()])

    label_counts = np.zeros((len(examples), len(labels)))
    np.add.at(label_counts, example_indices, answers * answer_counts[:, None])
    vote_counts = np.bincount(example_indices, answer_counts, len(examples))[:, None]
    return np.where(vote_counts > 0, label_counts / vote_counts.clip(min=1), encode_final_labels(examples, labels))


def to_binary_distributions(shares: FloatArray) -> FloatArray:
    """Treat each label of a set as a binary task: append an axis with the shares of "no" and "yes"."""
    return np.stack([1 - shares, shares], axis=-1)
