"""The configuration of one run, and the lookup of local encoders."""

import re
from functools import lru_cache
from hashlib import file_digest, sha256
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from taxonomy.errors import UserError

TFIDF = "tfidf"
MAX_ENCODER_NAME_LENGTH = 200

# No part starts or ends with a dot, which prevents path traversal.
_NAME_PART_PATTERN = r"\w([\w.-]{0,94}\w)?"
_ENCODER_NAME_PATTERN = re.compile(rf"({_NAME_PART_PATTERN}/)?{_NAME_PART_PATTERN}", re.ASCII)


class TrainingConfig(BaseModel):
    """The encoder and the hyperparameters. The recipe selects the items and the loss.

    The field names are public. They are stored in predictions files and hashed into run keys.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    encoder: str = Field(max_length=MAX_ENCODER_NAME_LENGTH)
    epochs: int = Field(ge=1)
    batch_size: int = Field(default=32, ge=1, le=1024)
    max_tokens: int = Field(default=128, ge=8, le=8192)
    learning_rate: float | None = Field(default=None, gt=0, le=1)  # None selects the optimiser's default.
    optimiser: Literal["adamw", "machamp"] = "adamw"
    # The fraction of the encoder's layers, counted from the input, that is never updated.
    frozen_share: float = Field(default=0, ge=0, lt=1)


class RecipeOptions(BaseModel):
    """Recipe-specific options. Each `title` completes the error message "RECIPE has no TITLE"."""

    model_config = TrainingConfig.model_config

    size_matched: bool = Field(default=False, title="size-matched control, as its settings do not differ in size")
    # Loss weights by auxiliary task. None selects the recipe's default tasks.
    auxiliary: dict[str, Annotated[float, Field(gt=0, le=100)]] | None = Field(
        default=None, max_length=20, title="choice of auxiliary tasks"
    )
    class_weights: bool = Field(default=True, title="class weights to turn off")


class RunConfig(TrainingConfig, RecipeOptions):
    recipe: str
    setting: str
    seed: int = Field(ge=0, lt=2**32)


def format_first_error(error: ValidationError) -> str:
    first_error = error.errors()[0]
    return ": ".join([*map(str, first_error["loc"]), first_error["msg"]])


def can_fine_tune() -> bool:
    """Return whether the `train` extra is installed. Importing it instead would take seconds."""
    return all(find_spec(package) for package in ("torch", "transformers"))


def require_torch(encoder: str) -> None:
    if not can_fine_tune():
        raise UserError(
            f"Fine-tuning “{encoder}” needs torch and transformers. "
            f"Install them with pip install '.[train]' in the source directory, or choose the {TFIDF} encoder."
        )


def validate_encoder_name(name: str) -> None:
    if not _ENCODER_NAME_PATTERN.fullmatch(name) or ".." in name or "--" in name:
        raise UserError(
            f"“{name}” is not the name of an encoder. Give {TFIDF}, a Hugging Face id such as "
            "google-bert/bert-base-uncased, or the name (not the path) of a subdirectory of the encoders directory."
        )


def find_local_encoder(name: str, encoders_directory: Path | None) -> Path | None:
    """Return the absolute path of the subdirectory `name` of `encoders_directory`, or None if there is none."""
    validate_encoder_name(name)
    if encoders_directory is None or "/" in name:
        return None
    directory = encoders_directory / name
    return directory.absolute() if directory.is_dir() else None


def compute_directory_fingerprint(directory: Path) -> str:
    """Hash the names, sizes and modification times of the files. The result is valid on this machine only."""
    file_stats = sorted((file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in directory.iterdir())
    return sha256(repr(file_stats).encode()).hexdigest()


def hash_local_encoder(name: str, encoders_directory: Path | None) -> str:
    """Return a machine-independent hash of a local encoder's files, or "" if `name` is not a local encoder."""
    if name == TFIDF:
        return ""
    directory = find_local_encoder(name, encoders_directory)
    if directory is None:
        return ""
    return _hash_directory(directory, compute_directory_fingerprint(directory))


@lru_cache
def _hash_directory(directory: Path, fingerprint: str) -> str:
    """`fingerprint` is only a cache key: it invalidates the cached hash when a file changes."""
    digest = sha256()
    for path in sorted(directory.iterdir()):
        if path.is_file() and not path.name.startswith("."):
            digest.update(bytes.fromhex(hash_file(path)))
    return digest.hexdigest()


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()
