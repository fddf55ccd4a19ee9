"""The baseline job, run with Hugging Face's Trainer. Prints each seed's best dev accuracy and duration as JSON."""

import argparse
import json
import sys
import time
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer, Trainer, TrainingArguments, set_seed

from modeling.data.text import clean_text
from modeling.snapshot import Snapshot
from modeling.training.hardware import Hardware


def get_tuned_arguments(hidden_size: int) -> dict[str, Any]:
    return {
        "train_sampling_strategy": "group_by_length",
        "bf16": Hardware.detect().dtype == torch.bfloat16,
        "use_cpu": not torch.cuda.is_available(),
        "optim": "adamw_torch_fused",
        "learning_rate": 3e-5 * 768 / hidden_size,
        "warmup_steps": 0.1,
        "weight_decay": 0.01,
    }


def encode_split(snapshot: Snapshot, tokenizer: Any, split: str, sort_by_length: bool) -> list[dict[str, Any]]:
    examples = [example for example in snapshot.examples if example.split == split and example.label]
    if split == "train":
        examples = [example for example in examples if example.level != "A0"]
    texts = [clean_text(example.texts[0]) for example in examples]
    token_ids = tokenizer(texts, truncation=True, max_length=128)["input_ids"]
    rows = []
    for example, input_ids in zip(examples, token_ids, strict=True):
        rows.append({"input_ids": input_ids, "labels": snapshot.labels.index(example.label)})
    if sort_by_length:
        rows.sort(key=lambda row: len(row["input_ids"]))
    return rows


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("snapshot", type=Path)
    parser.add_argument("--encoder", required=True)
    parser.add_argument("--epochs", type=int, required=True)
    parser.add_argument("--seeds", type=int, required=True)
    parser.add_argument("--tuned", action="store_true")
    options = parser.parse_args()
    snapshot = Snapshot.from_bytes(options.snapshot.read_bytes())
    tokenizer = AutoTokenizer.from_pretrained(options.encoder)
    train = encode_split(snapshot, tokenizer, "train", sort_by_length=False)
    dev = encode_split(snapshot, tokenizer, "dev", sort_by_length=options.tuned)
    test = encode_split(snapshot, tokenizer, "test", sort_by_length=options.tuned)
    for seed in range(1, options.seeds + 1):
        start_time = time.perf_counter()
        set_seed(seed)
        model = AutoModelForSequenceClassification.from_pretrained(options.encoder, dtype=torch.float32)
        tuned_arguments = get_tuned_arguments(model.config.hidden_size) if options.tuned else {}
        with TemporaryDirectory() as directory, redirect_stdout(sys.stderr):
            arguments = TrainingArguments(
                directory,
                num_train_epochs=options.epochs,
                per_device_train_batch_size=32,
                per_device_eval_batch_size=32,
                eval_strategy="epoch",
                save_strategy="no",
                seed=seed,
                disable_tqdm=True,
                **tuned_arguments,
            )
            trainer = Trainer(model, arguments, None, train, dev, tokenizer, compute_metrics=_compute_accuracy)
            trainer.train()
            trainer.predict(test)  # type: ignore[arg-type]
        dev_score = max(entry.get("eval_accuracy", 0) for entry in trainer.state.log_history)
        print(json.dumps({"dev_score": dev_score, "seconds": time.perf_counter() - start_time}), flush=True)


def _compute_accuracy(evaluation: Any) -> dict[str, float]:
    return {"accuracy": float((evaluation.predictions.argmax(axis=1) == evaluation.label_ids).mean())}


if __name__ == "__main__":
    main()
