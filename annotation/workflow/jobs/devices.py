"""Detects this machine's GPUs and CPU cores without importing torch, and allocates them to concurrent runs."""

import json
import os
import subprocess
import sys
from functools import cache
from typing import NamedTuple

from modeling.config import can_fine_tune
from modeling.environment import count_available_cores
from taxonomy.errors import Message, OptionName, UserError
from taxonomy.plurals import pluralize

CPU = "CPU"
MAX_CONCURRENT_RUNS = 64
# Enough GPU memory for a large encoder at the default batch size.
_MIB_PER_RUN = 12_000
# Enough cores that the GPU does not wait for batches.
_CORES_PER_RUN = 2
# Importing torch from a network file system can take minutes.
_PROBE_TIMEOUT_SECONDS = 300


class Gpu(NamedTuple):
    device_index: str
    uuid: str
    free_mib: int
    name: str


class Device(NamedTuple):
    """The field names match those of the `Worker` model."""

    device: str
    cores: int
    # Why this machine's GPU is not used.
    gpu_problem: str = ""

    def __str__(self) -> str:
        if self.device == CPU:
            return f"{CPU}, {self.cores} {pluralize('core', self.cores)}"
        return self.device


def get_current_device() -> Device:
    """Return the device on which this process's runs train."""
    gpus = _list_visible_gpus()
    # nvidia-smi's list does not include MIG instances.
    visible_device = gpus[0].uuid if gpus else os.environ.get("CUDA_VISIBLE_DEVICES", "")
    if not (gpus or visible_device.startswith("MIG-")):
        return Device(CPU, count_cores())
    name, gpu_problem = _probe_torch_device(visible_device)
    if gpu_problem:
        gpu_problem = f"{gpus[0].name if gpus else 'The GPU'} is not used: {gpu_problem}"
    return Device(name, count_cores(), gpu_problem)


@cache
def _probe_torch_device(visible_device: str) -> tuple[str, str]:
    """Return the device name and the GPU's problem. torch is imported in a child process, which takes seconds."""
    if not can_fine_tune():
        return CPU, "torch is not installed. Install the `train` extra."
    command = [sys.executable, "-P", "-m", "modeling", "device"]
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": visible_device}
    try:
        process = subprocess.run(
            command, capture_output=True, text=True, env=environment, timeout=_PROBE_TIMEOUT_SECONDS
        )
    except subprocess.TimeoutExpired:
        return CPU, f"torch did not start within {_PROBE_TIMEOUT_SECONDS} seconds."
    if process.returncode:
        error_lines = [line for line in process.stderr.splitlines() if "Error: " in line]
        return CPU, f"torch exited with code {process.returncode}. {''.join(error_lines[-1:])}"
    device = json.loads(process.stdout.splitlines()[-1])
    return device["name"], device["gpu_problem"]


def build_run_environments(run_count: int | None) -> list[dict[str, str]]:
    """Return the environment variables of each concurrent run. If `run_count` is None, use as many runs as fit."""
    if run_count is not None and not 1 <= run_count <= MAX_CONCURRENT_RUNS:
        raise UserError(
            Message(
                "invalid_run_count",
                "$option must be between 1 and $max_count, got $run_count.",
                option=OptionName("runs"),
                max_count=str(MAX_CONCURRENT_RUNS),
                run_count=str(run_count),
            )
        )
    gpu_slots = _list_gpu_slots()
    if run_count is None:
        run_count = max(len(gpu_slots), 1)
    environments = []
    for run_index in range(run_count):
        environment = {}
        if gpu_slots:
            environment["CUDA_VISIBLE_DEVICES"] = gpu_slots[run_index % len(gpu_slots)].uuid
        if run_count > 1:
            environment["OMP_NUM_THREADS"] = str(max(count_cores() // run_count, 1))
        environments.append(environment)
    return environments


def _list_gpu_slots() -> list[Gpu]:
    """List each visible GPU once per run that fits on it, and at least once, in round-robin order."""
    gpus = _list_visible_gpus()
    if not gpus or get_current_device().device == CPU:
        return []
    max_runs_per_gpu = min(count_cores() // (_CORES_PER_RUN * len(gpus)), MAX_CONCURRENT_RUNS)
    slots = list(gpus)
    for run_count in range(2, max_runs_per_gpu + 1):
        slots += [gpu for gpu in gpus if gpu.free_mib >= run_count * _MIB_PER_RUN]
    return slots


def count_cores() -> int:
    thread_count = os.environ.get("OMP_NUM_THREADS", "")
    if thread_count.isdecimal() and int(thread_count) > 0:
        return int(thread_count)
    return count_available_cores()


def _list_visible_gpus() -> list[Gpu]:
    visible_devices = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible_devices is None:
        return _query_gpus()
    gpus = []
    for entry in visible_devices.split(","):
        # An entry is a device index or a UUID prefix.
        identifier = entry.strip()
        if identifier:
            gpus += [gpu for gpu in _query_gpus() if gpu.device_index == identifier or gpu.uuid.startswith(identifier)]
    return gpus


@cache
def _query_gpus() -> list[Gpu]:
    command = ["nvidia-smi", "--query-gpu=index,uuid,memory.free,name", "--format=csv,noheader,nounits"]
    try:
        output = subprocess.run(command, capture_output=True, text=True, timeout=20, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return []
    gpus = []
    for line in output.splitlines():
        columns = line.split(", ", 3)
        if len(columns) == 4:
            device_index, uuid, free_memory, name = columns
            # Some GPUs do not report their free memory.
            free_mib = int(free_memory) if free_memory.isdecimal() else 0
            gpus.append(Gpu(device_index, uuid, free_mib, name))
    return gpus
