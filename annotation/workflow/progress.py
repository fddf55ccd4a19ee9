"""Progress of long work. A job sets the callback, as an entry point sets the audit log's actor."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# Takes a step's title and its completed fraction, or None if that is unknown. It may raise an exception to cancel.
ProgressCallback = Callable[[str, float | None], None]
_current_callback: ContextVar[ProgressCallback | None] = ContextVar("progress_callback", default=None)


@contextmanager
def use_progress_callback(callback: ProgressCallback) -> Iterator[None]:
    token = _current_callback.set(callback)
    try:
        yield
    finally:
        _current_callback.reset(token)


def report_progress(step: str, fraction: float | None = None) -> None:
    """Call this only where an exception would leave no partial change."""
    if callback := _current_callback.get():
        callback(step, fraction)
