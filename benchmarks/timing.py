"""Times a call, and limits how often it is repeated."""

import time
from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

REPEAT_COUNT = 5
TIME_BUDGET_SECONDS = 30

ResultT = TypeVar("ResultT")


class TimedResult(NamedTuple, Generic[ResultT]):
    seconds: float
    result: ResultT


def time_call(function: Callable[[], ResultT]) -> TimedResult[ResultT]:
    start_time = time.perf_counter()
    result = function()
    return TimedResult(time.perf_counter() - start_time, result)


def collect_durations(measure_once: Callable[[], float], max_count: int = REPEAT_COUNT) -> list[float]:
    """Collect up to `max_count` durations, stopping early once their sum reaches `TIME_BUDGET_SECONDS`."""
    durations: list[float] = []
    while len(durations) < max_count and sum(durations) < TIME_BUDGET_SECONDS:
        durations.append(measure_once())
    return durations
