"""Allocation of GPUs and cores to runs, with a fake nvidia-smi."""

from functools import cache

import pytest

from annotation.workflow.jobs import devices
from annotation.workflow.jobs.worker_status import store_worker_heartbeat
from annotation.workflow.operations.health import run_health_checks
from taxonomy.errors import UserError

NVIDIA_SMI_OUTPUT = "0, GPU-aaa, 30000, NVIDIA A40\n1, GPU-bbb, 8000, Tesla T4"
probe_torch_device = devices._probe_torch_device.__wrapped__


@pytest.fixture(autouse=True)
def fake_nvidia_smi(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("OMP_NUM_THREADS", "12")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    script = tmp_path / "nvidia-smi"
    script.write_text(f"#!/bin/sh\ncase $1 in *driver*) echo '550.54, 8.6';; *) echo '{NVIDIA_SMI_OUTPUT}';; esac")
    gpu_names = {"GPU-aaa": "NVIDIA A40", "GPU-bbb": "Tesla T4"}
    monkeypatch.setattr(devices, "_probe_torch_device", lambda uuid: (gpu_names[uuid], ""))
    script.chmod(0o755)
    devices._query_gpus.cache_clear()
    yield script
    devices._query_gpus.cache_clear()


def list_assigned_gpus(run_count=None):
    return [environment["CUDA_VISIBLE_DEVICES"] for environment in devices.build_run_environments(run_count)]


def test_gpus_get_as_many_runs_as_fit(monkeypatch):
    assert list_assigned_gpus() == ["GPU-aaa", "GPU-bbb", "GPU-aaa"]
    assert devices.build_run_environments(None)[0]["OMP_NUM_THREADS"] == "4"
    assert list_assigned_gpus(2) == ["GPU-aaa", "GPU-bbb"]
    monkeypatch.setenv("OMP_NUM_THREADS", "4")
    assert list_assigned_gpus() == ["GPU-aaa", "GPU-bbb"]


@pytest.mark.parametrize(
    ("visible_devices", "expected_name"), [("1", "Tesla T4"), ("GPU-aaa", "NVIDIA A40"), ("", "CPU, 12 cores")]
)
def test_only_visible_gpus_are_used(monkeypatch, visible_devices, expected_name):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible_devices)
    assert str(devices.get_current_device()) == expected_name


def test_gpu_that_torch_cannot_use_is_explained_and_gets_no_runs(db, monkeypatch):
    """The real torch is asked. No machine has the fake GPU's UUID."""
    monkeypatch.setattr(devices, "_probe_torch_device", cache(probe_torch_device))
    assert str(devices.get_current_device()) == "CPU, 12 cores"
    assert devices.build_run_environments(None) == [{}]
    store_worker_heartbeat("worker", ["train"])
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    [result] = run_health_checks(["gpu"])
    assert result.detail.startswith("NVIDIA A40 is not used: torch ")


def test_cpu_only_machine_defaults_to_one_run_on_all_cores(fake_nvidia_smi):
    fake_nvidia_smi.unlink()
    assert devices.build_run_environments(None) == [{}]
    assert devices.build_run_environments(2) == [{"OMP_NUM_THREADS": "6"}] * 2


@pytest.mark.parametrize("run_count", [0, 65])
def test_invalid_run_count_error_names_the_option_and_value(run_count):
    with pytest.raises(UserError, match=f"--runs must be between 1 and 64, got {run_count}"):
        devices.build_run_environments(run_count)
