"""Measures the cost of one epoch of each single-encoder method, relative to plain fine-tuning."""

import time
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks import data
from modeling.config import RecipeOptions, RunConfig
from modeling.presets import PRESETS
from modeling.recipes import RECIPES
from modeling.setting import Trial
from modeling.training.encoder import load_encoder
from modeling.training.finetune import FineTuner
from modeling.training.hardware import Hardware
from modeling.training.hub import find_encoder
from modeling.training.inputs import TrainingData

SETTINGS_BY_RECIPE = {
    "soft-labels": ["Majority vote", "MACE", "Cost-sensitive", "Soft labels", "Soft head, KL", "Soft head, inverse KL"],
    "annotator-aware": ["Crowd layer", "Per-annotator heads", "DisCo"],
    "multi-view": ["With all of them"],
    "data-map": ["Single truth", "Multi truth"],
    "predict-disputes": ["Dispute predictor"],
}
PASS_COUNT = 10
STEPS_PER_PASS = 6


def compare_methods(data_directory: Path) -> str:
    """Return a Markdown table. Methods are interleaved on the same batches, so that system load affects all equally."""
    snapshot = data.build_snapshot(data_directory)
    durations = defaultdict(list)
    with TemporaryDirectory() as cache_directory:
        loops = {}
        for recipe, setting_names in SETTINGS_BY_RECIPE.items():
            for setting_name in setting_names:
                trial = RECIPES[recipe].build_trial(snapshot, RecipeOptions(), setting_name)
                loops[f"`{recipe}`: {setting_name}"] = _build_training_loop(trial, Path(cache_directory))
        baseline_name = next(iter(loops))
        for pass_index in range(PASS_COUNT):
            # Untimed warm-up: the first use of a batch shape compiles its kernels.
            _time_pass(loops[baseline_name], pass_index)
            for row_name, loop in loops.items():
                durations[row_name].append(_time_pass(loop, pass_index))
    baseline_durations = np.array(durations[baseline_name])
    hardware = Hardware.detect()
    lines = [f"| Method, MiniLM on {hardware.name} in {hardware.precision} | Cost of an epoch |", "| --- | ---: |"]
    for row_name, method_durations in durations.items():
        lines.append(f"| {row_name} | {np.median(method_durations / baseline_durations):.2f}× |")
    return "\n".join(lines)


def _build_training_loop(trial: Trial, cache_directory: Path) -> FineTuner:
    training = PRESETS["quick"].training
    encoder = load_encoder(training.encoder, find_encoder(training.encoder, None))
    config = RunConfig(recipe="", setting="", seed=1, **training.model_dump())
    return FineTuner(
        TrainingData.from_trial(trial, 1), encoder, config, Hardware.detect(), lambda *progress: None, cache_directory
    )


def _time_pass(loop: FineTuner, pass_index: int) -> float:
    """Time training on `STEPS_PER_PASS` batches, and predicting the same fraction of the dev items."""
    batches = loop.batches_by_epoch[0]
    start_time = time.perf_counter()
    loop.network.train()
    for batch in batches[pass_index * STEPS_PER_PASS : (pass_index + 1) * STEPS_PER_PASS]:
        loop.train_step(batch)
    loop.predict(loop.data.dev_indices[pass_index :: round(len(batches) / STEPS_PER_PASS)], "")
    return time.perf_counter() - start_time
