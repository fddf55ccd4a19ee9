"""One objective on the device: its head, its loss and its targets."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from modeling.arrays import IndexArray
from modeling.training.batches import Batch
from modeling.training.inputs import Objective
from modeling.training.losses import TRAINING_METHODS, LossInputs


class TaskOutput(NamedTuple):
    loss: Tensor
    logits: Tensor
    targets: Tensor


class TrainingTask:
    def __init__(self, objective: Objective, voters: IndexArray | None, hidden_size: int, device: torch.device) -> None:
        config = objective.head_config
        method = TRAINING_METHODS[config.method]
        self.weight = config.weight
        self.class_count = objective.dev_targets.shape[1]
        self._loss_function = method.loss_function
        vote_counts = config.annotator_index.label_counts.sum(axis=1) if config.annotator_index else []
        self.head = method.head_class(hidden_size, self.class_count, torch.tensor(vote_counts, dtype=torch.float32))
        # The loss sees the head's logits plus the offsets, so the head itself, scored or saved, has no prior shift.
        self._logit_offsets = None
        if config.logit_offsets is not None:
            offsets = torch.tensor(config.logit_offsets, dtype=torch.float32)
            self.head.linear.bias.detach().sub_(offsets)
            self._logit_offsets = offsets.to(device)
        self._targets = torch.tensor(objective.train_targets, dtype=torch.float32, device=device)
        constants = np.empty(0) if config.loss_constants is None else config.loss_constants
        self._constants = torch.tensor(constants, dtype=torch.float32, device=device)
        self.voters = None
        if config.annotator_index and voters is not None:
            # Padding has no target, so mapping NO_ANNOTATOR to index 0 adds no gradient.
            self.voters = torch.tensor(voters, device=device).clamp(min=0)

    def compute_loss(self, vectors: Tensor, batch: Batch) -> TaskOutput:
        targets = self._targets.index_select(0, batch.subset_indices)
        if self.voters is None:
            loss_inputs = LossInputs(targets, self._constants)
            logits = self.head(vectors)
        else:
            voters = self.voters.index_select(0, batch.text_indices)[:, : targets.shape[1]]
            loss_inputs = LossInputs(targets, self._constants, voters)
            logits = self.head.compute_voter_logits(vectors, voters)
        loss_logits = logits if self._logit_offsets is None else logits + self._logit_offsets
        return TaskOutput(self._loss_function(loss_logits, loss_inputs), logits[..., : self.class_count], targets)

    def compute_voter_logits(self, vectors: Tensor, batch: Batch) -> Tensor:
        """Return logits by item, voter index and label. Only an annotator-aware task has them."""
        assert self.voters is not None
        voters = self.voters.index_select(0, batch.text_indices)
        return self.head.compute_voter_logits(vectors, voters)[..., : self.class_count]
