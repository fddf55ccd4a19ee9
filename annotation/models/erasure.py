from django.db import models

from annotation.models.project import Project


class Erasure(models.Model):
    """A tombstone for an item whose text was erased. It prevents later imports from restoring the text."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="erasures", db_index=False)
    key = models.CharField(max_length=250)
    # A keyed hash of the text, which identifies it under another item key.
    fingerprint = models.CharField(max_length=64, blank=True)
    # The annotator's name. Empty if the erasure came from the command line.
    erased_by = models.CharField(max_length=200, blank=True)
    erased_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "key"], name="one_erasure_per_key")]
