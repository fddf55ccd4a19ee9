"""Size limits for imported files, set well above the sizes of real corpora."""

from typing import Any

from taxonomy.errors import UserError

# Applies to an uploaded file, and to its total decompressed size.
MAX_BYTES = 2**30
# Applies to the subprocess that decodes an Excel or Parquet file.
MAX_DECODER_MEMORY = 2**30
MAX_FILES = 500
MAX_ROWS = 5_000_000
MAX_ROW_LENGTH = 10_000_000
MAX_TEXT_LENGTH = 100_000
MAX_NAME_LENGTH = 200
MAX_COLUMNS = 10_000
MAX_NESTING_DEPTH = 20
MAX_ANNOTATORS = 200_000
MAX_ITEM_VOTES = 10_000
MAX_PROBLEMS = 1000

TOO_LARGE_MESSAGE = f"over the limit of {MAX_BYTES // 2**30} GB. Split it into several."
TOO_LONG_MESSAGE = f"is longer than the limit of {MAX_ROW_LENGTH:,} characters."
TOO_DEEP_MESSAGE = f"A value is nested more than {MAX_NESTING_DEPTH} levels deep."


def check_nesting(value: Any, depth: int = 0) -> None:
    if depth == MAX_NESTING_DEPTH:
        raise UserError(TOO_DEEP_MESSAGE)
    children = value.values() if isinstance(value, dict) else value
    for child in children:
        if isinstance(child, (dict, list)):
            check_nesting(child, depth + 1)
