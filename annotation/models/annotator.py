from django.db import models

from annotation.models.project import Project


class Annotator(models.Model):
    """The author of judgments: a member, an annotator id from an imported file, a model, or a placeholder."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="annotators", db_index=False)
    name = models.CharField(max_length=200)
    is_model = models.BooleanField(default=False)
    # A placeholder that holds one anonymous vote per item in one round. It is not a person: its votes on two items are
    # unrelated, so nothing may list it, count it or compare it.
    is_anonymous = models.BooleanField(db_default=False)
    group = models.CharField(max_length=200, db_default="", blank=True)
    # Imported attributes, such as age or first language. This is personal data.
    attributes = models.JSONField(default=dict)
    # The reason why the judgments are omitted from statistics, final labels and training. Empty if they count.
    exclusion = models.TextField(db_default="", blank=True)
    # When the person withdrew consent. They are then excluded permanently, and exports omit their judgments.
    withdrawn_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_annotator_per_name")]

    @property
    def public_name(self) -> str | None:
        return None if self.is_anonymous else self.name
