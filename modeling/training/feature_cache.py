"""A disk cache of the frozen layers' output, shared by all runs on one corpus and machine."""

from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from modeling.progress import RunProgressCallback
from modeling.training.encoder import Encoder
from modeling.training.hardware import Hardware
from modeling.training.unpadded import FeatureArray, UnpaddedBackbone

# Enough for BERT-base on 40,000 tweets. Above it, every batch runs through the frozen layers.
_MAX_CACHE_BYTES = 2 * 2**30
_BATCH_SIZE = 32
_PROGRESS_REPORT_COUNT = 50


def attach_frozen_features(
    backbone: UnpaddedBackbone,
    encoder: Encoder,
    hardware: Hardware,
    cache_directory: Path | None,
    progress: RunProgressCallback,
) -> None:
    """Set `backbone.features`. They do not depend on the setting or seed, so a cache hit does not change the scores."""
    tokens = backbone.tokens
    shape = (int(tokens.lengths.sum()), encoder.model.config.hidden_size)
    byte_count = shape[0] * shape[1] * np.dtype(np.float16).itemsize
    if not backbone.frozen_layer_count or byte_count > _MAX_CACHE_BYTES:
        return
    if cache_directory is None:
        backbone.features = _compute_features(backbone, shape, hardware, progress)
        return
    cache_key = (encoder.fingerprint, backbone.frozen_layer_count, tokens.digest, hardware.precision, torch.__version__)
    cache_path = cache_directory / f"{sha256(repr(cache_key).encode()).hexdigest()}.npy"
    # A missing, truncated or unwritable cache file only costs time.
    with suppress(OSError, ValueError, EOFError):
        backbone.features = np.load(cache_path, mmap_mode="r")
        return
    backbone.features = _compute_features(backbone, shape, hardware, progress)
    with suppress(OSError):
        _save_atomically(cache_path, backbone.features)


def _compute_features(
    backbone: UnpaddedBackbone, shape: tuple[int, int], hardware: Hardware, progress: RunProgressCallback
) -> FeatureArray:
    features = np.empty(shape, dtype=np.float16)
    batches = backbone.tokens.build_batches(np.arange(len(backbone.tokens.lengths)), _BATCH_SIZE)
    completed_tokens = 0
    reported_step = 0
    with hardware.autocast():
        for batch in backbone.fill_features(features, batches):
            completed_tokens += batch.token_count
            step = _PROGRESS_REPORT_COUNT * completed_tokens // len(features)
            if step > reported_step:
                reported_step = step
                progress(0.02, f"Reading the texts, once for all runs · {completed_tokens / len(features):.0%}")
    return features


def _save_atomically(path: Path, features: FeatureArray) -> None:
    path.parent.mkdir(exist_ok=True)
    with TemporaryDirectory(dir=path.parent) as directory:
        temporary_path = Path(directory, path.name)
        np.save(temporary_path, features)
        temporary_path.replace(path)
