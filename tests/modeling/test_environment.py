"""The environment of a training process."""

import subprocess
import sys

import pytest

from modeling import environment

PRINT_TRITON_SETTING_SCRIPT = """
import os, sys, modeling.__main__ as command
command._print_device = lambda: print(os.environ["TORCH_DISABLE_NATIVE_JIT"], "torch" in sys.modules)
command.main()
"""


def test_triton_kernels_are_disabled_before_torch_is_imported(monkeypatch):
    monkeypatch.delenv("TORCH_DISABLE_NATIVE_JIT")
    output = subprocess.check_output([sys.executable, "-c", PRINT_TRITON_SETTING_SCRIPT, "device"], text=True)
    assert output == "1 False\n"


@pytest.mark.parametrize(
    ("membership", "files", "slurm_core_count", "expected"),
    [
        ("0::/", {"cpu.max": "max 100000"}, "", 16),
        ("0::/", {"cpu.max": "250000 100000"}, "", 3),
        ("0::/jobs/7", {"jobs/cpu.max": "400000 100000", "jobs/7/cpu.max": "max 100000"}, "", 4),
        ("0::/", {"cpu.max": "3200000 100000"}, "6", 6),
        ("2:cpu:/docker/abc", {"cpu/cpu.cfs_quota_us": "200000", "cpu/cpu.cfs_period_us": "100000"}, "", 2),
        ("2:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, "", 16),
    ],
)
def test_core_count_is_the_lowest_limit(tmp_path, monkeypatch, membership, files, slurm_core_count, expected):
    for name, content in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content, encoding="utf-8")
    monkeypatch.setattr(environment, "_CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(environment, "_CGROUP_MEMBERSHIP_PATH", tmp_path / "membership")
    monkeypatch.setattr("os.cpu_count", lambda: 64)
    monkeypatch.setattr("os.sched_getaffinity", lambda pid: set(range(16)))
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", slurm_core_count)
    assert environment.count_available_cores() == expected
