"""Random secrets that are generated on first use and stored in files."""

import os
import secrets
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile


def get_or_create_secret_file(path: Path, byte_count: int = 32) -> str:
    """Return the secret stored at `path`. If the file is missing, create it from `byte_count` random bytes."""
    if not path.exists():
        # Creating a hard link is atomic, so processes that start concurrently read the same secret.
        with NamedTemporaryFile(dir=path.parent, buffering=0) as temporary_file, suppress(FileExistsError):
            temporary_file.write(secrets.token_urlsafe(byte_count).encode())
            os.link(temporary_file.name, path)
    return path.read_text(encoding="utf-8")
