from django.db import models

from annotation.models.annotator import Annotator
from annotation.models.project import Project


class ConsentVersion(models.Model):
    """An immutable consent text."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="consent_versions", db_index=False)
    number = models.PositiveIntegerField()
    text = models.TextField()
    published_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["number"]
        constraints = [models.UniqueConstraint(fields=["project", "number"], name="one_consent_version_per_number")]


class Consent(models.Model):
    annotator = models.ForeignKey(Annotator, models.CASCADE, related_name="consents", db_index=False)
    version = models.ForeignKey(ConsentVersion, models.PROTECT, related_name="consents")
    given_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["annotator", "version"], name="one_consent_per_version")]
