"""Measures operations on a whole workload."""

import time
from collections.abc import Iterator

from benchmarks.installations import InstallationManager
from benchmarks.measurements import Measurement, Unit, summarize_durations
from benchmarks.timing import collect_durations, time_call
from benchmarks.tools.base import ToolDriver

PILOT_REPEAT_COUNT = 21
# Dissensus stops a process that has been idle for a minute.
IDLE_DURATIONS_SECONDS = (5, 70)


def measure_import(installations: InstallationManager) -> Iterator[Measurement]:
    yield summarize_durations(
        "Import with votes",
        collect_durations(lambda: installations.create_empty(installations.workloads.votes).load_workload()),
    )


def measure_export(installations: InstallationManager) -> Iterator[Measurement]:
    tool = installations.get_shared(installations.workloads.votes)
    yield summarize_durations("Export of the votes", collect_durations(lambda: _time_export(tool)))


def measure_memory(installations: InstallationManager) -> Iterator[Measurement]:
    tool = installations.get_shared(installations.workloads.votes)
    _time_export(tool)
    tool.server.wait_until_idle()
    yield Measurement(
        "Memory of all processes after import and export (PSS)", Unit.MEMORY, tool.server.get_memory_bytes()
    )


def measure_idle_memory(installations: InstallationManager) -> Iterator[Measurement]:
    """Restart with the votes loaded, and request one page."""
    tool = installations.get_shared(installations.workloads.votes)
    tool.server.stop()
    tool.start()
    start_time = time.monotonic()
    for idle_seconds in IDLE_DURATIONS_SECONDS:
        time.sleep(start_time + idle_seconds - time.monotonic())
        row_name = f"Memory of all processes, idle for {idle_seconds} s (PSS)"
        yield Measurement(row_name, Unit.MEMORY, tool.server.get_memory_bytes())


def measure_votes_agreement(installations: InstallationManager) -> Iterator[Measurement]:
    tool = installations.get_shared(installations.workloads.votes)
    yield summarize_durations("Agreement on all the votes", collect_durations(lambda: _time_agreement(tool)))


def measure_pilot_agreement(installations: InstallationManager) -> Iterator[Measurement]:
    tool = installations.get_shared(installations.workloads.pilot)
    # Untimed warm-up for every tool: Potato's first report is ten times slower than later ones.
    _time_agreement(tool)
    yield summarize_durations(
        "Agreement on the pilot", collect_durations(lambda: _time_agreement(tool), PILOT_REPEAT_COUNT)
    )


def measure_restart(installations: InstallationManager) -> Iterator[Measurement]:
    """Restart with no stored answers, which is Potato's fastest case."""
    tool = installations.get_shared(installations.workloads.unlabelled)

    def time_restart() -> float:
        tool.server.stop()
        seconds = time_call(tool.start).seconds
        tool.server.wait_until_idle()
        return seconds

    yield summarize_durations("Restart to first page", collect_durations(time_restart))


def _time_export(tool: ToolDriver) -> float:
    seconds, judgments = tool.export_judgments()
    tool.workload.check_export(judgments)
    return seconds


def _time_agreement(tool: ToolDriver) -> float:
    seconds, kappa = tool.compute_agreement()
    tool.workload.check_kappa(kappa)
    return seconds
