"""Keeping the memory of the server's processes small."""

import gc
import sys
from ctypes import CDLL
from importlib import import_module
from typing import Any

from django.db import connections

# Libraries import these if they are installed, for features that the server does not use.
_UNUSED_OPTIONAL_MODULES = ("django.contrib.postgres", "jinja2", "pygments", "requests")
# A parameter of glibc's mallopt.
_M_ARENA_MAX = -8
_libc = CDLL(None)


def import_shared_modules(*names: str) -> None:
    """Import the modules that forked processes will share."""
    # Migrations leave garbage, whose memory the imports can reuse.
    gc.collect()
    # Importing a module whose entry is None raises ImportError.
    blocked_modules: dict[str, Any] = {name: None for name in _UNUSED_OPTIONAL_MODULES if name not in sys.modules}
    sys.modules.update(blocked_modules)
    try:
        for name in names:
            import_module(name)
    finally:
        for name in blocked_modules:
            del sys.modules[name]


def prepare_heap_for_fork() -> None:
    # A garbage collection would write to every object, and so copy the shared pages.
    gc.freeze()
    if hasattr(_libc, "malloc_trim"):
        # malloc_trim does not shrink the arenas that threads would otherwise get.
        _libc.mallopt(_M_ARENA_MAX, 1)
        _libc.malloc_trim(0)


def release_memory() -> None:
    """Free the cache of this thread's connection, and return the free heap to the OS."""
    connections.close_all()
    gc.collect()
    if hasattr(_libc, "malloc_trim"):
        _libc.malloc_trim(0)
