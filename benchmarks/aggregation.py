"""Compares Dawid–Skene and MACE with crowd-kit's, timed from three prepared columns to labels."""

import json
import statistics
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from annotation.agreement.ratings import Ratings
from benchmarks.data import Workload
from benchmarks.timing import REPEAT_COUNT, time_call
from benchmarks.tools.peers import install_package
from modeling.data.aggregation import AggregationResult, aggregate_by_dawid_skene, aggregate_by_mace

CROWD_KIT_VERSION = "1.4.2"
# Item indexes, annotator indexes and answers, with one entry per vote.
VoteColumns = tuple[list[int], list[int], list[tuple[str]]]


def compare_with_crowd_kit(workload: Workload, peers_directory: Path) -> str:
    """Return a Markdown table of durations and label agreement."""
    votes = []
    for item_index, item in enumerate(workload.items):
        for annotator, label in item.get_first_votes().items():
            votes.append((item_index, annotator, label))
    bin_directory = install_package(peers_directory, "crowd-kit", CROWD_KIT_VERSION)
    command = [bin_directory / "python", Path(__file__).with_name("crowd_kit.py")]
    peer_results = json.loads(subprocess.check_output(command, input=json.dumps(votes), text=True))
    # crowd-kit stops as soon as its lower bound decreases, which can be before the labels converge.
    iteration_count = peer_results["dawid_skene"]["iterations"]
    matched_dawid_skene = partial(aggregate_by_dawid_skene, iterations=iteration_count, pseudo_count=0)
    cases: list[tuple[str, str, Callable[[Ratings], AggregationResult]]] = [
        (f"Dawid–Skene, its {iteration_count} iterations", "dawid_skene", matched_dawid_skene),
        ("Dawid–Skene, our defaults", "dawid_skene", aggregate_by_dawid_skene),
        ("MACE, 10 restarts of 50 iterations", "mace", aggregate_by_mace),
    ]
    # As for crowd-kit, building the columns and encoding annotator names is not timed.
    columns = _build_columns(votes)
    lines = [
        f"| Method | Dissensus | crowd-kit {CROWD_KIT_VERSION} | Ratio | Same labels |",
        "| --- | ---: | ---: | ---: | ---: |",
    ]
    for row_name, method_name, method in cases:
        runs = [time_call(partial(_aggregate_labels, columns, method)) for _ in range(REPEAT_COUNT)]
        seconds = statistics.median(run.seconds for run in runs)
        peer_seconds = peer_results[method_name]["seconds"]
        label_pairs = zip(runs[0].result, peer_results[method_name]["labels"], strict=True)
        match_rate = statistics.mean(label == peer_label for label, peer_label in label_pairs)
        time_cells = f"{1000 * seconds:,.0f} ms | {1000 * peer_seconds:,.0f} ms | {peer_seconds / seconds:.1f}×"
        lines.append(f"| {row_name} | {time_cells} | {match_rate:.2%} |")
    return "\n".join(lines)


def _build_columns(votes: list[tuple[int, str, str]]) -> VoteColumns:
    annotator_codes: dict[str, int] = {}
    item_indexes = []
    annotator_indexes = []
    answers = []
    for item_index, annotator, label in votes:
        item_indexes.append(item_index)
        annotator_indexes.append(annotator_codes.setdefault(annotator, len(annotator_codes)))
        answers.append((label,))
    return item_indexes, annotator_indexes, answers


def _aggregate_labels(columns: VoteColumns, method: Callable[[Ratings], AggregationResult]) -> list[str]:
    item_indexes, annotator_indexes, answers = columns
    distinct_answers = tuple(sorted(set(answers)))
    answer_codes = {answer: code for code, answer in enumerate(distinct_answers)}
    ratings = Ratings.from_codes(
        np.fromiter(item_indexes, np.int64, len(answers)),
        np.fromiter(annotator_indexes, np.int64, len(answers)),
        np.fromiter(map(answer_codes.__getitem__, answers), np.int64, len(answers)),
        distinct_answers,
    )
    # The code -1, for an item with no aggregated label, selects the trailing empty string.
    labels = [answer[0] for answer in distinct_answers] + [""]
    return [labels[code] for code in method(ratings).labels.tolist()]
