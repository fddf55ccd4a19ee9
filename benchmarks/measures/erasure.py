"""Measures one annotator's saves while texts are erased."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from threading import Event

from benchmarks.checks import require
from benchmarks.installations import InstallationManager
from benchmarks.measurements import Measurement, Unit
from benchmarks.measures.labeling import SINGLE_ANNOTATOR_RESERVED_ITEM_COUNT, count_lost_answers
from benchmarks.timing import time_call
from benchmarks.tools.dissensus import PROJECT_SLUG, DissensusDriver

MAX_ERASED_COUNT = 50_000
SAVE_INTERVAL_SECONDS = 0.1


def measure_saves_during_erasure(installations: InstallationManager) -> Iterator[Measurement]:
    """Erase one text while exports run, and then half of the texts, up to `MAX_ERASED_COUNT`."""
    tool = installations.create_loaded(installations.workloads.unlabelled)
    assert isinstance(tool, DissensusDriver)
    [annotator] = tool.create_annotators(["linguist"])
    annotator.fetch_first_item()
    keys = [item.key for item in tool.workload.items]
    erased_count = min(len(keys) // 2, MAX_ERASED_COUNT)
    max_save_count = (len(keys) - erased_count) // 2 - SINGLE_ANNOTATOR_RESERVED_ITEM_COUNT
    ids_path = tool.home / "ids.txt"
    erased_event = Event()

    def erase_texts(erased_keys: list[str]) -> float:
        ids_path.write_text("\n".join(erased_keys), encoding="utf-8")
        try:
            return time_call(lambda: tool.server.run_command("erase", PROJECT_SLUG, "--from", ids_path)).seconds
        finally:
            erased_event.set()

    def export_until_erased() -> None:
        while not erased_event.is_set():
            tool.server.run_command("export", PROJECT_SLUG, "--out", tool.home / f"{time.monotonic_ns()}.csv")

    save_count = 0
    with ThreadPoolExecutor(2) as pool:
        exports = pool.submit(export_until_erased)
        for name, erased_keys in (("one text during exports", keys[-1:]), ("many texts", keys[:erased_count])):
            erasure = pool.submit(erase_texts, erased_keys)
            durations: list[float] = []
            while not erasure.done() and len(durations) < max_save_count:
                durations.append(time_call(annotator.save_answer).seconds)
                annotator.fetch_next_item()
                time.sleep(SAVE_INTERVAL_SECONDS)
            save_count += len(durations)
            yield Measurement(f"Erase {name}", Unit.SECONDS, erasure.result())
            yield Measurement(f"Slowest save while erasing {name}", Unit.SECONDS, max(durations))
            exports.result()
    lost_count = count_lost_answers(tool, {annotator.name: save_count})
    require(not lost_count, f"{lost_count} acknowledged answers are not in the export.")
