from django.db import models

from annotation.models.job import Job
from annotation.models.project import Project, User
from annotation.models.upload import Upload


class TransferJob(models.Model):
    """An import or an export that was started on a page. It holds all that is needed to run it again."""

    class Kind(models.TextChoices):
        IMPORT = "import"
        UNDO = "undo"
        EXPORT = "export"
        RELEASE = "release"
        ARCHIVE = "archive"
        UNARCHIVE = "unarchive"

    EXPORT_KINDS = (Kind.EXPORT, Kind.RELEASE, Kind.ARCHIVE)

    job = models.OneToOneField(Job, models.CASCADE, related_name="transfer_job")
    # Null until an unarchive has created its project.
    project = models.ForeignKey(Project, models.CASCADE, null=True, related_name="transfer_jobs")
    user = models.ForeignKey(User, models.CASCADE, related_name="transfer_jobs")
    kind = models.CharField(max_length=10, choices=Kind)
    title = models.TextField()
    arguments = models.JSONField(default=dict)
    upload = models.ForeignKey(Upload, models.SET_NULL, null=True, related_name="transfer_jobs")
    result = models.JSONField(default=dict)
    created_at = models.DateTimeField(auto_now_add=True)

    @property
    def is_active(self) -> bool:
        return self.job.state in Job.ACTIVE_STATES

    @property
    def can_cancel(self) -> bool:
        return self.is_active and self.kind != self.Kind.UNDO

    @property
    def storage_directory(self) -> str:
        if self.kind == self.Kind.UNARCHIVE:
            return f"jobs/{self.pk}"
        return f"projects/{self.project_id}/jobs/{self.pk}"
