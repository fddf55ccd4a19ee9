"""One model of an experiment: its training items, and the targets of each of its heads."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from modeling.arrays import FloatArray
from modeling.data.annotators import AnnotatorIndex
from modeling.data.splits import Splits
from modeling.data.targets import (
    compute_vote_shares,
    encode_final_labels,
    encode_multi_hot,
    encode_one_hot,
    to_binary_distributions,
)
from modeling.snapshot import Example
from taxonomy.guideline import Guideline, Shape, unpack_answer

SETS_METHOD = "sets"


@dataclass(frozen=True, eq=False)
class HeadConfig:
    """The targets and the loss of one head. Each item has one or more distributions; all zeros exclude the item."""

    build_targets: Callable[[Sequence[Example]], FloatArray]
    weight: float = 1.0
    # A key of `losses.TRAINING_METHODS`, which selects the head class and the loss.
    method: str = "plain"
    loss_constants: FloatArray | None = None  # Passed to the loss as `LossInputs.constants`.
    annotator_index: AnnotatorIndex | None = None
    # 1 for each class whose probability is added to the score in `Predictions.extras`, else 0.
    score_weights: FloatArray | None = None
    # The shift that class weights add to each optimal logit. Every trainer removes it from its predictions.
    logit_offsets: FloatArray | None = None

    @classmethod
    def from_classes(cls, classes: Sequence[Hashable], get_class: Callable[[Example], Hashable]) -> Self:
        return cls(lambda examples: encode_one_hot(list(map(get_class, examples)), classes))

    @classmethod
    def from_sets(cls, classes: Sequence[str], get_set: Callable[[Example], Sequence[str]]) -> Self:
        def build_targets(examples: Sequence[Example]) -> FloatArray:
            membership = encode_multi_hot(list(map(get_set, examples)), classes)
            # An empty set is a missing answer, so its targets are all zeros.
            has_answer = membership.max(axis=1)
            targets: FloatArray = to_binary_distributions(membership) * has_answer[:, None, None]
            return targets

        return cls(build_targets, method=SETS_METHOD)

    @classmethod
    def from_final_labels(cls, labels: Sequence[str]) -> Self:
        return cls(lambda examples: encode_final_labels(examples, labels))

    @classmethod
    def from_task(cls, task: Guideline) -> Self:
        """Target the final labels, except on a scale: a classifier of medians scores no better than the prior."""
        labels = tuple(task.labels_by_key)
        scale = task.scale
        if scale is None:
            return cls.from_final_labels(labels)

        def build_targets(examples: Sequence[Example]) -> FloatArray:
            # A final label that is not the median is a resolution, which overrides the ratings.
            is_median = [
                bool(example.votes) and example.label == scale.find_median(example.votes) for example in examples
            ]
            shares = compute_vote_shares(examples, labels)
            return np.where(np.array(is_median)[:, None], shares, encode_final_labels(examples, labels))

        return cls(build_targets)

    @classmethod
    def from_final_sets(cls, labels: Sequence[str]) -> Self:
        return cls.from_sets(labels, lambda example: unpack_answer(example.label or ""))

    @classmethod
    def from_vote_shares(cls, labels: Sequence[str]) -> Self:
        return cls(lambda examples: compute_vote_shares(examples, labels))

    @classmethod
    def from_individual_votes(cls, annotators: AnnotatorIndex, method: str) -> Self:
        return cls(
            annotators.encode_answers, method=method, loss_constants=annotators.label_counts, annotator_index=annotators
        )

    def apply_class_weights(self, train_examples: Sequence[Example]) -> Self:
        """Weight class k by N / (K · N_k). Each loss divides by the sum of its targets, so scaling them suffices."""
        class_counts = self.build_targets(train_examples).sum(axis=0)
        weights = class_counts.mean(axis=-1, keepdims=True) / class_counts.clip(min=1)
        # A binary head has one logit for each label: the log odds of "yes" against "no".
        offsets = np.log(weights[:, 1] / weights[:, 0]) if self.method == SETS_METHOD else np.log(weights)
        return replace(
            self, build_targets=lambda examples: self.build_targets(examples) * weights, logit_offsets=offsets
        )


@dataclass(frozen=True)
class Setting:
    """`heads[0]` is the main task's head, and any others are auxiliary."""

    name: str
    examples: list[Example]
    heads: tuple[HeadConfig, ...]
    # For a size-matched control, the number of `examples` that each seed samples, so that the spread includes sampling.
    sample_size: int | None = None
    # Extra rows, such as highlighted words, that have targets for auxiliary heads only.
    auxiliary_examples: tuple[Example, ...] = ()
    # Whether to record `FitResult.dynamics`.
    records_dynamics: bool = False
    # Whether the TF-IDF baseline fits with balanced class weights, then restores the training split's class prior.
    is_rebalanced: bool = False

    @property
    def train_items(self) -> int:
        return self.sample_size or len(self.examples)

    def sample_examples(self, seed: int) -> list[Example]:
        if self.sample_size is None:
            return [*self.examples, *self.auxiliary_examples]
        indices = np.random.default_rng(seed).permutation(len(self.examples))[: self.sample_size]
        return [self.examples[index] for index in sorted(indices)]


@dataclass(frozen=True)
class Trial:
    """A setting with all the splits, including the held-out items that its recipe had no access to."""

    setting: Setting
    task: Guideline
    splits: Splits

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(self.task.labels_by_key)

    @property
    def has_sets(self) -> bool:
        return self.task.shape == Shape.SET
