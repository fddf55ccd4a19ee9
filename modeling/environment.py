"""The settings and the CPU limit of a training process. This module does not import torch."""

import ctypes
import gc
import math
import os
import platform
import sys
from contextlib import suppress
from pathlib import Path

_CGROUP_ROOT = Path("/sys/fs/cgroup")
_CGROUP_MEMBERSHIP_PATH = Path("/proc/self/cgroup")
# Parameters of glibc's mallopt.
_M_TRIM_THRESHOLD = -1
_M_MMAP_MAX = -4


def configure_environment() -> None:
    """Set the variables that torch and the Hugging Face libraries read on import."""
    os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_PROGRESS_BARS="1")
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    # torch 2.13 sends a CUDA `bmm` whose inner dimension is 1 to Triton, which needs a C compiler at run time.
    # The gradients of the crowd layer and of per-annotator heads have that shape.
    os.environ.setdefault("TORCH_DISABLE_NATIVE_JIT", "1")
    # Each step allocates and frees hundreds of megabytes, which is faster with huge pages.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    _retain_freed_memory()
    # Batch lengths vary. Caching the kernels of a thousand lengths doubles the memory and saves no time.
    for variable in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(variable, "64")
    # Importing transformers triggers full collections that take a second in all. `release_run_memory` replaces them.
    gc.set_threshold(*gc.get_threshold()[:2], 2**30)
    # By default torch starts a thread for each physical core of the host, and a CPU quota throttles them all.
    core_count = count_available_cores()
    if core_count < (os.cpu_count() or 1):
        os.environ.setdefault("OMP_NUM_THREADS", str(core_count))


def _retain_freed_memory() -> None:
    """By default glibc unmaps each large tensor, and the page faults of the next step cost a sixth of its time."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


def release_run_memory() -> None:
    """Free the tensors of a finished run, and return its GPU memory to the other processes on that GPU."""
    gc.collect()
    # The survivors are mostly modules, which later collections need not traverse.
    gc.freeze()
    if "torch" in sys.modules:
        sys.modules["torch"].cuda.empty_cache()


def count_available_cores() -> int:
    """Return the lowest of the CPU affinity, the cgroup CPU quotas and Slurm's allocation."""
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    slurm_core_count = os.environ.get("SLURM_CPUS_PER_TASK", "")
    if slurm_core_count.isdecimal():
        limits.append(int(slurm_core_count))
    for directory in _list_cgroup_directories():
        # ValueError: an unlimited quota is "max" in cgroup v2. It is -1 in v1.
        with suppress(OSError, ValueError):
            quota, period = _read_cpu_quota(directory)
            if quota > 0:
                limits.append(math.ceil(quota / period))
    return max(min(limits), 1)


def _list_cgroup_directories() -> list[Path]:
    """List this process's cgroups and their ancestors, because each may have a quota."""
    directories = []
    with suppress(OSError):
        for line in _CGROUP_MEMBERSHIP_PATH.read_text(encoding="utf-8").splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or "cpu" in controllers.split(","):
                cgroup = Path(path.lstrip("/"))
                directories += [_CGROUP_ROOT / controllers / ancestor for ancestor in (cgroup, *cgroup.parents)]
    return directories


def _read_cpu_quota(directory: Path) -> tuple[int, int]:
    """Return the quota and its period, in microseconds."""
    if (directory / "cpu.max").exists():
        quota, period = (directory / "cpu.max").read_bytes().split()
    else:
        quota, period = ((directory / name).read_bytes() for name in ("cpu.cfs_quota_us", "cpu.cfs_period_us"))
    return int(quota), int(period)
