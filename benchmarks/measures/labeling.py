"""Measures annotators who save an answer and fetch the next item with no delay."""

import statistics
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Event

import httpx

from benchmarks.checks import require
from benchmarks.data import ANSWER_LABELS
from benchmarks.installations import InstallationManager
from benchmarks.measurements import Measurement, Unit, summarize_durations
from benchmarks.timing import time_call
from benchmarks.tools.base import AnnotatorClient, ToolDriver
from benchmarks.tools.dissensus import PROJECT_PATH, DissensusDriver

SAVE_COUNT = 200
SAVE_LOOP_TIMEOUT = 300
CONCURRENT_ANNOTATOR_COUNT = 16
CONCURRENT_DURATION_SECONDS = 10
# Items left unlabelled per annotator, because a tool may prefetch a few.
RESERVED_ITEM_COUNT = 5
# Dissensus prefetches more items for the only annotator of a round.
SINGLE_ANNOTATOR_RESERVED_ITEM_COUNT = 10
LEAD_COUNT = 6
BUSY_SAVE_COUNT = 300
SAVE_INTERVAL_SECONDS = 0.03
STATISTICS_PATH = f"{PROJECT_PATH}/agreement/annotators/?layer=votes"


def measure_save_latency(installations: InstallationManager) -> Iterator[Measurement]:
    tool = installations.create_loaded(installations.workloads.unlabelled)
    [annotator] = _prepare_annotators(tool, 1)

    def save_and_fetch_next() -> None:
        annotator.save_answer()
        annotator.fetch_next_item()

    durations = []
    deadline = time.monotonic() + SAVE_LOOP_TIMEOUT
    for _ in range(min(SAVE_COUNT, len(tool.workload.items) - SINGLE_ANNOTATOR_RESERVED_ITEM_COUNT)):
        require(time.monotonic() < deadline, f"{SAVE_COUNT} answers took over {SAVE_LOOP_TIMEOUT} seconds.")
        durations.append(time_call(save_and_fetch_next).seconds)
    lost_count = count_lost_answers(tool, {annotator.name: len(durations)})
    require(not lost_count, f"{lost_count} acknowledged answers are not in the export.")
    yield summarize_durations("Save and next, one client", durations)
    p95 = statistics.quantiles(durations, n=20, method="inclusive")[-1]
    yield Measurement("Save and next, 95th percentile", Unit.SECONDS, p95)


def measure_concurrent_saves(installations: InstallationManager) -> Iterator[Measurement]:
    tool = installations.create_loaded(installations.workloads.unlabelled)
    annotators = _prepare_annotators(tool, CONCURRENT_ANNOTATOR_COUNT)
    max_attempts = len(tool.workload.items) // CONCURRENT_ANNOTATOR_COUNT - RESERVED_ITEM_COUNT
    deadline = time.monotonic() + CONCURRENT_DURATION_SECONDS
    label_items = partial(_label_until_deadline, max_attempts=max_attempts, deadline=deadline)
    with ThreadPoolExecutor(CONCURRENT_ANNOTATOR_COUNT) as pool:
        seconds, request_counts = time_call(lambda: list(pool.map(label_items, annotators)))
    saved_counts = {}
    failed_count = 0
    for annotator, counts in zip(annotators, request_counts, strict=True):
        saved_counts[annotator.name] = counts["saved"]
        failed_count += counts["failed"]
    lost_count = count_lost_answers(tool, saved_counts)
    stored_count = sum(saved_counts.values()) - lost_count
    require(stored_count, "No answer was saved.")
    yield Measurement(
        f"Answers saved per second, {CONCURRENT_ANNOTATOR_COUNT} annotators", Unit.PER_SECOND, stored_count / seconds
    )
    yield Measurement(f"Answers lost, {CONCURRENT_ANNOTATOR_COUNT} annotators", Unit.COUNT, lost_count)
    yield Measurement(f"Requests that failed, {CONCURRENT_ANNOTATOR_COUNT} annotators", Unit.COUNT, failed_count)


def measure_saves_beside_leads(installations: InstallationManager) -> Iterator[Measurement]:
    """One annotator saves while several leads reload Agreement → Annotators with no delay."""
    tool = installations.create_loaded(installations.workloads.unlabelled)
    assert isinstance(tool, DissensusDriver)
    [annotator] = _prepare_annotators(tool, 1)
    stop_event = Event()

    def read_statistics() -> list[float]:
        client = tool.server.create_client()
        client.cookies.update(tool.owner_client.cookies)
        page_durations = []
        while not stop_event.is_set():
            page_durations.append(time_call(lambda: client.get(STATISTICS_PATH)).seconds)
        return page_durations

    durations = []
    with ThreadPoolExecutor(LEAD_COUNT) as pool:
        leads = [pool.submit(read_statistics) for _ in range(LEAD_COUNT)]
        try:
            for _ in range(min(BUSY_SAVE_COUNT, len(tool.workload.items) - 2 * SINGLE_ANNOTATOR_RESERVED_ITEM_COUNT)):
                time.sleep(SAVE_INTERVAL_SECONDS)
                durations.append(time_call(annotator.save_answer).seconds)
                annotator.fetch_next_item()
        finally:
            stop_event.set()
    lost_count = count_lost_answers(tool, {annotator.name: len(durations)})
    require(not lost_count, f"{lost_count} acknowledged answers are not in the export.")
    p99 = statistics.quantiles(durations, n=100, method="inclusive")[-1]
    yield summarize_durations(f"Save while {LEAD_COUNT} leads read statistics", durations)
    yield Measurement(f"Save while {LEAD_COUNT} leads read statistics, 99th percentile", Unit.SECONDS, p99)
    yield summarize_durations(
        f"Agreement → Annotators, {LEAD_COUNT} leads at once", [seconds for lead in leads for seconds in lead.result()]
    )


def count_lost_answers(tool: ToolDriver, acknowledged_counts: Mapping[str, int]) -> int:
    """Return the number of acknowledged answers that are missing or incomplete in the export."""
    exported_counts = Counter(
        annotator for annotator, labels in tool.export_judgments().result if labels == ANSWER_LABELS
    )
    return (Counter(acknowledged_counts) - exported_counts).total()


def _prepare_annotators(tool: ToolDriver, count: int) -> list[AnnotatorClient]:
    annotators = tool.create_annotators([f"linguist{index}" for index in range(count)])
    for annotator in annotators:
        annotator.fetch_first_item()
    tool.server.wait_until_idle()
    return annotators


def _label_until_deadline(annotator: AnnotatorClient, max_attempts: int, deadline: float) -> Counter[str]:
    """Label items until `deadline` or `max_attempts` is reached. A failed request is retried."""
    request_counts: Counter[str] = Counter()
    is_saved = False
    for _ in range(max_attempts):
        if time.monotonic() > deadline:
            break
        try:
            if not is_saved:
                annotator.save_answer()
                request_counts["saved"] += 1
                is_saved = True
            annotator.fetch_next_item()
            is_saved = False
        except httpx.HTTPError:
            request_counts["failed"] += 1
    return request_counts
