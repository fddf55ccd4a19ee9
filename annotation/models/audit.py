from django.db import models

from annotation.models.project import Project


class AuditEntry(models.Model):
    class Action(models.TextChoices):
        IMPORT = "import"
        EXPORT = "export"
        EXCLUSION = "exclusion"
        ADJUDICATION = "adjudication"
        GUIDELINE = "guideline"
        MEMBERS = "members"
        TOKENS = "tokens"
        ERASURE = "erasure"
        MODEL = "model"

    project = models.ForeignKey(Project, models.CASCADE, related_name="audit_entries")
    # A name instead of a foreign key, so that it survives the member's removal and is included in archives.
    actor = models.CharField(max_length=300)
    action = models.CharField(max_length=20, choices=Action)
    detail = models.TextField()
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-id"]
