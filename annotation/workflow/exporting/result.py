"""The result of an export: a temporary file and its metadata."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from tempfile import TemporaryFile
from typing import IO

from annotation.db.transactions import open_read_transaction
from annotation.models.project import check_no_pending_import
from annotation.workflow import audit

ZIP_CONTENT_TYPE = "application/zip"


@dataclass
class ExportResult:
    """`file` is complete before the caller receives it, so an error never produces a partial download."""

    file_name: str
    content_type: str
    # The caller must close it.
    file: IO[bytes]
    # For example, “53,765 judgments”.
    content_summary: str = ""
    # Sentences that say what was omitted, and why.
    notes: list[str] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=dict)
    # The names of the exported layers.
    layers: list[str] = field(default_factory=list)


@contextmanager
def open_export(project_id: int, file_name: str, content_type: str) -> Iterator[ExportResult]:
    """Yield a result to fill in within one read transaction. Then rewind its file, or close it after an exception."""
    with ExitStack() as on_failure:
        export = ExportResult(file_name, content_type, on_failure.enter_context(TemporaryFile()))
        with open_read_transaction():
            check_no_pending_import(project_id)
            yield export
        export.file.seek(0)
        audit.record_action(project_id, audit.Action.EXPORT, f"Exported {file_name}: {export.content_summary}")
        on_failure.pop_all()
