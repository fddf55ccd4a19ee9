from django.db import models

from annotation.models.project import Project


class Transfer(models.Model):
    """An import, or an export that was requested through the API, with its result."""

    class Kind(models.TextChoices):
        IMPORT = "import"
        EXPORT = "export"

    project = models.ForeignKey(Project, models.CASCADE, related_name="transfers")
    kind = models.CharField(max_length=10, choices=Kind)
    result = models.JSONField()
    file = models.FileField(max_length=300, blank=True)
    # The undo log of an import. It contains row ids of this database, so archives omit it.
    changes = models.JSONField(null=True)
    undone_at = models.DateTimeField(null=True)
    created_at = models.DateTimeField(auto_now_add=True)

    @property
    def state(self) -> str:
        return "undone" if self.undone_at else "finished"
