"""CPU priority: when every core is busy, saving an answer comes first."""

import os

# About a third of the CPU share of a process at the default value.
_BACKGROUND_NICENESS = 5


def lower_cpu_priority() -> None:
    """Call this before starting threads. On Linux it applies to this thread, and to those that it starts."""
    os.nice(max(_BACKGROUND_NICENESS - os.nice(0), 0))
