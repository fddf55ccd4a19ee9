"""The data directory, and the secrets that are generated into it."""

import os
from pathlib import Path

from annotation.secret_files import get_or_create_secret_file


def get_data_directory() -> Path:
    directory = Path(os.environ.get("DISSENSUS_HOME") or "~/.dissensus").expanduser().resolve()
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    return directory


def get_or_create_secret(name: str, byte_count: int = 48) -> str:
    """Return the installation's secret called `name`, generating it on first use."""
    return get_or_create_secret_file(get_data_directory() / f"{name}.secret", byte_count)
