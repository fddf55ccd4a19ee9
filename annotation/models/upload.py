from django.db import models

from annotation.models.project import Project


class Upload(models.Model):
    """Uploaded files that are stored between an import's preview and its confirmation."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="uploads")
    # The original file names. The storage paths use the index in this list.
    names = models.JSONField()
    created_at = models.DateTimeField(auto_now_add=True)

    @property
    def storage_paths(self) -> list[str]:
        return [f"projects/{self.project_id}/uploads/{self.pk}-{index}" for index in range(len(self.names))]
