"""The input and output types of the trainers. They contain no test labels."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np

from modeling.arrays import FloatArray, IndexArray
from modeling.data.splits import filter_labelled, select_scorable
from modeling.data.targets import encode_final_labels
from modeling.evaluation.metrics import compute_micro_f1
from modeling.setting import SETS_METHOD, HeadConfig, Trial
from modeling.snapshot import Example

ItemTexts = list[tuple[str, ...]]  # The text fields of each item.


@dataclass(frozen=True, eq=False)
class Objective:
    """One head's training targets, and its gold labels for the dev items."""

    head_config: HeadConfig
    train_targets: FloatArray
    dev_targets: FloatArray

    def compute_dev_score(self, logits: FloatArray) -> float:
        has_target = self.dev_targets.any(axis=1)
        if not has_target.any():
            return 0.0
        threshold = 0 if self.head_config.method == SETS_METHOD else None
        return compute_micro_f1(self.dev_targets[has_target], logits[has_target], threshold)


@dataclass(frozen=True, eq=False)
class TrainingData:
    # The texts of all splits, sorted by key, so that all settings, folds and seeds share one feature cache.
    texts: ItemTexts
    train_indices: IndexArray
    dev_indices: IndexArray
    test_indices: IndexArray
    objectives: tuple[Objective, ...]
    # Annotator indices by text and voter index. None unless the main head is annotator-aware.
    voters: IndexArray | None = None
    records_dynamics: bool = False
    # For a rebalanced setting, the size of each class in the whole training split: the prior of its predictions.
    class_counts: FloatArray | None = None

    @property
    def has_dev_labels(self) -> bool:
        return bool(self.objectives[0].dev_targets.any())

    @classmethod
    def from_trial(cls, trial: Trial, seed: int) -> Self:
        setting = trial.setting
        splits = trial.splits
        train_examples = setting.sample_examples(seed)
        dev_examples = select_scorable(splits.dev)
        test_examples = splits.examples_to_predict
        all_examples = [*splits.train, *splits.dev, *test_examples, *setting.auxiliary_examples]
        all_examples.sort(key=lambda example: example.key)
        index_by_key = {example.key: index for index, example in enumerate(all_examples)}

        def get_indices(examples: list[Example]) -> IndexArray:
            return np.array([index_by_key[example.key] for example in examples], dtype=np.intp)

        main_head, *auxiliary_heads = setting.heads
        # The final labels select the epoch, regardless of the main head's training targets.
        dev_labels = encode_final_labels(dev_examples, trial.labels)
        objectives = [Objective(main_head, main_head.build_targets(train_examples), dev_labels)]
        for head in auxiliary_heads:
            dev_targets = head.build_targets(dev_examples)
            if head.method == SETS_METHOD:
                dev_targets = dev_targets[..., 1]
            objectives.append(Objective(head, head.build_targets(train_examples), dev_targets))

        voters = None
        if main_head.annotator_index:
            voters = main_head.annotator_index.encode_voters(all_examples)
        class_counts = None
        if setting.is_rebalanced:
            class_counts = main_head.build_targets(filter_labelled(splits.train)).sum(axis=0)
        return cls(
            texts=[example.texts for example in all_examples],
            train_indices=get_indices(train_examples),
            dev_indices=get_indices(dev_examples),
            test_indices=get_indices(test_examples),
            objectives=tuple(objectives),
            voters=voters,
            records_dynamics=setting.records_dynamics,
            class_counts=class_counts,
        )


@dataclass(frozen=True, eq=False)
class Logits:
    by_head: list[FloatArray]
    # The main head's logits by item, voter index and label. None unless that head is annotator-aware.
    by_voter: FloatArray | None = None


@dataclass(frozen=True, eq=False)
class FitResult:
    dev_logits: Logits
    test_logits: Logits
    dev_scores: list[float]
    best_epoch: int
    device: str
    precision: str
    versions: dict[str, str]
    losses: list[float] = field(default_factory=list)
    # With `records_dynamics`: indexed by epoch, training item and, for an annotator-aware head, voter index.
    # The last axis has the target's probability, and 1 if the target was the predicted class.
    dynamics: FloatArray | None = None
    # Takes a directory and the temperature, and saves the weights of `best_epoch`. None for TF-IDF.
    save_model: Callable[[Path, float], None] | None = None
