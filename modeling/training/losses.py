"""The loss functions, and the head class that each method pairs with one. No loss synchronizes with the device."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from modeling.setting import SETS_METHOD
from modeling.training.heads import AnnotatorHeads, CrowdLayer, Disco, Head, Sets

# Without smoothing, inverse KL is infinite for a label with no votes.
_SMOOTHING = 0.01
_EPSILON = 1e-9


class LossInputs(NamedTuple):
    """One head's targets for one batch, its `HeadConfig.loss_constants`, and the batch's annotator indices."""

    targets: Tensor
    constants: Tensor = torch.empty(0)
    voters: Tensor = torch.empty(0)


def compute_cross_entropy_loss(logits: Tensor, inputs: LossInputs) -> Tensor:
    """The mean over the items, or the votes, that have a target. Scaled targets make it a weighted mean."""
    return -(inputs.targets * logits.log_softmax(dim=-1)).sum() / inputs.targets.sum().clamp(min=_EPSILON)


def compute_multilabel_loss(logits: Tensor, inputs: LossInputs) -> Tensor:
    """The sum over a set's labels of each one's binary cross-entropy."""
    log_probabilities = torch.stack([torch.zeros_like(logits), logits], dim=-1).log_softmax(dim=-1)
    log_likelihoods = (inputs.targets * log_probabilities).sum(dim=(0, 2))
    return -(log_likelihoods / inputs.targets.sum(dim=(0, 2)).clamp(min=_EPSILON)).sum()


def compute_cost_sensitive_loss(logits: Tensor, inputs: LossInputs) -> Tensor:
    """Scale each item's loss by the cost, in `inputs.constants`, of confusing its label with the predicted label."""
    scaled_targets = inputs.targets * inputs.constants.index_select(0, logits.argmax(dim=1))
    return -(scaled_targets * logits.log_softmax(dim=1)).sum() / inputs.targets.sum().clamp(min=_EPSILON)


def compute_inverse_kl_loss(logits: Tensor, inputs: LossInputs) -> Tensor:
    log_probabilities = logits.log_softmax(dim=1)
    smoothed_targets = (1 - _SMOOTHING) * inputs.targets + _SMOOTHING / logits.shape[1]
    divergences = (log_probabilities.exp() * (log_probabilities - smoothed_targets.log())).sum(dim=1)
    return _compute_weighted_mean(divergences, inputs.targets.sum(dim=1))


def compute_disco_loss(logits: Tensor, inputs: LossInputs) -> Tensor:
    """The vote's cross-entropy, plus the KL divergences from the item's and the voter's label distributions."""
    vote_logits, item_logits, voter_logits = logits.chunk(3, dim=-1)
    item_counts = inputs.targets.sum(dim=1, keepdim=True)
    voter_counts = inputs.constants[inputs.voters]
    divergences = _compute_kl_divergence(item_counts, item_logits) + _compute_kl_divergence(voter_counts, voter_logits)
    cross_entropy = compute_cross_entropy_loss(vote_logits, inputs)
    return cross_entropy + _compute_weighted_mean(divergences, inputs.targets.sum(dim=-1))


def _compute_kl_divergence(counts: Tensor, logits: Tensor) -> Tensor:
    shares = counts / counts.sum(dim=-1, keepdim=True).clamp(min=_EPSILON)
    return (torch.xlogy(shares, shares) - shares * logits.log_softmax(dim=-1)).sum(dim=-1)


def _compute_weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=_EPSILON)


class TrainingMethod(NamedTuple):
    head_class: type[Head]
    loss_function: Callable[[Tensor, LossInputs], Tensor]


# The keys are hashed into run keys.
TRAINING_METHODS = {
    "plain": TrainingMethod(Head, compute_cross_entropy_loss),
    SETS_METHOD: TrainingMethod(Sets, compute_multilabel_loss),
    "costs": TrainingMethod(Head, compute_cost_sensitive_loss),
    "inverse_kl": TrainingMethod(Head, compute_inverse_kl_loss),
    "crowd_layer": TrainingMethod(CrowdLayer, compute_cross_entropy_loss),
    "annotator_heads": TrainingMethod(AnnotatorHeads, compute_cross_entropy_loss),
    "disco": TrainingMethod(Disco, compute_disco_loss),
}
