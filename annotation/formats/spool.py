"""Append-only sequences backed by an anonymous temporary file, so that memory use does not grow with a corpus."""

import os
import pickle
from array import array
from collections.abc import Iterable, Iterator
from itertools import chain
from tempfile import TemporaryFile
from typing import IO, Generic, TypeVar

T = TypeVar("T")
DEFAULT_BATCH_SIZE = 2000
MAX_BUFFER_BYTES = 2**18


class BlobStore:
    """Byte strings, accessed by index. They are buffered in memory up to `MAX_BUFFER_BYTES`."""

    def __init__(self) -> None:
        self.offsets = array("q", [0])
        self.buffer = bytearray()
        self.written_bytes = 0
        self.file: IO[bytes] | None = None

    def __del__(self) -> None:
        if self.file:
            self.file.close()

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> bytes | bytearray:
        start, end = self.offsets[index], self.offsets[index + 1]
        if self.file and start < self.written_bytes:
            return os.pread(self.file.fileno(), end - start, start)
        return self.buffer[start - self.written_bytes : end - self.written_bytes]

    def add_blob(self, data: bytes) -> int:
        """Append `data` and return its index."""
        self.buffer += data
        self.offsets.append(self.written_bytes + len(self.buffer))
        if len(self.buffer) > MAX_BUFFER_BYTES:
            self.file = self.file or TemporaryFile()  # noqa: SIM115
            self.written_bytes += self.file.write(self.buffer)
            self.file.flush()
            self.buffer.clear()
        return len(self.offsets) - 2


class Spool(Generic[T]):
    """Records that are pickled in batches and iterated in insertion order."""

    def __init__(self, batch_size: int = DEFAULT_BATCH_SIZE) -> None:
        self.blob_store = BlobStore()
        self.batch_size = batch_size
        self.buffer: list[T] = []
        self.flushed_count = 0

    def __len__(self) -> int:
        return self.flushed_count + len(self.buffer)

    def __iter__(self) -> Iterator[T]:
        return chain.from_iterable(self.iterate_batches())

    def append(self, record: T) -> None:
        self.extend((record,))

    def extend(self, records: Iterable[T]) -> None:
        self.buffer += records
        if len(self.buffer) >= self.batch_size:
            self.blob_store.add_blob(pickle.dumps(self.buffer))
            self.flushed_count += len(self.buffer)
            self.buffer = []

    def iterate_batches(self) -> Iterator[list[T]]:
        for index in range(len(self.blob_store)):
            yield pickle.loads(self.blob_store[index])
        if self.buffer:
            yield self.buffer
