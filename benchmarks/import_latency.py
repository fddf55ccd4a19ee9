"""Measure saves and /health/ on a running server while a large import is stored.

python -m benchmarks.import_latency [--data DIRECTORY] [--copies 19]
"""

import argparse
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from benchmarks.checks import require
from benchmarks.data import DEFAULT_DATA_DIRECTORY, load_workloads
from benchmarks.importing import read_entries, write_csv
from benchmarks.installations import InstallationManager
from benchmarks.measures.labeling import count_lost_answers
from benchmarks.resource_usage import CommandUsage, measure_command
from benchmarks.timing import time_call
from benchmarks.tools.dissensus import PROJECT_SLUG, DissensusDriver

REQUEST_INTERVAL_SECONDS = 0.05


def time_requests(send_request: Callable[[], object], import_future: Future[CommandUsage]) -> list[float]:
    durations = []
    while not import_future.done():
        durations.append(time_call(send_request).seconds)
        time.sleep(REQUEST_INTERVAL_SECONDS)
    return durations


def measure_latency(installations: InstallationManager, data_directory: Path, copy_count: int, slug: str) -> None:
    """Import into the project `slug`, while an annotator labels in the project `PROJECT_SLUG`."""
    tool = installations.create_loaded(installations.workloads.unlabelled)
    [annotator] = tool.create_annotators(["linguist"])
    annotator.fetch_first_item()
    path = tool.home / "votes.csv"
    write_csv(path, read_entries(data_directory, copy_count))

    def save_answer() -> None:
        annotator.save_answer()
        annotator.fetch_next_item()

    with ThreadPoolExecutor() as pool:
        import_future = pool.submit(measure_command, tool.home / "data", "import", slug, path)
        health = pool.submit(time_requests, lambda: tool.server.anonymous_client.get("/health/"), import_future)
        save_durations = time_requests(save_answer, import_future)
    require(not count_lost_answers(tool, {annotator.name: len(save_durations)}), "An acknowledged answer is lost.")
    usage = import_future.result()
    for title, durations in (("Save", save_durations), ("/health/", health.result())):
        p99 = statistics.quantiles(durations, n=100, method="inclusive")[-1]
        milliseconds = " | ".join(
            f"{1000 * value:.0f}" for value in (statistics.median(durations), p99, max(durations))
        )
        target = "the same" if slug == PROJECT_SLUG else "another"
        print(f"| {target} | {usage.wall_seconds:.1f} | {title} | {len(durations):,} | {milliseconds} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, default=DEFAULT_DATA_DIRECTORY)
    parser.add_argument("--copies", type=int, default=19, help="copies of MD-Agreement, of 53,765 judgments each")
    options = parser.parse_args()
    workloads = load_workloads(options.data, limit=None, scale=1)
    installations = InstallationManager(DissensusDriver, Path(sys.executable).parent, workloads)
    print("| Project | Import, s | Request | Count | Median, ms | p99, ms | Worst, ms |\n" + "|---" * 7 + "|")
    try:
        for slug in ("other", PROJECT_SLUG):
            measure_latency(installations, options.data, options.copies, slug)
    finally:
        installations.close()


if __name__ == "__main__":
    main()
