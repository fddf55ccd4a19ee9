"""Decode Excel and Parquet in a subprocess with a memory limit.

Their libraries are native code. A small file can trigger an arbitrarily large allocation, which would kill the server.
"""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from shutil import copyfileobj
from tempfile import TemporaryFile
from typing import IO, TextIO

from annotation.formats import decoder
from annotation.formats.limits import MAX_BYTES, MAX_DECODER_MEMORY
from taxonomy.errors import UserError

# Thread stacks count toward the memory limit, and Arrow's default allocator reserves far more than it uses.
LOW_MEMORY_ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "ARROW_DEFAULT_MEMORY_POOL": "system"}


@contextmanager
def decode_in_subprocess(file: IO[bytes], format_name: str) -> Iterator[TextIO]:
    """Yield a stream with the rows of `file` as JSON Lines. `format_name` is "Excel" or "Parquet"."""
    command = [sys.executable, "-P", decoder.__file__, format_name, str(MAX_DECODER_MEMORY), str(MAX_BYTES)]
    environment = os.environ | LOW_MEMORY_ENVIRONMENT
    with TemporaryFile() as input_file, TemporaryFile() as output_file:
        copyfileobj(file, input_file)
        input_file.flush()
        os.lseek(input_file.fileno(), 0, os.SEEK_SET)
        result = subprocess.run(
            command, stdin=input_file, stdout=output_file, stderr=subprocess.DEVNULL, env=environment
        )
        # Native code aborts if an allocation fails.
        if result.returncode in (decoder.TOO_LARGE_EXIT_CODE, -signal.SIGABRT):
            hint = " Is there a stray cell far from the table?" if format_name == "Excel" else ""
            raise UserError(f"Unpacked, it is too large to read as {format_name}.{hint} Save it as CSV, or split it.")
        if result.returncode:
            raise UserError(
                f"It cannot be read as {format_name}. It is damaged, has a password, or is of another kind."
            )
        output_file.seek(0)
        yield TextIOWrapper(output_file, "utf_8", newline="\n")
