"""Run the GPU tests, the paper's 140 runs and a tuned Trainer, in under eight minutes.

    python -m benchmarks.gpu [--at-once N]

It needs pytest and accelerate, and neither Django nor a network. Runs that do not fit in the time are extrapolated,
and the output says so.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

import torch

from benchmarks.synthetic import ENCODER_NAME, write_random_encoder, write_random_snapshot
from benchmarks.timing import time_call
from benchmarks.training import DEFAULT_SEED_COUNT, TRAIN_SIZES, RunTiming, time_runs
from modeling.environment import count_available_cores
from modeling.presets import PRESETS

TOTAL_TIMEOUT_SECONDS = 450
TEST_TIMEOUT_SECONDS = 130
TRAINER_TIMEOUT_SECONDS = 150
RUN_COUNT = len(TRAIN_SIZES) * DEFAULT_SEED_COUNT
TRAINING = PRESETS["paper"].training
REPOSITORY_DIRECTORY = Path(__file__).parents[1]


def run_gpu_tests() -> bool:
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:django", "--confcutdir=tests/modeling"]
    command += ["-W", "ignore::pytest.PytestConfigWarning", "tests/modeling/test_gpu.py"]
    command.append("tests/modeling/test_training_process.py::test_result_does_not_depend_on_earlier_runs")
    try:
        return subprocess.run(command, cwd=REPOSITORY_DIRECTORY, timeout=TEST_TIMEOUT_SECONDS).returncode == 0
    except subprocess.TimeoutExpired:
        print(f"The GPU tests timed out after {TEST_TIMEOUT_SECONDS} s.")
        return False


def estimate_trainer_seconds(directory: Path, item_fraction: float) -> float | None:
    """Train two seeds at the settings' mean size in one process, and extrapolate from the second, which is warm."""
    snapshot_path = write_random_snapshot(directory, round(mean(TRAIN_SIZES)), item_fraction)
    command = [sys.executable, "-m", "benchmarks.fine_tuning.peer", str(snapshot_path), "--tuned", "--seeds=2"]
    command += [f"--encoder={directory / ENCODER_NAME}", f"--epochs={TRAINING.epochs}"]
    try:
        seconds, process = time_call(
            lambda: subprocess.run(command, capture_output=True, text=True, timeout=TRAINER_TIMEOUT_SECONDS)
        )
    except subprocess.TimeoutExpired:
        print(f"The Trainer timed out after {TRAINER_TIMEOUT_SECONDS} s.")
        return None
    if process.returncode:
        print(f"The Trainer failed:\n{process.stderr[-2000:]}")
        return None
    run_seconds: float = json.loads(process.stdout.splitlines()[-1])["seconds"]
    print(f"The tuned Trainer takes {run_seconds:.1f} s for a run.", flush=True)
    return seconds + (RUN_COUNT - 2) * run_seconds


def estimate_total_seconds(timings: list[RunTiming]) -> float:
    """Scale by training items. Start-up time and unfinished runs make an extrapolation an overestimate."""
    completed_fraction = sum(timing.train_size for timing in timings) / (sum(TRAIN_SIZES) * DEFAULT_SEED_COUNT)
    return timings[-1].end_seconds / completed_fraction


def count_default_processes() -> int:
    """Apply a worker's rule: one process for each two cores and 12 GB of free GPU memory."""
    if not torch.cuda.is_available():
        return 1
    free_bytes, _ = torch.cuda.mem_get_info()
    return max(min(count_available_cores() // 2, math.floor(free_bytes / 2**20 / 12_000)), 1)


def main() -> int:
    deadline = time.monotonic() + TOTAL_TIMEOUT_SECONDS
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--at-once", type=int, metavar="N", help="training processes (default: as on a worker)")
    parser.add_argument("--dry-run", action="store_true", help="check this command with a tiny model, on any device")
    options = parser.parse_args()
    if not options.dry_run and not torch.cuda.is_available():
        parser.error(f"torch {torch.__version__} finds no GPU. Use --dry-run to check the command on a CPU.")
    os.environ["HF_HUB_OFFLINE"] = "1"
    item_fraction = 0.005 if options.dry_run else 1
    process_count = options.at_once or count_default_processes()

    have_tests_passed = run_gpu_tests()
    with TemporaryDirectory() as directory:
        write_random_encoder(Path(directory), is_tiny=options.dry_run)
        trainer_seconds = estimate_trainer_seconds(Path(directory), item_fraction)
        timings = time_runs(
            Path(directory),
            TRAINING,
            seed_count=1 if options.dry_run else DEFAULT_SEED_COUNT,
            process_count=process_count,
            item_fraction=item_fraction,
            timeout=deadline - time.monotonic(),
        )
    print(f"\nGPU tests: {'no failures' if have_tests_passed else 'FAILED'}")
    if not timings:
        print("No run of Dissensus finished in time.")
        return 1
    own_seconds = estimate_total_seconds(timings)
    basis = "measured" if len(timings) == RUN_COUNT else f"extrapolated from {len(timings)} runs"
    print(f"Dissensus, {RUN_COUNT} runs, {process_count} at once: {own_seconds:.0f} s ({basis})")
    if trainer_seconds is None:
        return 1
    print(f"Tuned Trainer, {RUN_COUNT} runs in one process: {trainer_seconds:.0f} s (extrapolated from 2 runs)")
    print(f"Ratio: {trainer_seconds / own_seconds:.2f}")
    return 0 if have_tests_passed else 1


if __name__ == "__main__":
    sys.exit(main())
