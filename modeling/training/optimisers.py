"""The optimisers and their learning rate schedules: the default, and MaChAmp's for the `paper` preset."""

import math
from typing import Any, cast

import torch

from modeling.config import TrainingConfig
from modeling.training.heads import Head
from modeling.training.network import MultiTaskNetwork

_WEIGHT_DECAY = 0.01
_EPSILON = 1e-8


class AdamWOptimiser:
    """AdamW with linear warm-up over the first tenth of the steps, then linear decay."""

    head_dropout = 0.1
    token_limit: int | None = None
    heads_only_epochs = 0
    # Whether the best epoch is selected by the sum of all tasks' dev scores, instead of the main task's.
    selects_by_all_tasks = False

    def __init__(self, network: MultiTaskNetwork, config: TrainingConfig, steps_by_epoch: list[int]) -> None:
        self.steps_by_epoch = steps_by_epoch
        self.peak_learning_rate = config.learning_rate or self.get_default_learning_rate(network)
        parameters_by_override: dict[float | None, list[torch.nn.Parameter]] = {None: []}
        for head in cast(list[Head], network.heads):
            for name, parameter in head.named_parameters():
                override = head.learning_rate_overrides.get(name.partition(".")[0])
                parameters_by_override.setdefault(override, []).append(parameter)
        # MachampOptimiser relies on the encoder's group being first.
        encoder_parameters = [parameter for parameter in network.backbone.parameters() if parameter.requires_grad]
        groups: list[dict[str, Any]] = [{"params": encoder_parameters, "peak_override": None}]
        for override, parameters in parameters_by_override.items():
            groups.append({"params": parameters, "peak_override": override})
        self.torch_optimiser = torch.optim.AdamW(groups, weight_decay=_WEIGHT_DECAY, eps=_EPSILON, fused=True)

    def get_default_learning_rate(self, network: MultiTaskNetwork) -> float:
        """Scale up BERT-base's rate for a smaller hidden size and for frozen layers, which slow convergence."""
        rate: float = 3e-5 * 768 / network.backbone.encoder.config.hidden_size
        return 5 * rate if network.backbone.frozen_layer_count else rate

    def set_learning_rates(self, step: int) -> None:
        """Set the learning rates for the 0-based `step`."""
        step_count = sum(self.steps_by_epoch)
        warm_up_steps = math.ceil(step_count / 10)
        factor = min((step + 1) / warm_up_steps, (step_count - step) / max(step_count - warm_up_steps, 1))
        for group in self.torch_optimiser.param_groups:
            group["lr"] = factor * (group["peak_override"] or self.peak_learning_rate)


class MachampOptimiser(AdamWOptimiser):
    """The defaults of MaChAmp 0.2 (van der Goot et al., 2021)."""

    head_dropout = 0.3
    token_limit = 1024
    heads_only_epochs = 1
    selects_by_all_tasks = True
    _BETAS = (0.9, 0.99)
    _ENCODER_RATE_FACTOR = 0.38

    def get_default_learning_rate(self, network: MultiTaskNetwork) -> float:
        return 1e-4

    def set_learning_rates(self, step: int) -> None:
        # One slanted triangular cycle covers the first epoch, and a second covers the remaining epochs.
        first_epoch_steps = self.steps_by_epoch[0]
        if step < first_epoch_steps:
            factor = _compute_triangular_factor(step, first_epoch_steps)
        else:
            factor = _compute_triangular_factor(step - first_epoch_steps, sum(self.steps_by_epoch[1:]))
        encoder_group, *head_groups = self.torch_optimiser.param_groups
        for group in head_groups:
            head_rate = factor * (group["peak_override"] or self.peak_learning_rate)
            group.update(self._cancel_bias_correction(head_rate, update_count=step + 1))
        encoder_rate = factor * self._ENCODER_RATE_FACTOR * self.peak_learning_rate
        encoder_update_count = max(step + 1 - first_epoch_steps, 1)
        encoder_group.update(self._cancel_bias_correction(encoder_rate, encoder_update_count))

    def _cancel_bias_correction(self, learning_rate: float, update_count: int) -> dict[str, Any]:
        """Return the group options that exactly cancel Adam's bias correction, which PyTorch always applies."""
        first_moment_correction = 1 - self._BETAS[0] ** update_count
        second_moment_correction = math.sqrt(1 - self._BETAS[1] ** update_count)
        return {
            "betas": self._BETAS,
            "lr": learning_rate * first_moment_correction / second_moment_correction,
            "eps": _EPSILON / second_moment_correction,
            "weight_decay": _WEIGHT_DECAY * second_moment_correction / first_moment_correction,
        }


def _compute_triangular_factor(step: int, step_count: int) -> float:
    """Rise from 1/32 to 1 over the first fifth of `step_count`, then fall back."""
    peak_step = step_count // 5
    fraction = step / peak_step if step < peak_step else 1 - (step - peak_step) / (step_count - peak_step)
    return (1 + 31 * fraction) / 32


OPTIMISERS: dict[str, type[AdamWOptimiser]] = {"adamw": AdamWOptimiser, "machamp": MachampOptimiser}
