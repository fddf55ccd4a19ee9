"""Benchmark Dissensus on MD-Agreement, and print the measurements as a Markdown table."""

import argparse
import json
import os
import signal
import subprocess
import sys
import sysconfig
import traceback
from collections.abc import Callable, Iterator
from importlib.metadata import version
from pathlib import Path

from benchmarks import aggregation, data, machine
from benchmarks.checks import CheckError, require
from benchmarks.installations import InstallationManager
from benchmarks.measurements import MeasureResult
from benchmarks.measures import MEASURES, MeasureScope
from benchmarks.report import BenchmarkReport, format_measurement
from benchmarks.tools.base import UnsupportedFeatureError
from benchmarks.tools.dissensus import DissensusDriver
from benchmarks.tools.label_studio import LabelStudioDriver
from benchmarks.tools.potato import PotatoDriver

PEER_DRIVERS = (LabelStudioDriver, PotatoDriver)
DEFAULT_PEERS_DIRECTORY = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "dissensus", "peers")
# Leaves a few items for each concurrent annotator of the `crowd` measure.
MIN_ITEM_COUNT = 150
# This measure needs no server, and prints a separate table.
METHODS_MEASURE = "methods"
MEASURE_NAMES = [*MEASURES, METHODS_MEASURE]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add_argument = parser.add_argument
    add_argument(
        "--data",
        metavar="DIRECTORY",
        type=Path,
        default=data.DEFAULT_DATA_DIRECTORY,
        help="MD-Agreement's files (default: %(default)s)",
    )
    add_argument("--peers", action="store_true", help="also time Label Studio, Potato and crowd-kit, installing them")
    add_argument("--peer", choices=[peer.command for peer in PEER_DRIVERS], help="also time this one peer")
    add_argument(
        "--peers-folder",
        dest="peers_directory",
        metavar="DIRECTORY",
        type=Path,
        default=DEFAULT_PEERS_DIRECTORY,
        help="default: %(default)s",
    )
    add_argument("--scale", metavar="N", type=_build_integer_parser(1), default=1, help="repeat the items N times")
    add_argument(
        "--items", metavar="N", type=_build_integer_parser(MIN_ITEM_COUNT), help="use only N items, for a quick check"
    )
    add_argument("--only", metavar="NAME,...", type=_parse_measure_names, help=f"any of: {', '.join(MEASURE_NAMES)}")
    add_argument("--json", metavar="FILE", type=Path, help="also save every sample")
    return parser.parse_args()


def _build_integer_parser(minimum: int) -> Callable[[str], int]:
    def parse_integer(text: str) -> int:
        value = int(text)
        if value < minimum:
            raise argparse.ArgumentTypeError(f"must be at least {minimum}, got {value}")
        return value

    return parse_integer


def _parse_measure_names(text: str) -> list[str]:
    names = [name.strip() for name in text.split(",")]
    for name in names:
        if name not in MEASURE_NAMES:
            raise argparse.ArgumentTypeError(f"unknown measure “{name}”. Choose from {', '.join(MEASURE_NAMES)}")
    return names


def select_measures(requested_names: list[str] | None, scale: int) -> dict[str, MeasureScope]:
    """Return the scope of each measure to run, by name."""
    scopes: dict[str, MeasureScope] = {}
    for name, measure in MEASURES.items():
        scope = measure.scaled_scope if scale > 1 else measure.default_scope
        if scope != MeasureScope.DISABLED:
            scopes[name] = scope
    if not requested_names:
        return scopes
    require(
        set(requested_names) <= {*scopes, METHODS_MEASURE},
        f"With --scale {scale}, --only accepts: {', '.join(scopes)}.",
    )
    return {name: scope for name, scope in scopes.items() if name in requested_names}


def run_measures(installations: InstallationManager, names: list[str]) -> Iterator[MeasureResult]:
    """Yield one result per name. A failure is recorded in its result, and the remaining measures still run."""
    tool_title = installations.driver_class.title
    for name in names:
        _log_progress(f"{tool_title}: {name}")
        try:
            measurements = list(MEASURES[name].run(installations))
        except UnsupportedFeatureError as error:
            _log_progress(f"  Unsupported: {error}.")
            yield MeasureResult(tool_title, name, unsupported_reason=str(error))
        except Exception as error:
            details = str(error) if isinstance(error, CheckError) else traceback.format_exc()
            _log_progress(f"  FAILED: {details}")
            installations.close()
            yield MeasureResult(tool_title, name, error_message=f"{type(error).__name__}: {error}")
        else:
            for measurement in measurements:
                _log_progress(f"  {measurement.row_name}: {format_measurement(measurement)}")
            yield MeasureResult(tool_title, name, measurements)


def run_benchmark(options: argparse.Namespace) -> BenchmarkReport:
    scopes = select_measures(options.only, options.scale)
    workloads = data.load_workloads(options.data, limit=options.items, scale=options.scale)
    managers = [InstallationManager(DissensusDriver, Path(sysconfig.get_path("scripts")), workloads)]
    versions = {DissensusDriver.title: version(DissensusDriver.package)}
    for peer in PEER_DRIVERS:
        if options.peers or options.peer == peer.command:
            managers.append(InstallationManager(peer, peer.install(options.peers_directory), workloads))
            versions[peer.title] = peer.version
    results: list[MeasureResult] = []
    for installations in managers:
        is_dissensus = installations.driver_class is DissensusDriver
        names = [name for name, scope in scopes.items() if is_dissensus or scope == MeasureScope.ALL_TOOLS]
        try:
            results += run_measures(installations, names)
        finally:
            installations.close()
    return BenchmarkReport(
        machine=machine.describe_machine(with_browser="browser" in scopes),
        versions=versions,
        item_count=len(workloads.votes.items),
        vote_count=len(workloads.votes.judgments),
        results=results,
    )


def _should_compare_methods(options: argparse.Namespace) -> bool:
    if options.only:
        return METHODS_MEASURE in options.only
    return options.scale == 1 and not options.items


def main() -> None:
    options = parse_options()
    # Raise KeyboardInterrupt on these signals, so that the `finally` blocks stop the servers.
    for signal_number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(signal_number, signal.default_int_handler)
    try:
        require(sys.platform == "linux", "The benchmark requires Linux, to measure memory as PSS.")
        report = run_benchmark(options)
        print(report.to_markdown(), flush=True)
        if options.peers and not options.only:
            votes = data.load_workloads(options.data, limit=options.items, scale=options.scale).votes
            print("\n" + aggregation.compare_with_crowd_kit(votes, options.peers_directory))
        if _should_compare_methods(options):
            # Imported lazily, because it imports torch.
            from benchmarks import methods

            print("\n" + methods.compare_methods(options.data))
        if options.json:
            options.json.write_text(json.dumps(report.to_dict(), indent=2) + "\n")
    except (CheckError, OSError, subprocess.SubprocessError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit("Stopped.")
    failed_measures = [f"{result.measure} ({result.tool})" for result in report.results if result.error_message]
    if failed_measures:
        sys.exit(f"Failed: {', '.join(failed_measures)}.")


def _log_progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


if __name__ == "__main__":
    main()
