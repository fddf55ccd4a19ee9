"""Code common to the peer drivers: installation, hotkeys, and Label Studio's task format, which both import."""

import subprocess
import sys
from importlib.metadata import distributions
from pathlib import Path
from typing import Any, ClassVar

from benchmarks.data import ANSWER_LABELS, REASONS, LabelingTask, Workload
from benchmarks.tools.base import ToolDriver

EMAIL_SUFFIX = "@example.com"
INSTALL_TIMEOUT = 1800
# Each label needs a distinct hotkey in each part of an answer.
HOTKEYS_BY_PART = ("qwertyuiop123", "asdfghjklzxcv")
ANSWER_KEYS = tuple(
    keys[REASONS.labels.index(label)] for keys, label in zip(HOTKEYS_BY_PART, ANSWER_LABELS, strict=True)
)


class PeerDriver(ToolDriver):
    version: ClassVar[str]

    @classmethod
    def install(cls, directory: Path) -> Path:
        return install_package(directory, cls.package, cls.version)


def install_package(directory: Path, package: str, version: str) -> Path:
    """Install `package` in its own virtual environment under `directory`, if absent. Return its bin directory."""
    environment = directory.expanduser().absolute() / package
    bin_directory = environment / "bin"
    installed_distributions = distributions(name=package, path=list(map(str, environment.glob("lib/*/site-packages"))))
    if version not in (distribution.version for distribution in installed_distributions):
        print(f"Installing {package} {version} in {environment}", file=sys.stderr)
        venv_command = [sys.executable, "-m", "venv", str(environment)]
        pip_command = [str(bin_directory / "python"), "-m", "pip", "install", "--quiet", f"{package}=={version}"]
        for command in (venv_command, pip_command):
            subprocess.run(command, check=True, stdout=sys.stderr, timeout=INSTALL_TIMEOUT)
    return bin_directory


def assign_hotkeys(labeling_task: LabelingTask) -> dict[str, dict[str, str]]:
    """Return the hotkey of each label, for each part of the answer."""
    hotkeys = {}
    for part, keys in zip(labeling_task.parts, HOTKEYS_BY_PART, strict=False):
        hotkeys[part] = dict(zip(labeling_task.labels, keys, strict=False))
    return hotkeys


def build_annotation_result(labeling_task: LabelingTask, labels: tuple[str, ...]) -> list[dict[str, Any]]:
    return [
        {"type": "choices", "from_name": part, "to_name": "text", "value": {"choices": [label]}}
        for part, label in zip(labeling_task.parts, labels, strict=False)
    ]


def build_tasks(workload: Workload) -> list[dict[str, Any]]:
    tasks = []
    for task_id, item in enumerate(workload.items, 1):
        annotations = []
        for annotator, labels in item.judgments:
            result = build_annotation_result(workload.labeling_task, labels)
            annotations.append({"completed_by": {"email": annotator + EMAIL_SUFFIX}, "result": result})
        tasks.append({"id": task_id, "data": {"text": item.text}, "annotations": annotations})
    return tasks
