"""Time fine-tuning against Hugging Face's Trainer, and compare dev scores.

    python -m benchmarks.fine_tuning [--only times|profile|scores] [--epochs N] [--repeats N] [--default-trainer]

Each job is a separate process, timed from start to exit: imports, loading, tokenising, training, scoring dev
after each epoch and scoring test. A Dissensus experiment also saves its best model, tables and figures.
"""

import argparse
import json
import random
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import mean, median, stdev
from tempfile import TemporaryDirectory

from benchmarks import data, machine
from benchmarks.data import DEFAULT_DATA_DIRECTORY
from benchmarks.timing import TimedResult, time_call
from modeling.config import RunConfig
from modeling.predictions import Predictions
from modeling.presets import BERT_BASE, MINILM, PRESETS
from modeling.snapshot import Snapshot
from modeling.training.hardware import Hardware
from modeling.training.hub import find_encoder

SAMPLE_SIZES = {"train": 640, "dev": 64, "test": 64}
STANDARD_PRESET = PRESETS["standard"]


def keep_agreed_training_examples(snapshot: Snapshot) -> Snapshot:
    examples = [example for example in snapshot.examples if example.split != "train" or example.is_agreed]
    return replace(snapshot, examples=tuple(examples))


def sample_snapshot(snapshot: Snapshot) -> Snapshot:
    sampled_examples = []
    for split, sample_size in SAMPLE_SIZES.items():
        split_examples = [example for example in snapshot.examples if example.split == split]
        sampled_examples += random.Random(0).sample(split_examples, sample_size)
    return replace(snapshot, examples=tuple(sampled_examples))


class JobRunner:
    """Runs fine-tuning jobs. Each method returns the duration and every seed's dev micro-F1."""

    def __init__(self, snapshot: Snapshot, encoder: str, directory: Path) -> None:
        self.snapshot_path = directory / "snapshot.json"
        self.encoder = encoder
        self.directory = directory
        self.snapshot_path.write_bytes(snapshot.to_bytes())
        find_encoder(encoder, None)  # Download now, so that no job's time includes it.

    def run_trainer(self, *options: object) -> TimedResult[list[float]]:
        seconds, process = _run_module(
            "benchmarks.fine_tuning.peer", self.snapshot_path, "--encoder", self.encoder, *options
        )
        return TimedResult(seconds, [json.loads(line)["dev_score"] for line in process.stdout.splitlines()])

    def run_experiment(self, *options: object) -> TimedResult[list[float]]:
        with TemporaryDirectory(dir=self.directory) as output_directory:
            seconds, _ = _run_module("modeling", *self.build_experiment_arguments(Path(output_directory), *options))
            prediction_paths = Path(output_directory).glob("runs/*.npz")
            dev_scores = [Predictions.from_bytes(path.read_bytes()).dev_score for path in prediction_paths]
            return TimedResult(seconds, dev_scores)

    def run_single_seed(self, epochs: int) -> TimedResult[list[float]]:
        seconds, _ = _run_module("modeling", *self.build_run_arguments(epochs))
        return TimedResult(seconds, [Predictions.from_bytes((self.directory / "run.npz").read_bytes()).dev_score])

    def build_experiment_arguments(self, output_directory: Path, *options: object) -> list[object]:
        arguments = ["experiment", self.snapshot_path, "per-subtype", "--preset", "standard"]
        return [*arguments, "--out", output_directory, "--encoder", self.encoder, *options]

    def build_run_arguments(self, epochs: int) -> list[object]:
        config = RunConfig(recipe="per-subtype", setting="A++/A+", seed=1, encoder=self.encoder, epochs=epochs)
        return ["run", self.snapshot_path, "--config", config.model_dump_json(), "--out", self.directory / "run.npz"]


def _run_module(module: str, *options: object) -> TimedResult[subprocess.CompletedProcess[str]]:
    command = [sys.executable, "-m", module, *map(str, options)]
    seconds, process = time_call(lambda: subprocess.run(command, capture_output=True, text=True))
    if process.returncode:
        sys.exit(process.stderr)
    return TimedResult(seconds, process)


