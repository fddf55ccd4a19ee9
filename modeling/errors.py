"""User-facing messages for the exceptions that end a run."""

from taxonomy.errors import UserError


def describe_error(error: BaseException) -> str:
    if isinstance(error, UserError):
        return str(error)
    if isinstance(error, KeyboardInterrupt):
        return "The run was interrupted."
    first_line = str(error).strip().partition("\n")[0]
    # Match torch errors by message: torch may not be installed, and its CPU allocator raises a plain RuntimeError.
    if "CUDA" in first_line and "out of memory" in first_line:
        return "The GPU ran out of memory. Stop other work on it, or choose a smaller batch size or encoder."
    if isinstance(error, MemoryError) or "allocate memory" in first_line or "not enough memory" in first_line:
        return "The machine ran out of memory. Stop other work on it, or choose a smaller batch size or encoder."
    # safetensors wraps the operating system's message in its own exception type.
    if "No space left on device" in first_line or "Disk quota exceeded" in first_line:
        return (
            "The disk is full. Free some space, for example by deleting old experiments, "
            "or point DISSENSUS_HOME and TMPDIR at a larger disk. Then retry."
        )
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename} cannot be used: {error.strerror}."
    return f"The run failed unexpectedly. {type(error).__name__}: {first_line}"
