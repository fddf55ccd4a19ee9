"""Tally files: arrays that describe a layer at one position of its change log.

They are a cache in the data directory, so a reader writes nothing to the database, and any of them may be deleted.
"""

import fcntl
import json
import mmap
import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from django.conf import settings
from numpy.typing import NDArray

from annotation.models import Layer, Round
from annotation.workflow.change_log import LogPosition, compute_code_version, read_changes_since

# Fewer rows than this are recounted on each read, which takes about as long as rendering a page.
MIN_TALLIED_ROW_COUNT = 100_000
# A reader that finds more changed items or log entries than this stores a new tally.
MAX_PATCH_SIZE = 3000
MAX_FILES_PER_LAYER = 6
_ALIGNMENT = 8


class TallyFile(NamedTuple):
    metadata: dict[str, Any]
    arrays: dict[str, NDArray[Any]]
    changed_item_ids: set[int]
    entry_count: int


def has_many_judgments(rounds: list[Round]) -> bool:
    """Estimate from the stored counts whether `rounds` are large enough for a tally."""
    judgment_count = sum(round.imported_judgments + round.size * (round.judgments_wanted or 0) for round in rounds)
    return judgment_count >= MIN_TALLIED_ROW_COUNT


def read_tally_file(layer: Layer, name: str) -> TallyFile | None:
    """Map the file into memory. Return None if it is missing or damaged, or cannot be patched."""
    try:
        with (_get_layer_directory(layer) / f"{name}.tally").open("rb") as file:
            header = json.loads(file.readline())
            if header["code_version"] != compute_code_version():
                return None
            offset = file.tell()
            buffer = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        arrays = {}
        for array_name, dtype, length in header["arrays"]:
            offset += -offset % _ALIGNMENT
            arrays[array_name] = np.frombuffer(buffer, dtype, length, offset)
            offset += arrays[array_name].nbytes
    except (OSError, ValueError):
        return None
    changes = read_changes_since(layer, LogPosition(*header["position"]))
    return TallyFile(header["metadata"], arrays, *changes) if changes else None


def write_tally_file(
    layer: Layer, name: str, position: LogPosition, metadata: dict[str, Any], arrays: dict[str, NDArray[Any]]
) -> None:
    """Replace the file atomically. Do nothing if another process is writing one, or the disk is full or read-only."""
    directory = _get_layer_directory(layer)
    header = {
        "code_version": compute_code_version(),
        "position": position,
        "metadata": metadata,
        "arrays": [(array_name, array.dtype.str, len(array)) for array_name, array in arrays.items()],
    }
    with suppress(OSError):
        directory.mkdir(parents=True, exist_ok=True)
        with (directory / "write.lock").open("wb") as lock_file:
            fcntl.flock(lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            partial_path = directory / "partial"
            try:
                with partial_path.open("wb") as file:
                    file.write(json.dumps(header).encode() + b"\n")
                    for array in arrays.values():
                        file.write(bytes(-file.tell() % _ALIGNMENT))
                        file.write(np.ascontiguousarray(array).data)
                    file.flush()
                    os.fsync(file.fileno())
                partial_path.replace(directory / f"{name}.tally")
            finally:
                partial_path.unlink(missing_ok=True)
            for path in sorted(directory.glob("*.tally"), key=os.path.getmtime)[:-MAX_FILES_PER_LAYER]:
                path.unlink()


def delete_tally_files(project_id: int) -> None:
    shutil.rmtree(settings.TALLIES_DIRECTORY / str(project_id), ignore_errors=True)


def _get_layer_directory(layer: Layer) -> Path:
    return Path(settings.TALLIES_DIRECTORY, str(layer.project_id), str(layer.pk))
