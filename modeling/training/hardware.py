"""Selects the training device and its fastest precision."""

import subprocess
from dataclasses import dataclass
from typing import Self

import torch

_PRECISION_NAMES = {torch.float32: "fp32", torch.bfloat16: "bf16", torch.float16: "fp16"}

# The oldest NVIDIA drivers that run CUDA 12 and CUDA 13.
_MIN_DRIVER_VERSIONS = {12: 525, 13: 580}
# CUDA 13 builds have no kernels below this compute capability, and CUDA 12.6 builds have none from the second.
_MIN_CUDA_13_CAPABILITY = 7.5
_BLACKWELL_CAPABILITY = 10


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    dtype: torch.dtype

    @classmethod
    def detect(cls) -> Self:
        # Use half precision only with hardware support, because emulating it is slower than fp32.
        if _can_use_gpu():
            major_capability, _ = torch.cuda.get_device_capability()
            if major_capability >= 8:
                return cls(torch.device("cuda"), torch.bfloat16)
            if major_capability == 7:
                return cls(torch.device("cuda"), torch.float16)
            return cls(torch.device("cuda"), torch.float32)
        has_bf16 = torch.cpu.get_capabilities().get("avx512_bf16")
        return cls(torch.device("cpu"), torch.bfloat16 if has_bf16 else torch.float32)

    @property
    def name(self) -> str:
        return torch.cuda.get_device_name(self.device) if self.device.type == "cuda" else "CPU"

    @property
    def precision(self) -> str:
        return _PRECISION_NAMES[self.dtype]

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32)


def _can_use_gpu() -> bool:
    """`is_available` is also true for a GPU for which this build of torch has no kernels."""
    if not torch.cuda.is_available():
        return False
    try:
        torch.ones(1, device="cuda")
    except RuntimeError as error:
        # Any other error, such as full memory, must fail the run instead of moving it to the CPU.
        if "no kernel image" not in str(error):
            raise
        return False
    return True


def describe_unusable_gpu() -> str:
    """Explain why torch does not use the first GPU that nvidia-smi lists, and name the wheel to install."""
    command = ["nvidia-smi", "--query-gpu=driver_version,compute_cap", "--format=csv,noheader"]
    try:
        output = subprocess.run(command, capture_output=True, text=True, timeout=20, check=True).stdout
        driver_version, capability_text = output.splitlines()[0].split(", ")
        driver_major, capability = int(driver_version.partition(".")[0]), float(capability_text)
    except (OSError, subprocess.SubprocessError, ValueError, IndexError):
        # Drivers older than 510 have no compute_cap field.
        return "nvidia-smi does not report its compute capability. Upgrade the NVIDIA driver."

    torch_name = f"torch {torch.__version__}"
    cuda_major = int(torch.version.cuda.partition(".")[0]) if torch.version.cuda else 0
    if not cuda_major:
        reason = f"{torch_name} is built without CUDA."
    elif driver_major < _MIN_DRIVER_VERSIONS.get(cuda_major, 0):
        reason = f"{torch_name} needs driver {_MIN_DRIVER_VERSIONS[cuda_major]} or later, got {driver_version}."
    elif torch.cuda.is_available():
        reason = f"{torch_name} has no kernels for compute capability {capability}."
    else:
        return f"{torch_name} cannot initialize CUDA. Check CUDA_VISIBLE_DEVICES and the access to /dev/nvidia*."

    supports_cuda_13 = driver_major >= _MIN_DRIVER_VERSIONS[13] and capability >= _MIN_CUDA_13_CAPABILITY
    wheel_major = 13 if supports_cuda_13 or capability >= _BLACKWELL_CAPABILITY else 12
    advice = f"Install torch's {'cu130' if wheel_major == 13 else 'cu126'} wheel"
    if driver_major < _MIN_DRIVER_VERSIONS[wheel_major]:
        advice += f" and NVIDIA driver {_MIN_DRIVER_VERSIONS[wheel_major]} or later"
    return f"{reason} {advice}, then restart Dissensus."


def enable_determinism(seed: int) -> None:
    torch.manual_seed(seed)
    # By default, some CUDA kernels sum gradients in a nondeterministic order.
    torch.use_deterministic_algorithms(True)
    # Deterministic mode also fills uninitialized tensors, which costs time and does not affect the results.
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
