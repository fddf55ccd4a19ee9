"""Compare ten seeds of a tiny fine-tune with one, through `dissensus experiment` and through a worker.

    python -m benchmarks.seeds

Training is negligible, so the ratio measures the overhead of each run.
"""

import csv
import os
import resource
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import psutil

from benchmarks.synthetic import ENCODER_NAME, generate_examples, write_random_encoder
from benchmarks.timing import time_call

SEED_COUNT = 10
COMMAND = [sys.executable, "-m", "annotation.site.cli"]
WAIT_FOR_WORKER_SCRIPT = """
import time
from annotation.models import Worker
while not Worker.objects.alive().exists():
    time.sleep(0.1)
"""
RUN_ON_WORKER_SCRIPT = """
import time
from annotation.models import Job, Project
from annotation.workflow.experiments.lifecycle import start_experiment
from modeling.plan import ExperimentConfig
config = ExperimentConfig.from_options(recipe="per-subtype", encoder="{encoder}", seeds={seed_count})
start_time = time.perf_counter()
experiment = start_experiment(project=Project.objects.order_by("pk").last(), config=config, use_workers=True)
while Job.objects.filter(state__in=Job.ACTIVE_STATES).exists():
    time.sleep(0.1)
assert experiment.runs.finished().count() == {seed_count}
print(time.perf_counter() - start_time)
"""


class Duration(NamedTuple):
    wall_seconds: float
    cpu_seconds: float


def run_command(*arguments: object) -> str:
    return subprocess.check_output([*COMMAND, *map(str, arguments)], text=True)


def write_votes(path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "text", "annotator", "label"])
        for index, example in enumerate(generate_examples(train_size=6000, item_fraction=0.02)):
            writer.writerows([index, example.texts[0], annotator, example.label] for annotator in "abc")


def time_command(project: str, seed_count: int) -> Duration:
    def get_children_cpu_seconds() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    start_cpu_seconds = get_children_cpu_seconds()
    arguments = ("experiment", project, "per-subtype", "--encoder", ENCODER_NAME, "--seeds", seed_count, "--json")
    wall_seconds, _ = time_call(lambda: run_command(*arguments))
    return Duration(wall_seconds, get_children_cpu_seconds() - start_cpu_seconds)


def time_worker(seed_count: int) -> Duration:
    """Time the latest project's experiment on a new worker, which has no training process yet."""
    with psutil.Popen([*COMMAND, "worker", "--runs=1"], stdout=subprocess.DEVNULL) as worker:

        def get_worker_cpu_seconds() -> float:
            # The first four values are the user and system times of a process and of its finished children.
            return sum(sum(process.cpu_times()[:4]) for process in [worker, *worker.children(recursive=True)])

        try:
            run_command("shell", "-v", 0, "-c", WAIT_FOR_WORKER_SCRIPT)
            start_cpu_seconds = get_worker_cpu_seconds()
            script = RUN_ON_WORKER_SCRIPT.format(encoder=ENCODER_NAME, seed_count=seed_count)
            wall_seconds = float(run_command("shell", "-v", 0, "-c", script))
            return Duration(wall_seconds, get_worker_cpu_seconds() - start_cpu_seconds)
        finally:
            worker.terminate()


def main() -> None:
    print(f"| Through | Clock | 1 seed | {SEED_COUNT} seeds | Ratio |\n|---|---|--:|--:|--:|")
    with TemporaryDirectory() as directory:
        os.environ["DISSENSUS_HOME"] = directory
        for variable in ("DATABASE_URL", "REDIS_URL", "DISSENSUS_BUCKET_URL"):
            os.environ.pop(variable, None)
        write_random_encoder(Path(directory, "encoders"), is_tiny=True)
        votes_path = Path(directory, "votes.csv")
        write_votes(votes_path)
        for interface in ("command", "worker"):
            durations = []
            for seed_count in (1, SEED_COUNT):
                # A new project each time, because a project reuses its runs.
                project = f"{interface}-{seed_count}"
                run_command("import", project, votes_path)
                durations.append(
                    time_worker(seed_count) if interface == "worker" else time_command(project, seed_count)
                )
            for clock, one, many in zip(("wall", "CPU"), *durations, strict=True):
                print(f"| {interface} | {clock} | {one:.1f} s | {many:.1f} s | {many / one:.2f} |", flush=True)


if __name__ == "__main__":
    main()
