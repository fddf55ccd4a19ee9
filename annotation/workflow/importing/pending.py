"""Writing an import in short transactions. docs/architecture.md describes how it stays all or nothing."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from django.db import transaction
from django.db.models import F

from annotation.db.bulk import skip_foreign_key_checks
from annotation.formats import ImportProgressCallback
from annotation.models import Project, UndoRecord
from annotation.models.layer import lock_layers
from annotation.models.project import ImportInProgressError
from annotation.workflow.importing.undo_log import UndoLog
from taxonomy.errors import UserError

# A transaction is committed after the first batch that ends later than this.
MAX_TRANSACTION_SECONDS = 0.1
# Work on at most this many rows is one transaction, so no reader is refused.
MAX_ATOMIC_ROW_COUNT = 10_000
# How long a refused reader is told to wait.
RETRY_SECONDS = 3

# A generator that writes a batch, and then yields the arguments of an `ImportProgressCallback`. A commit may follow
# any yield, so it must hold no cursor there, and must take its locks again for each batch.
WriteSteps = Iterator[tuple[str, float]]


class ProjectChangedError(UserError):
    def __init__(self) -> None:
        super().__init__("The project changed while the files were checked, so nothing was stored. Import them again.")


class PendingImport:
    """Rows that are written between `begin` and `finish` are reverted unless `finish` commits."""

    def __init__(self, progress: ImportProgressCallback, *, is_atomic: bool = False) -> None:
        self.progress = progress
        # True if the caller wraps all of the work in one transaction.
        self.is_atomic = is_atomic
        self.checks_foreign_keys = True
        self.header: UndoRecord | None = None

    @contextmanager
    def begin(self, project: Project, undo_log: UndoLog) -> Iterator[None]:
        """Run the block under the project's locks. Then store `undo_log`, which the block may fill, as the header."""
        with transaction.atomic():
            if not project.lock():
                raise UserError("The project has been deleted.")
            lock_layers(list(project.layers.all()))
            if self.header is None:
                self.header = project.undo_records.create(changes={})
                import_count = F("batched_import_count") + int(not self.is_atomic)
                Project.objects.filter(pk=project.pk).update(has_pending_import=True, batched_import_count=import_count)
            yield
            self.header.changes = self.header.changes | undo_log
            self.header.save(update_fields=["changes"])

    def begin_new_project(self, project: Project) -> None:
        """Call it in the transaction that creates `project`."""
        with self.begin(project, {"deletes_project": True}):
            pass

    def add_undo_record(self, changes: UndoLog) -> None:
        """Call it before the batch that makes `changes`, or within that batch."""
        assert self.header
        UndoRecord.objects.create(project_id=self.header.project_id, changes=changes)

    def write_batches(self, steps: WriteSteps) -> None:
        """Exhaust `steps`. Progress is reported between transactions, so the callback may write or be slow."""
        while True:
            with self.open_transaction(), nullcontext() if self.checks_foreign_keys else skip_foreign_key_checks():
                deadline = time.monotonic() + MAX_TRANSACTION_SECONDS
                last_step = next(steps, None)
                while last_step and time.monotonic() < deadline and (step := next(steps, None)):
                    last_step = step
            if last_step is None:
                return
            self.progress(*last_step)

    @contextmanager
    def open_transaction(self) -> Iterator[None]:
        assert self.header
        with transaction.atomic():
            # A process that lost its database connection has lost the import lock too, and another may have taken over.
            header = UndoRecord.objects.filter(pk=self.header.pk, is_reverting=self.header.is_reverting)
            if not header.select_for_update().exists():
                raise UserError("The import was interrupted, so nothing was stored. Import the files again.")
            yield

    @contextmanager
    def finish(self, project: Project) -> Iterator[None]:
        """Run the block in the transaction that opens the project to its readers again."""
        with self.open_transaction():
            project.lock()
            lock_layers(list(project.layers.all()))
            project.undo_records.all().delete()
            Project.objects.filter(pk=project.pk).update(has_pending_import=False)
            yield


def check_no_import_since(project: Project) -> None:
    """Raise if an import has been pending at any time since `project` was loaded, so a read since may be partial."""
    unchanged = Project.objects.filter(pk=project.pk, batched_import_count=project.batched_import_count)
    if project.has_pending_import or not unchanged.exists():
        raise ImportInProgressError
