from django.db import models

from annotation.models.project import Project


class UndoRecord(models.Model):
    """A part of the undo log of a project's pending import. The first row is the header, which has the id ranges."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="undo_records")
    # A `workflow.importing.undo_log.UndoLog`.
    changes = models.JSONField()
    # Set in the header once the import is being reverted, after which it can write nothing.
    is_reverting = models.BooleanField(default=False)

    class Meta:
        ordering = ["id"]
