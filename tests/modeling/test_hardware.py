# ruff: noqa: E402
"""The explanation of an unusable GPU, with a fake nvidia-smi."""

import pytest

torch = pytest.importorskip("torch", reason="needs the train extra")

from modeling.training.hardware import describe_unusable_gpu


@pytest.mark.parametrize(
    ("gpu", "cuda_version", "is_available", "expected"),
    [
        ("580.65, 9.0", None, False, "is built without CUDA. Install torch's cu130 wheel, then"),
        ("550.54, 9.0", "13.0", False, "needs driver 580 or later, got 550.54. Install torch's cu126 wheel, then"),
        ("515.43, 8.0", "12.6", False, "cu126 wheel and NVIDIA driver 525 or later"),
        ("580.65, 7.0", "13.0", True, "no kernels for compute capability 7.0. Install torch's cu126 wheel, then"),
        ("570.86, 12.0", "12.6", True, "cu130 wheel and NVIDIA driver 580 or later"),
        ("580.65, 9.0", "13.0", False, "cannot initialize CUDA"),
        ("Invalid field", "13.0", False, "Upgrade the NVIDIA driver"),
    ],
)
def test_unusable_gpu_is_explained(tmp_path, monkeypatch, gpu, cuda_version, is_available, expected):
    script = tmp_path / "nvidia-smi"
    script.write_text(f"#!/bin/sh\necho '{gpu}'", encoding="utf-8")
    script.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr("torch.version.cuda", cuda_version)
    monkeypatch.setattr("torch.cuda.is_available", lambda: is_available)
    assert expected in describe_unusable_gpu()
