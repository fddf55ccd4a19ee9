"""The training loop for transformer encoders."""

import math
from copy import deepcopy
from pathlib import Path

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

from modeling.arrays import FloatArray, IndexArray
from modeling.config import RunConfig
from modeling.cost import SCORING_COST_RATIO, compute_training_cost
from modeling.progress import LOSS_CURVE_POINT_COUNT, ProgressMeter, RunProgressCallback
from modeling.run_cache import RunCache
from modeling.training.batches import Batch
from modeling.training.encoder import Encoder
from modeling.training.feature_cache import attach_frozen_features
from modeling.training.hardware import Hardware, enable_determinism
from modeling.training.inputs import FitResult, Logits, TrainingData
from modeling.training.network import MultiTaskNetwork
from modeling.training.optimisers import OPTIMISERS
from modeling.training.task import TrainingTask
from modeling.training.unpadded import UnpaddedBackbone, build_backbone
from taxonomy.errors import UserError

_MAX_GRADIENT_NORM = 1.0
# Inference stores no activations, so a GPU fits larger batches. A CPU gains nothing from them.
_GPU_INFERENCE_BATCH_FACTOR = 4


class FineTuner:
    def __init__(
        self,
        data: TrainingData,
        encoder: Encoder,
        config: RunConfig,
        hardware: Hardware,
        progress: RunProgressCallback,
        cache_directory: Path | None = None,
        cache: RunCache | None = None,
    ) -> None:
        self.data = data
        self.encoder = encoder
        self.config = config
        self.hardware = hardware
        device = hardware.device
        optimiser_class = OPTIMISERS[config.optimiser]
        enable_determinism(config.seed)

        progress(0.02, "Tokenising the texts")
        self.tokens = (cache or RunCache()).tokenize_texts(data.texts, encoder, config.max_tokens, device)
        generator = np.random.default_rng(config.seed)
        self.batches_by_epoch = [
            self.tokens.build_batches(data.train_indices, config.batch_size, generator, optimiser_class.token_limit)
            for _ in range(config.epochs)
        ]
        steps_by_epoch = [len(batches) for batches in self.batches_by_epoch]

        backbone = build_backbone(encoder.model, self.tokens, config.frozen_share, device)
        if isinstance(backbone, UnpaddedBackbone):
            attach_frozen_features(backbone, encoder, hardware, cache_directory, progress)
        hidden_size = encoder.model.config.hidden_size
        self.tasks = [TrainingTask(objective, data.voters, hidden_size, device) for objective in data.objectives]
        heads = [task.head for task in self.tasks]
        self.network = MultiTaskNetwork(backbone, heads, optimiser_class.head_dropout).to(device)
        self.parameters = [parameter for parameter in self.network.parameters() if parameter.requires_grad]
        self.optimiser = optimiser_class(self.network, config, steps_by_epoch)
        # Only fp16 needs loss scaling to prevent gradient underflow.
        self.scaler = torch.amp.GradScaler(device.type, enabled=hardware.dtype == torch.float16)
        self.losses = torch.zeros(sum(steps_by_epoch), device=device)
        self.step_count = 0
        # With `data.records_dynamics`: the subset indices and the dynamics of each step that trains the encoder.
        self._recorded_dynamics: list[tuple[torch.Tensor, torch.Tensor]] = []

        total_cost = compute_training_cost(
            config.epochs,
            train_tokens=self.tokens.count_tokens(data.train_indices),
            dev_tokens=self.tokens.count_tokens(data.dev_indices),
            test_tokens=self.tokens.count_tokens(data.test_indices),
        )
        self.meter = ProgressMeter(progress, total_cost, start_fraction=0.03, end_fraction=0.99)

    def fit(self) -> FitResult:
        """Train all epochs, restore the one with the best dev score (the later on a tie), and predict with it."""
        dev_scores: list[float] = []
        # With no dev items, the empty targets have the shapes of the logits.
        dev_logits = Logits([objective.dev_targets for objective in self.data.objectives])
        best_epoch = self.config.epochs
        best_score = 0.0
        best_weights: list[torch.Tensor] = []
        for epoch, batches in enumerate(self.batches_by_epoch, start=1):
            stage = f"Epoch {epoch} of {self.config.epochs}"
            self._train_epoch(stage, batches, heads_only=epoch <= self.optimiser.heads_only_epochs)
            if not len(self.data.dev_indices):
                continue
            logits = self.predict(self.data.dev_indices, f"{stage} · scoring the dev items")
            if not self.data.has_dev_labels:
                dev_logits = logits  # Tied items cannot select an epoch, but they fit the temperature.
                continue
            task_scores = [
                objective.compute_dev_score(head_logits)
                for objective, head_logits in zip(self.data.objectives, logits.by_head, strict=True)
            ]
            dev_scores.append(task_scores[0])
            self.meter.report_progress(f"{stage} · dev micro-F1 {task_scores[0]:.3f}")
            score = sum(task_scores) if self.optimiser.selects_by_all_tasks else task_scores[0]
            if score >= best_score:
                best_epoch = epoch
                best_score = score
                dev_logits = logits
                if epoch < self.config.epochs:
                    best_weights = [parameter.detach().clone() for parameter in self.parameters]
        if best_epoch < self.config.epochs:
            for parameter, weights in zip(self.parameters, best_weights, strict=True):
                parameter.detach().copy_(weights)
        return FitResult(
            dev_logits=dev_logits,
            test_logits=self.predict(self.data.test_indices, "Scoring the test items"),
            dev_scores=dev_scores,
            best_epoch=best_epoch,
            device=self.hardware.name,
            precision=self.hardware.precision,
            versions={"torch": str(torch.__version__), "transformers": transformers.__version__},
            losses=self._compute_loss_curve(),
            dynamics=self._collect_dynamics(),
            save_model=self._save_model,
        )

    def train_step(self, batch: Batch, heads_only: bool = False) -> None:
        """Train on `batch` without synchronizing with the device."""
        with self.hardware.autocast():
            vectors = self.network(batch, heads_only)
        outputs = [task.compute_loss(vectors, batch) for task in self.tasks]
        losses = [task.weight * output.loss for task, output in zip(self.tasks, outputs, strict=True)]
        if self.data.records_dynamics and not heads_only:
            dynamics = _measure_dynamics(outputs[0].logits, outputs[0].targets)
            self._recorded_dynamics.append((batch.subset_indices, dynamics))
        torch.autograd.backward(self.scaler.scale(sum(losses[1:], start=losses[0])))
        self.scaler.unscale_(self.optimiser.torch_optimiser)
        torch.nn.utils.clip_grad_norm_(self.parameters, _MAX_GRADIENT_NORM, foreach=True)
        self.optimiser.set_learning_rates(self.step_count)
        self.scaler.step(self.optimiser.torch_optimiser)
        self.scaler.update()
        self.optimiser.torch_optimiser.zero_grad()
        # Record only the main task's loss, so that the curves of all settings are comparable.
        self.losses[self.step_count].copy_(losses[0].detach())
        self.step_count += 1

    def _train_epoch(self, stage: str, batches: list[Batch], heads_only: bool) -> None:
        self.meter.report_progress(stage)
        self.network.train()
        first_step = self.step_count
        for batch in batches:
            self.train_step(batch, heads_only)
            # Reading the loss synchronizes with the device, so read it only for a report.
            is_report_due = self.meter.add_work(batch.token_count)
            if is_report_due or batch is batches[-1]:
                loss = _compute_mean_loss(self.losses[first_step : self.step_count].cpu().numpy())
                self._require_finite(loss)
                self.meter.report_progress(f"{stage} · loss {loss:.2f}", self._compute_loss_curve())

    def _compute_loss_curve(self) -> list[float]:
        """Divide the steps into `LOSS_CURVE_POINT_COUNT` intervals, and return the mean loss of each completed one."""
        interval_ends = np.linspace(0, len(self.losses), LOSS_CURVE_POINT_COUNT + 1)[1:]
        interval_length = interval_ends[0]
        losses = self.losses.cpu().numpy()
        curve = []
        for interval_end in interval_ends:
            start = int(interval_end - interval_length)
            end = math.ceil(interval_end)
            if end <= self.step_count:
                curve.append(round(_compute_mean_loss(losses[start:end]), 4))
        return curve

    def _collect_dynamics(self) -> FloatArray | None:
        if not self._recorded_dynamics:
            return None
        item_indices = torch.cat([indices for indices, _ in self._recorded_dynamics]).cpu().numpy()
        dynamics = torch.cat([values for _, values in self._recorded_dynamics]).cpu().numpy()
        # Each epoch has every item once, so a stable sort by item keeps its epochs in order.
        sorted_dynamics = dynamics[np.argsort(item_indices, kind="stable")]
        dynamics_by_item = sorted_dynamics.reshape(len(self.data.train_indices), -1, *dynamics.shape[1:])
        return dynamics_by_item.swapaxes(0, 1).astype(np.float64)

    @torch.no_grad()
    def predict(self, indices: IndexArray, stage: str) -> Logits:
        """Return the logits of the texts at `indices`. `stage` is the progress message."""
        self.meter.report_progress(stage)
        self.network.eval()
        batch_size = self.config.batch_size
        if self.hardware.device.type == "cuda":
            batch_size *= _GPU_INFERENCE_BATCH_FACTOR
        batches = self.tokens.build_batches(indices, batch_size)
        vectors_by_batch = []
        with self.hardware.autocast():
            for batch in batches:
                vectors_by_batch.append(self.network(batch))
                if self.meter.add_work(SCORING_COST_RATIO * batch.token_count):
                    self.meter.report_progress(stage)
        original_order = torch.cat([batch.subset_indices for batch in batches]).argsort()

        def concatenate_logits(logits_by_batch: list[torch.Tensor]) -> FloatArray:
            logits = torch.cat(logits_by_batch)[original_order].cpu().numpy().astype(np.float64)
            self._require_finite(logits.sum())
            return logits

        by_head = [concatenate_logits([task.head(vectors) for vectors in vectors_by_batch]) for task in self.tasks]
        main_task = self.tasks[0]
        if main_task.voters is None:
            return Logits(by_head)
        by_voter = concatenate_logits(list(map(main_task.compute_voter_logits, vectors_by_batch, batches)))
        return Logits(by_head, by_voter)

    def _save_model(self, directory: Path, temperature: float) -> None:
        tokenizer = deepcopy(self.encoder.tokenizer)  # Later runs share the original.
        tokenizer.model_max_length = self.tokens.max_tokens
        tokenizer.padding_side = "right"
        tokenizer.save_pretrained(directory / "encoder")
        self.encoder.model.save_pretrained(directory / "encoder")
        self.tasks[0].head.temperature.fill_(temperature)
        self.tasks[0].head.save(directory / "head.safetensors")

    def _require_finite(self, value: float) -> None:
        if not math.isfinite(value):
            raise UserError(
                f"Training “{self.config.encoder}” diverged: the loss is no longer a finite number. "
                "Choose another encoder, or a lower learning rate."
            )


def _measure_dynamics(logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """Return the target's probability and whether it is the predicted class, stacked on the last axis."""
    probabilities = logits.detach().softmax(dim=-1)
    is_correct = targets.gather(-1, probabilities.argmax(dim=-1, keepdim=True))[..., 0]
    return torch.stack([(probabilities * targets).sum(dim=-1), is_correct], dim=-1)


def _compute_mean_loss(losses: NDArray[np.float32]) -> float:
    """Skip zeros, which come from batches of auxiliary examples that have no main-task targets."""
    return float(losses.sum() / max(np.count_nonzero(losses), 1))
