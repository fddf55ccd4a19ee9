"""The result types of a measure."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum


class Unit(StrEnum):
    SECONDS = "seconds"
    PER_SECOND = "per second"
    BYTES = "bytes"
    MEMORY = "bytes of memory"
    COUNT = "count"


@dataclass(frozen=True)
class Measurement:
    """One tool's value in one row of the table."""

    row_name: str
    unit: Unit
    value: float
    samples: Sequence[float] = ()


def summarize_durations(row_name: str, seconds: Sequence[float]) -> Measurement:
    return Measurement(row_name, Unit.SECONDS, statistics.median(seconds), seconds)


@dataclass(frozen=True)
class MeasureResult:
    """One tool's measurements for one measure, or the reason that there are none."""

    tool: str
    measure: str
    measurements: Sequence[Measurement] = ()
    unsupported_reason: str = ""
    error_message: str = ""
