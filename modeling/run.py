"""One run: a setting of a recipe, trained with one seed."""

import platform
import time
from dataclasses import dataclass, replace
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from modeling.config import TFIDF, RunConfig, hash_file, require_torch, validate_encoder_name
from modeling.data.splits import select_scorable
from modeling.predictions import Predictions
from modeling.progress import RunProgressCallback
from modeling.recipes import get_recipe
from modeling.run_cache import RunCache
from modeling.setting import Trial
from modeling.snapshot import Snapshot
from modeling.training.calibration import calibrate_probabilities
from modeling.training.inputs import FitResult, TrainingData
from modeling.training.model_archive import extract_model_archive, read_training_keys, write_model_archive
from taxonomy.errors import UserError

if TYPE_CHECKING:
    from modeling.training.encoder import Encoder


@dataclass(frozen=True)
class RunPaths:
    """The optional input and output locations of a run."""

    encoders_directory: Path | None = None  # Has a subdirectory for each local encoder.
    cache_directory: Path | None = None  # For the frozen layers' output, which runs share.
    model_path: Path | None = None  # Where to write model.zip.
    min_dev_score: float = 0  # Below this dev score, `model_path` is not written.
    initial_model_path: Path | None = None  # For a warm start, the model.zip with the initial encoder.


def execute_run(
    snapshot: Snapshot,
    config: RunConfig,
    progress: RunProgressCallback,
    paths: RunPaths | None = None,
    cache: RunCache | None = None,
) -> Predictions:
    validate_encoder_name(config.encoder)
    trial = get_recipe(config.recipe).build_trial(snapshot, config, config.setting)
    return train_trial(trial, config, progress, paths, cache)


def train_trial(
    trial: Trial,
    config: RunConfig,
    progress: RunProgressCallback,
    paths: RunPaths | None = None,
    cache: RunCache | None = None,
) -> Predictions:
    started_at = time.monotonic()
    paths = paths or RunPaths()
    splits = trial.splits
    training_keys = read_training_keys(paths.initial_model_path, splits) if paths.initial_model_path else set()
    data = TrainingData.from_trial(trial, config.seed)
    if config.encoder == TFIDF:
        fit = _fit_tfidf(data, config, progress, paths)
    else:
        fit = _fit_transformer(data, config, progress, paths, cache or RunCache())
    calibrated = calibrate_probabilities(trial, data, fit)

    dev_score = fit.dev_scores[fit.best_epoch - 1] if fit.dev_scores else 0
    save_model = fit.save_model
    if paths.model_path and save_model and dev_score >= paths.min_dev_score:
        progress(0.99, "Saving the model")
        training_keys |= {example.key for example in (*splits.train, *splits.dev)}
        write_model_archive(
            paths.model_path, trial.task, training_keys, lambda directory: save_model(directory, calibrated.temperature)
        )
    return Predictions(
        config=config,
        labels=list(trial.labels),
        dev_keys=[example.key for example in select_scorable(splits.dev)],
        test_keys=[example.key for example in splits.examples_to_predict],
        dev=calibrated.dev,
        test=calibrated.test,
        temperature=calibrated.temperature,
        dev_scores=fit.dev_scores,
        best_epoch=fit.best_epoch,
        device=fit.device,
        precision=fit.precision,
        versions=_get_library_versions() | fit.versions,
        seconds=time.monotonic() - started_at,
        losses=fit.losses,
        extras=calibrated.extras,
    )


def _get_library_versions() -> dict[str, str]:
    try:
        dissensus_version = version("dissensus")
    except PackageNotFoundError:  # A cluster may run an uninstalled copy of the source.
        dissensus_version = "not installed"
    return {"dissensus": dissensus_version, "python": platform.python_version(), "numpy": np.__version__}


# scikit-learn and torch take seconds to import, so each function below imports what it needs after its fast checks.


def _fit_tfidf(data: TrainingData, config: RunConfig, progress: RunProgressCallback, paths: RunPaths) -> FitResult:
    if data.voters is not None or paths.initial_model_path:
        raise UserError(f"This run needs a transformer encoder, got {TFIDF}.")
    from modeling.training import tfidf

    return tfidf.fit_classifier(data, config.epochs, progress)


def _fit_transformer(
    data: TrainingData, config: RunConfig, progress: RunProgressCallback, paths: RunPaths, cache: RunCache
) -> FitResult:
    require_torch(config.encoder)
    encoder = _find_and_load_encoder(config.encoder, progress, paths, cache)

    from modeling.training.finetune import FineTuner
    from modeling.training.hardware import Hardware

    return FineTuner(data, encoder, config, Hardware.detect(), progress, paths.cache_directory, cache).fit()


def _find_and_load_encoder(name: str, progress: RunProgressCallback, paths: RunPaths, cache: RunCache) -> "Encoder":
    progress(0.0, f"Fetching {name}")
    if paths.initial_model_path is None:
        directory = cache.find_encoder(name, paths.encoders_directory)
        progress(0.01, f"Loading {name}")
        return cache.copy_encoder(name, directory)
    with extract_model_archive(paths.initial_model_path) as directory:
        encoder = _load_encoder(name, directory / "encoder", progress)
    # Each run extracts the archive again. The file's hash gives them all the same feature cache key.
    return replace(encoder, fingerprint=hash_file(paths.initial_model_path))


def _load_encoder(name: str, directory: Path, progress: RunProgressCallback) -> "Encoder":
    progress(0.01, f"Loading {name}")
    from modeling.training.encoder import load_encoder

    return load_encoder(name, directory)
