"""Write a directory of files as a zip. It has no timestamps, so the output is deterministic."""

import hashlib
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import IO
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo


class ZipBundle:
    def __init__(self, archive: ZipFile, root_directory: str) -> None:
        self.archive = archive
        self.root_directory = root_directory
        self.digests: dict[str, str] = {}

    @contextmanager
    def create_file(self, path: str) -> Iterator[IO[bytes]]:
        with TemporaryFile() as file:
            yield file
            entry = ZipInfo(f"{self.root_directory}/{path}")
            entry.file_size = file.tell()
            entry.compress_type = ZIP_DEFLATED
            entry.external_attr = (stat.S_IFREG | 0o644) << 16
            file.seek(0)
            self.digests[path] = hashlib.file_digest(file, "sha256").hexdigest()
            file.seek(0)
            with self.archive.open(entry, "w") as entry_file:
                shutil.copyfileobj(file, entry_file)

    def add_text(self, path: str, text: str) -> None:
        with self.create_file(path) as file:
            file.write(text.encode())

    def format_checksums(self) -> str:
        """Return the digests of the files added so far, in the format of `sha256sum --check`."""
        return "".join(f"{digest}  {path}\n" for path, digest in sorted(self.digests.items()))
