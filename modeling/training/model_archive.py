"""model.zip: a trained model that can be loaded without Dissensus."""

import json
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, TypedDict
from zipfile import BadZipFile, ZipFile

from modeling.data.splits import Splits
from taxonomy.errors import UserError
from taxonomy.guideline import Guideline

FORMAT_VERSION = 1


class ModelManifest(TypedDict):
    format: int


LabelNames = dict[str, str]  # Display names by label key, in the order of the head's outputs.
TrainingKeys = list[str]  # The sorted keys of the items that trained or selected this model or its initial model.

_MANIFEST_FILE = "manifest.json"  # A `ModelManifest`. An archive without this file has format 1.
_LABELS_FILE = "labels.json"  # `LabelNames`.
_TRAINING_KEYS_FILE = "learnt_from.json"  # `TrainingKeys`.
# The modules that example.py imports, by their names in the archive.
_SOURCE_PATHS = {
    "heads.py": Path(__file__).with_name("heads.py"),
    "text.py": Path(__file__).parents[1] / "data/text.py",
}
# Limits against decompression bombs.
_MAX_COMPRESSION_RATIO = 5
_MAX_MANIFEST_BYTES = 2**16

EXAMPLE_SCRIPT = """\
import json, sys  # Run as: python example.py "a text"   (give an item's several texts in order)
from transformers import AutoModel, AutoTokenizer
from heads import load_head
from text import encoder_input

tokenizer, encoder = AutoTokenizer.from_pretrained("./encoder"), AutoModel.from_pretrained("./encoder")
head, labels = load_head("head.safetensors"), json.load(open("labels.json"))
tokens = tokenizer([encoder_input(sys.argv[1:], tokenizer.sep_token)], truncation=True, return_tensors="pt")
probabilities = head.probabilities(encoder(**tokens).last_hidden_state[:, 0])
print(json.dumps(dict(zip(labels, probabilities[0].tolist()))))
"""


def write_model_archive(
    path: Path, task: Guideline, training_keys: set[str], save_weights: Callable[[Path], None]
) -> None:
    """Write the archive atomically. `save_weights` must write encoder/ and head.safetensors into its directory."""
    manifest: ModelManifest = {"format": FORMAT_VERSION}
    label_names: LabelNames = {label.key: label.name for label in task.labels}
    sorted_keys: TrainingKeys = sorted(training_keys)
    with TemporaryDirectory(dir=path.parent) as temporary_directory:
        weights_directory = Path(temporary_directory, "model")
        save_weights(weights_directory)
        temporary_path = Path(temporary_directory, path.name)
        # No compression, because weights do not compress.
        with ZipFile(temporary_path, "w") as archive:
            archive.writestr("example.py", EXAMPLE_SCRIPT)
            for name, source_path in _SOURCE_PATHS.items():
                archive.writestr(name, source_path.read_bytes())
            archive.writestr(_MANIFEST_FILE, json.dumps(manifest))
            archive.writestr(_LABELS_FILE, json.dumps(label_names))
            archive.writestr(_TRAINING_KEYS_FILE, json.dumps(sorted_keys))
            for file in sorted(weights_directory.rglob("*")):
                archive.write(file, file.relative_to(weights_directory))
        temporary_path.replace(path)


@contextmanager
def extract_model_archive(path: Path) -> Iterator[Path]:
    """Yield a temporary directory with the archive's files."""
    with _open_model_archive(path) as archive, TemporaryDirectory() as directory:
        if sum(file.file_size for file in archive.filelist) > _MAX_COMPRESSION_RATIO * path.stat().st_size:
            raise UserError("The model unpacks to far more than its size, which no real one does.")
        archive.extractall(directory)
        yield Path(directory)


def read_training_keys(file: Path | IO[bytes], splits: Splits) -> set[str]:
    """Return the archive's `TrainingKeys`. Raise `UserError` if any of them is in `splits.test`."""
    with _open_model_archive(file) as archive:
        stored_keys: TrainingKeys = json.loads(archive.read(_TRAINING_KEYS_FILE))
    keys = set(stored_keys)
    leaked_count = sum(example.key in keys for example in splits.test)
    if leaked_count:
        raise UserError(
            f"The earlier model has learnt from {leaked_count:,} of this experiment's test items, which would inflate "
            "the scores. Both must use the corpus's own splits, and neither may be cross-validated."
        )
    return keys


@contextmanager
def _open_model_archive(file: Path | IO[bytes]) -> Iterator[ZipFile]:
    with ExitStack() as stack:
        try:
            archive = stack.enter_context(ZipFile(file))
            archive.getinfo(_TRAINING_KEYS_FILE)
            format_version = _read_format_version(archive)
        except (BadZipFile, FileNotFoundError, IsADirectoryError, KeyError, TypeError, ValueError):
            raise UserError("The model is not the model.zip of a Dissensus experiment.") from None
        if format_version > FORMAT_VERSION:
            raise UserError(
                f"The model has format {format_version}, and this version of Dissensus reads up to "
                f"format {FORMAT_VERSION}. Use the version that wrote it."
            )
        yield archive


def _read_format_version(archive: ZipFile) -> int:
    if _MANIFEST_FILE not in archive.namelist():
        return 1
    with archive.open(_MANIFEST_FILE) as file:
        manifest: ModelManifest = json.loads(file.read(_MAX_MANIFEST_BYTES))
    return int(manifest["format"])
