"""Finds an encoder's files in a local directory or on Hugging Face. It does not import torch."""

import errno
from functools import partial
from pathlib import Path

from huggingface_hub import model_info, snapshot_download
from huggingface_hub.errors import GatedRepoError, HfHubHTTPError, LocalEntryNotFoundError

from modeling.config import find_local_encoder
from taxonomy.errors import UserError

_TIMEOUT_SECONDS = 10
# Allowlists that exclude code and the weights for other frameworks.
_MODEL_FILES = ["config.json", "model.safetensors", "model.safetensors.index.json", "model-*.safetensors"]
_PICKLED_WEIGHT_FILES = ["pytorch_model.bin", "pytorch_model.bin.index.json", "pytorch_model-*.bin"]
_TOKENIZER_FILES = ["tokenizer*.json", "*_tokens*.json", "vocab.*", "merges.txt", "*.model", "bpe.codes"]


def find_encoder(name: str, encoders_directory: Path | None) -> Path:
    """Return the encoder's directory as an absolute path.

    Pass this path to transformers, never `name`, which it would first resolve against the working directory.
    """
    directory = find_local_encoder(name, encoders_directory) or Path(_download_encoder(name)).absolute()
    if not (directory / "config.json").is_file():
        raise UserError(f"“{name}” has no config.json, so it is not a transformers model. Choose another encoder.")
    if not _has_safetensors(directory) and not any(directory.glob("pytorch_model*.bin")):
        raise UserError(
            f"“{name}” has no model.safetensors or pytorch_model.bin. Convert its weights, or choose another encoder."
        )
    return directory


def _has_safetensors(directory: Path) -> bool:
    return any(directory.glob("model*.safetensors"))


def _download_files(name: str, local_files_only: bool = False) -> str:
    """Download the pickled weights only if the repository has no safetensors weights."""
    download = partial(snapshot_download, name, ignore_patterns="*/*", local_files_only=local_files_only)
    directory = str(download(allow_patterns=_MODEL_FILES + _TOKENIZER_FILES))
    if _has_safetensors(Path(directory)):
        return directory
    return str(download(allow_patterns=_MODEL_FILES + _TOKENIZER_FILES + _PICKLED_WEIGHT_FILES))


def _download_encoder(name: str) -> str:
    try:
        # Probe with one short request, because an offline download retries for a long time.
        model_info(name, timeout=_TIMEOUT_SECONDS)
    except Exception as error:  # The errors of the Hub client's HTTP library differ between its versions.
        try:
            return _download_files(name, local_files_only=True)
        except LocalEntryNotFoundError:
            raise UserError(_describe_download_error(name, error)) from None
    try:
        return _download_files(name)
    except Exception as error:
        raise UserError(_describe_download_error(name, error)) from None


def _describe_download_error(name: str, error: Exception) -> str:
    if isinstance(error, GatedRepoError):
        return f"“{name}” is a gated model. Accept its terms on Hugging Face, and set HF_TOKEN for the worker."
    if isinstance(error, HfHubHTTPError) and error.response.status_code in (401, 403, 404):
        return (
            f"The encoder “{name}” was not found, on Hugging Face or in the encoders directory. "
            "Check its spelling; a private model needs HF_TOKEN."
        )
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EACCES, errno.EROFS):
        return f"“{name}” could not be saved: {error.strerror}. Point HF_HOME at a writable directory with free space."
    return (
        f"Hugging Face could not be reached to download “{name}”. Check the network, "
        "or copy the model into the encoders directory and give that directory's name."
    )
