"""Formats the measurements as a Markdown table, with the better peer and the ratio in each row."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from benchmarks.measurements import Measurement, MeasureResult, Unit
from benchmarks.timing import TIME_BUDGET_SECONDS

NOT_MEASURED = "–"
REPEATS_NOTE = (
    "A time is the median of the number of runs in brackets."
    f" An operation on a whole study is not repeated once its runs total {TIME_BUDGET_SECONDS} s."
)
RATIO_NOTE = "A ratio above 1 is in Dissensus's favour."


@dataclass(frozen=True)
class BenchmarkReport:
    machine: list[str]
    # The version of each tool. Dissensus is first.
    versions: dict[str, str]
    item_count: int
    vote_count: int
    results: list[MeasureResult]

    def to_markdown(self) -> str:
        header = ["Work", *self.versions]
        notes = [REPEATS_NOTE]
        if len(self.versions) > 1:
            header += ["Better peer", "Ratio"]
            notes.append(RATIO_NOTE)
        for result in self.results:
            note = f"{result.tool}: {result.unsupported_reason}."
            if result.unsupported_reason and note not in notes:
                notes.append(note)
        alignments = ["---"] + ["---:"] * (len(header) - 1)
        table = "\n".join(f"| {' | '.join(row)} |" for row in [header, alignments, *self._build_rows()])
        versions = ", ".join(f"{tool} {version}" for tool, version in self.versions.items())
        summary = f"{', '.join(self.machine)}; {versions}; {self.item_count:,} items with {self.vote_count:,} votes."
        return "\n\n".join([summary, table, " ".join(notes)])

    def to_dict(self) -> dict[str, Any]:
        """Return the document that `--json` writes."""
        return {
            "machine": self.machine,
            "versions": self.versions,
            "items": self.item_count,
            "votes": self.vote_count,
            "outcomes": [_serialize_result(result) for result in self.results],
        }

    def _build_rows(self) -> Iterator[list[str]]:
        for measure in dict.fromkeys(result.measure for result in self.results):
            results_by_tool = {result.tool: result for result in self.results if result.measure == measure}
            results = [results_by_tool.get(tool, MeasureResult(tool, measure)) for tool in self.versions]
            row_names = []
            for result in results:
                row_names += [measurement.row_name for measurement in result.measurements]
            for row_name in dict.fromkeys(row_names or [measure]):
                cells = [_format_cell(result, row_name) for result in results]
                if len(results) > 1:
                    cells += _compare_with_best_peer(results, row_name)
                yield [row_name, *cells]


def format_measurement(measurement: Measurement) -> str:
    value = measurement.value
    match measurement.unit:
        case Unit.SECONDS:
            text = f"{_format_number(value)} s" if value >= 1 else f"{_format_number(value * 1000)} ms"
        case Unit.BYTES:
            text = f"{_format_number(value / 1e6)} MB" if value >= 1e6 else f"{_format_number(value / 1000)} kB"
        case Unit.MEMORY:
            text = f"{value / 2**20:,.0f} MiB"
        case Unit.PER_SECOND:
            text = _format_number(value)
        case Unit.COUNT:
            text = f"{value:,.0f}"
    return f"{text} ({len(measurement.samples)})" if measurement.samples else text


def _serialize_result(result: MeasureResult) -> dict[str, Any]:
    measurements = [
        {
            "line": measurement.row_name,
            "unit": measurement.unit,
            "value": measurement.value,
            "samples": measurement.samples,
        }
        for measurement in result.measurements
    ]
    return {
        "tool": result.tool,
        "measure": result.measure,
        "figures": measurements,
        "cannot": result.unsupported_reason,
        "failure": result.error_message,
    }


def _find_measurement(result: MeasureResult, row_name: str) -> Measurement | None:
    for measurement in result.measurements:
        if measurement.row_name == row_name:
            return measurement
    return None


def _format_cell(result: MeasureResult, row_name: str) -> str:
    measurement = _find_measurement(result, row_name)
    if measurement:
        return format_measurement(measurement)
    if result.error_message:
        return "**failed**"
    if result.unsupported_reason:
        return "cannot"
    return NOT_MEASURED


def _compare_with_best_peer(results: Sequence[MeasureResult], row_name: str) -> list[str]:
    """Return the "Better peer" and "Ratio" cells. `results[0]` is the result of Dissensus."""
    own_measurement = _find_measurement(results[0], row_name)
    # After a failure the best peer is unknown.
    has_failure = any(result.error_message for result in results)
    if not own_measurement or own_measurement.unit == Unit.COUNT or has_failure:
        return [NOT_MEASURED, NOT_MEASURED]
    ratios = []
    for result in results[1:]:
        peer_measurement = _find_measurement(result, row_name)
        if not peer_measurement:
            continue
        if own_measurement.unit == Unit.PER_SECOND:
            ratios.append((own_measurement.value / peer_measurement.value, result.tool))
        else:
            ratios.append((peer_measurement.value / own_measurement.value, result.tool))
    if not ratios:
        return [NOT_MEASURED, NOT_MEASURED]
    ratio, best_peer = min(ratios)
    return [best_peer, f"{_format_number(ratio)}×"]


def _format_number(value: float) -> str:
    if value >= 100:
        return f"{value:,.0f}"
    if value >= 10:
        return f"{value:,.1f}"
    return f"{value:,.2f}"
