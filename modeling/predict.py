"""Labels new texts with a trained run's model."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from modeling.arrays import FloatArray
from modeling.config import TFIDF, RunConfig, require_torch
from modeling.evaluation.slices import decode_answers
from modeling.progress import ProgressMeter, RunProgressCallback
from modeling.recipes import get_recipe
from modeling.results.spreadsheet import build_csv
from modeling.run import train_trial
from modeling.snapshot import Example, Snapshot
from modeling.training.inputs import ItemTexts
from modeling.training.model_archive import extract_model_archive

# Texts are tokenized in chunks, to bound the memory for a large file.
_CHUNK_SIZE = 10_000


def predict_labels_csv(
    snapshot: Snapshot,
    config: RunConfig,
    model_paths: Sequence[Path],
    texts_by_key: dict[str, list[str]],
    progress: RunProgressCallback,
) -> bytes:
    """Return a CSV file with the predicted answer and the probabilities of each item in `texts_by_key`.

    The probabilities are the mean over `model_paths`.
    """
    trial = get_recipe(config.recipe).build_trial(snapshot, config, config.setting)
    texts = [tuple(fields) for fields in texts_by_key.values()]
    if config.encoder == TFIDF or not model_paths:
        # TF-IDF stores no weights, because fitting is deterministic and takes seconds.
        # The NUL prefix prevents collisions with the snapshot's keys.
        examples = tuple(Example.from_texts(f"\0{index}", fields) for index, fields in enumerate(texts))
        splits = replace(trial.splits, test=[], unvoted=examples)
        probabilities = train_trial(replace(trial, splits=splits), config, progress).test
    else:
        require_torch(config.encoder)
        probabilities = np.zeros((len(texts), len(trial.labels)))
        for index, model_path in enumerate(model_paths):
            fractions = (index / len(model_paths), (index + 1) / len(model_paths))
            probabilities += _predict_with_transformer(model_path, config, texts, progress, *fractions)
        probabilities /= len(model_paths)
    answers = decode_answers(probabilities, trial.task)
    results = zip(texts_by_key, answers, probabilities.round(6).tolist(), strict=True)
    header = ["item", "predicted", "source", *(f"p({label})" for label in trial.labels)]
    return build_csv(((key, answer, "model", *row) for key, answer, row in results), header)


def _predict_with_transformer(
    model_path: Path,
    config: RunConfig,
    texts: ItemTexts,
    progress: RunProgressCallback,
    start_fraction: float,
    end_fraction: float,
) -> FloatArray:
    # Imported lazily: torch is optional, and takes seconds to import.
    import torch

    from modeling.training.batches import TokenizedTexts
    from modeling.training.encoder import load_encoder
    from modeling.training.hardware import Hardware
    from modeling.training.heads import load_head
    from modeling.training.unpadded import build_backbone

    progress(0.99 * start_fraction, "Loading the model")
    hardware = Hardware.detect()
    with extract_model_archive(model_path) as directory:
        encoder = load_encoder(config.encoder, directory / "encoder")
        head = load_head(directory / "head.safetensors")
    encoder.model.to(hardware.device)
    head.to(hardware.device)
    probabilities = np.empty((len(texts), head.classes))
    meter = ProgressMeter(progress, len(texts), start_fraction=0.99 * start_fraction, end_fraction=0.99 * end_fraction)
    for start in range(0, len(texts), _CHUNK_SIZE):
        chunk = texts[start : start + _CHUNK_SIZE]
        tokens = TokenizedTexts(chunk, encoder.tokenizer, config.max_tokens, hardware.device)
        backbone = build_backbone(encoder.model, tokens, frozen_share=0, device=hardware.device).eval()
        for batch in tokens.build_batches(np.arange(len(chunk)), config.batch_size):
            with torch.no_grad():
                with hardware.autocast():
                    vectors = backbone(batch)
                indices = start + batch.subset_indices.cpu().numpy()
                probabilities[indices] = head.probabilities(vectors.float()).cpu().numpy()
            if meter.add_work(len(batch.text_indices)):
                meter.report_progress("Labelling")
    return probabilities
