"""Times the paper's 140 runs on a randomly initialised BERT-base, in the training processes that workers use.

    python -m benchmarks.training [--at-once 6] [--seeds 20] [--preset paper] [--share 1.0]

It needs neither Django nor a network.
"""

import argparse
import math
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import Empty, SimpleQueue
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.synthetic import ENCODER_NAME, write_random_encoder, write_random_snapshot
from modeling.config import RunConfig, TrainingConfig
from modeling.environment import count_available_cores
from modeling.predictions import Predictions
from modeling.presets import PRESETS
from modeling.training_process import TrainingProcess

# The training size of each of Sandri et al.'s settings.
TRAIN_SIZES = (2700, 2700, 2700, 2206, 1927, 1923, 1800)
DEFAULT_SEED_COUNT = 20


class RunTiming(NamedTuple):
    train_size: int
    seconds: float
    # From the start of the first process.
    end_seconds: float


def time_runs(
    directory: Path,
    training: TrainingConfig,
    *,
    seed_count: int,
    process_count: int,
    item_fraction: float,
    timeout: float = math.inf,
) -> list[RunTiming]:
    """Train each setting and seed on the encoder in `directory`. Runs that are unfinished at `timeout` are omitted."""
    snapshot_paths = {size: write_random_snapshot(directory, size, item_fraction) for size in set(TRAIN_SIZES)}
    pending_runs: SimpleQueue[tuple[int, int]] = SimpleQueue()
    for seed in range(1, seed_count + 1):
        for train_size in TRAIN_SIZES:
            pending_runs.put((train_size, seed))
    options = training.model_dump() | {"encoder": ENCODER_NAME, "recipe": "per-subtype", "setting": "A++/A+"}
    thread_count = str(max(count_available_cores() // process_count, 1))
    environment = {"OMP_NUM_THREADS": os.environ.get("OMP_NUM_THREADS", thread_count)}
    timings = []
    start_time = time.perf_counter()

    def check_timeout(**status: object) -> None:
        if time.perf_counter() - start_time > timeout:
            raise TimeoutError

    def train_pending_runs(process_index: int) -> None:
        output_path = directory / f"run-{process_index}.npz"
        process = TrainingProcess(environment)
        try:
            while True:
                train_size, seed = pending_runs.get_nowait()
                config = RunConfig(**options, seed=seed)
                arguments = ["run", str(snapshot_paths[train_size]), f"--config={config.model_dump_json()}"]
                arguments += [f"--out={output_path}", f"--encoders={directory}", f"--cache={directory / 'cache'}"]
                process.run_command(arguments, check_timeout)
                run = Predictions.from_bytes(output_path.read_bytes())
                timings.append(RunTiming(train_size, run.seconds, time.perf_counter() - start_time))
                print(
                    f"Size {train_size}, seed {seed}: {run.seconds:.1f} s ({run.device}, {run.precision})", flush=True
                )
        except (Empty, TimeoutError):
            pass
        finally:
            process.stop()

    with ThreadPoolExecutor(process_count) as pool:
        list(pool.map(train_pending_runs, range(process_count)))
    return timings


def main() -> None:
    parser = argparse.ArgumentParser(description="Time the paper's runs on a randomly initialised BERT-base.")
    parser.add_argument("--at-once", type=int, default=1, help="concurrent runs on the device (default: 1)")
    parser.add_argument(
        "--seeds",
        type=int,
        default=DEFAULT_SEED_COUNT,
        help=f"seeds for each of 7 settings (default: {DEFAULT_SEED_COUNT})",
    )
    parser.add_argument("--preset", choices=PRESETS, default="paper", help="training preset (default: paper)")
    parser.add_argument("--share", type=float, default=1.0, help="fraction of the items to use; 0.01 suits a CPU")
    options = parser.parse_args()

    with TemporaryDirectory() as directory:
        write_random_encoder(Path(directory))
        timings = time_runs(
            Path(directory),
            PRESETS[options.preset].training,
            seed_count=options.seeds,
            process_count=options.at_once,
            item_fraction=options.share,
        )
    print(f"{len(timings)} runs, {options.at_once} at once: {timings[-1].end_seconds:.0f} s")


if __name__ == "__main__":
    main()