def compare_times(runner: JobRunner, epochs: int, repeat_count: int, with_default_trainer: bool) -> None:
    print(
        f"\nBERT-base, {SAMPLE_SIZES['train']} training items, batch 32, epochs: {epochs}, median of {repeat_count}\n"
    )
    print("| Job | Trainer | Ours | Ratio | Trainer's dev | Our dev |\n|---|--:|--:|--:|--:|--:|")
    one_seed = ("--epochs", epochs, "--seeds", 1)
    all_seeds = ("--epochs", epochs, "--seeds", STANDARD_PRESET.seeds)
    jobs_by_row = {
        "One run, all layers, against tuned arguments": (
            partial(runner.run_trainer, *one_seed, "--tuned"),
            partial(runner.run_single_seed, epochs),
        ),
        "Five seeds, standard preset, against tuned arguments": (
            partial(runner.run_trainer, *all_seeds, "--tuned"),
            partial(runner.run_experiment, *all_seeds),
        ),
    }
    if with_default_trainer:
        jobs_by_row["One run, all layers, against default arguments"] = (
            partial(runner.run_trainer, *one_seed),
            partial(runner.run_single_seed, epochs),
        )
    for row_name, (run_peer_job, run_own_job) in jobs_by_row.items():
        # Alternate, so that a change in the machine's speed affects both.
        peer_jobs, own_jobs = zip(*[(run_peer_job(), run_own_job()) for _ in range(repeat_count)], strict=True)
        _print_time_row(row_name, peer_jobs, own_jobs)


def print_matrix_product_shares(runner: JobRunner, epochs: int) -> None:
    print("\n| Our job, profiled on the CPU | Time | In matrix products | Share |\n|---|--:|--:|--:|")
    arguments_by_row = {
        "One run, all layers": runner.build_run_arguments(epochs),
        "Five seeds, standard preset": runner.build_experiment_arguments(
            runner.directory / "profiled", "--epochs", epochs
        ),
    }
    for row_name, arguments in arguments_by_row.items():
        _, process = _run_module("benchmarks.fine_tuning.profiling", *arguments)
        product_seconds, total_seconds = json.loads(process.stderr.splitlines()[-1])
        share = product_seconds / total_seconds
        print(f"| {row_name} | {total_seconds:.1f} s | {product_seconds:.1f} s | {share:.0%} |", flush=True)


def compare_scores(runner: JobRunner) -> None:
    print("\nMiniLM, all A++ and A+ training items\n\n| Job | Time | Dev micro-F1 |\n|---|--:|--:|")
    common_options = ("--epochs", 3, "--seeds", STANDARD_PRESET.seeds)
    _print_score_row("Trainer, tuned, 3 epochs", runner.run_trainer(*common_options, "--tuned"))
    _print_score_row("Ours, all layers, 3 epochs", runner.run_experiment(*common_options, "--frozen-share", 0))
    _print_score_row("Ours, standard preset", runner.run_experiment())


def _print_time_row(
    row_name: str, peer_jobs: Sequence[TimedResult[list[float]]], own_jobs: Sequence[TimedResult[list[float]]]
) -> None:
    peer_seconds, own_seconds = (median(job.seconds for job in jobs) for jobs in (peer_jobs, own_jobs))
    peer_score, own_score = (median(mean(job.result) for job in jobs) for jobs in (peer_jobs, own_jobs))
    times = f"{peer_seconds:.1f} s | {own_seconds:.1f} s | {peer_seconds / own_seconds:.2f}"
    print(f"| {row_name} | {times} | {peer_score:.3f} | {own_score:.3f} |", flush=True)


def _print_score_row(row_name: str, job: TimedResult[list[float]]) -> None:
    print(f"| {row_name} | {job.seconds:.0f} s | {mean(job.result):.4f} ± {stdev(job.result):.4f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.fine_tuning", description=__doc__)
    parser.add_argument(
        "--data", metavar="DIRECTORY", type=Path, default=DEFAULT_DATA_DIRECTORY, help="MD-Agreement's files"
    )
    parser.add_argument("--only", choices=["times", "profile", "scores"])
    parser.add_argument("--repeats", metavar="N", type=int, default=3, help="timings per median (default: 3)")
    parser.add_argument("--default-trainer", action="store_true", help="also time the Trainer's default arguments")
    parser.add_argument(
        "--epochs", metavar="N", type=int, default=1, help="epochs per timed BERT-base run (default: 1)"
    )
    options = parser.parse_args()
    snapshot = keep_agreed_training_examples(data.build_snapshot(options.data))
    hardware = Hardware.detect()
    print(", ".join([*machine.describe_machine(with_browser=False)[:3], hardware.name, hardware.precision]))
    with TemporaryDirectory() as directory:
        if options.only != "scores":
            runner = JobRunner(sample_snapshot(snapshot), BERT_BASE, Path(directory))
            if options.only != "profile":
                compare_times(runner, options.epochs, options.repeats, options.default_trainer)
            if options.only != "times":
                print_matrix_product_shares(runner, options.epochs)
        if options.only in (None, "scores"):
            compare_scores(JobRunner(snapshot, MINILM, Path(directory)))


if __name__ == "__main__":
    main()
