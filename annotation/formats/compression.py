"""Read gzip and zip files as streams, without extracting them to disk."""

import gzip
import re
import zlib
from collections.abc import Container, Iterator
from pathlib import PurePath
from typing import IO, NamedTuple, cast
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from annotation.formats.limits import MAX_BYTES, MAX_FILES, TOO_LARGE_MESSAGE
from taxonomy.errors import UserError

COMPRESSED_SUFFIXES = (".gz", ".zip")
# Files that an operating system or Excel adds to a directory, and documentation that accompanies the data.
IGNORED_PATH_PATTERN = re.compile(
    r"(^|/)(__MACOSX/|\.[^./]|~\$|(readme|licen[cs]e|checksums|sha256sums)[^/]*$)", re.IGNORECASE
)
DECOMPRESSION_ERRORS = (BadZipFile, EOFError, NotImplementedError, OSError, OverflowError, ValueError, zlib.error)


class UnpackedFile(NamedTuple):
    name: str
    file: IO[bytes]
    size: int


def iterate_unpacked_files(name: str, file: IO[bytes], size: int, suffixes: Container[str]) -> Iterator[UnpackedFile]:
    """Yield `file`, its decompressed content, or each member of a zip whose suffix is in `suffixes`."""
    file.seek(0)
    try:
        if name.lower().endswith(".gz"):
            yield _verify_and_measure_file(name[:-3], cast("IO[bytes]", gzip.GzipFile(fileobj=file, mode="rb")))
        elif name.lower().endswith(".zip"):
            with ZipFile(file) as archive:
                for entry in _list_data_entries(archive, suffixes):
                    yield _verify_and_measure_file(f"{name}/{entry.filename}", archive.open(entry))
        else:
            yield UnpackedFile(name, file, size)
    except DECOMPRESSION_ERRORS:
        raise UserError("The file cannot be unpacked. It is damaged, or is not what its extension says.") from None


def _list_data_entries(archive: ZipFile, suffixes: Container[str]) -> list[ZipInfo]:
    # doccano writes a file of at most one line break for each user with no confirmed annotations.
    files = [
        entry for entry in archive.infolist() if entry.file_size > 2 and not IGNORED_PATH_PATTERN.search(entry.filename)
    ]
    if nested_archives := [entry.filename for entry in files if entry.filename.lower().endswith(COMPRESSED_SUFFIXES)]:
        raise UserError(
            f"It holds another packed file, {nested_archives[0][:200]}. Unpack it, and import what it holds."
        )
    entries = [entry for entry in files if PurePath(entry.filename).suffix.lower() in suffixes]
    if not entries:
        raise UserError("It holds no file of a kind that can be imported.")
    if len(entries) > MAX_FILES:
        raise UserError(f"It holds {len(entries):,} files, and the limit is {MAX_FILES}.")
    if sum(entry.file_size for entry in entries) > MAX_BYTES:
        raise UserError(f"Unpacked, it is {TOO_LARGE_MESSAGE}")
    # Bit 0 marks encryption. For other compression methods, zipfile's memory use is unbounded.
    if any(entry.flag_bits & 1 or entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for entry in entries):
        raise UserError("It has a password or an unusual compression. Unpack it, and import what it holds.")
    return sorted(entries, key=lambda entry: entry.filename)


def _verify_and_measure_file(name: str, file: IO[bytes]) -> UnpackedFile:
    """Decompress `file` once and discard the output, to detect corruption or a false size before parsing any row."""
    size = 0
    while chunk := file.read(2**20):
        size += len(chunk)
        if size > MAX_BYTES:
            raise UserError(f"Unpacked, it is {TOO_LARGE_MESSAGE}")
    return UnpackedFile(name, file, size)
