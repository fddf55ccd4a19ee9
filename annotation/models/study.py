"""A study link, the people who joined through it, and what they were shown."""

from django.db import models

from annotation.models.item import Item
from annotation.models.project import Member, Role
from annotation.models.round import Participant, Round


class StudyLink(models.Model):
    """Admits people without accounts to a round."""

    round = models.OneToOneField(Round, models.CASCADE, related_name="study_link")
    # The secret part of the URL. Null until the link is created, and after it is revoked.
    key = models.CharField(max_length=40, null=True, blank=True, unique=True)
    # A paused link admits nobody. Those who have joined continue.
    is_paused = models.BooleanField(default=False)
    max_participants = models.PositiveIntegerField()
    completion_code = models.CharField(max_length=100)
    completion_url = models.CharField(max_length=500, blank=True)


class AttentionCheck(models.Model):
    link = models.ForeignKey(StudyLink, models.CASCADE, related_name="attention_checks")
    text = models.TextField()
    # The key of the expected label for the round's first question.
    expected_label = models.TextField()
    # A retired check is no longer assigned, and its answers are not scored.
    is_retired = models.BooleanField(default=False)

    class Meta:
        ordering = ["id"]


class Enrollment(models.Model):
    """A participant who joined through a study link. They have no account, and a cookie identifies them."""

    link = models.ForeignKey(StudyLink, models.CASCADE, related_name="enrollments")
    participant = models.OneToOneField(Participant, models.CASCADE, related_name="enrollment")
    # The hash of the secret in the cookie and in the personal link. Null in a project loaded from an archive.
    digest = models.CharField(max_length=64, null=True, blank=True, unique=True)
    # The recruiting platform's ids. They are personal data, and are never a credential.
    platform_participant_id = models.CharField(max_length=100, blank=True)
    platform_study_id = models.CharField(max_length=100, blank=True)
    platform_submission_id = models.CharField(max_length=100, blank=True)
    joined_at = models.DateTimeField()
    last_seen_at = models.DateTimeField()
    completed_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(
                fields=["link", "platform_participant_id"],
                condition=~models.Q(platform_participant_id=""),
                name="one_enrollment_per_platform_id",
            )
        ]

    def build_viewer(self) -> Member:
        """Return an unsaved `Member` with the annotator role, for the blindness rules."""
        annotator_id = self.participant.annotator_id
        return Member(project_id=self.participant.annotator.project_id, annotator_id=annotator_id, role=Role.ANNOTATOR)


class Assignment(models.Model):
    """An item or an attention check that was handed to a participant.

    The participant's browser knows only this row's id, so the two cannot be told apart in requests.
    """

    enrollment = models.ForeignKey(Enrollment, models.CASCADE, related_name="assignments", db_index=False)
    # For a check, the item whose card it imitates.
    item = models.ForeignKey(Item, models.CASCADE, related_name="+")
    attention_check = models.ForeignKey(AttentionCheck, models.PROTECT, null=True, related_name="+")
    # A `workflow.studies.attention_checks.CheckResponse`. A check has no `Judgment`, so it enters no statistic.
    response = models.JSONField(null=True)
    responded_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [models.Index(fields=["enrollment", "attention_check"], name="assignments_by_enrollment")]
        constraints = [
            models.UniqueConstraint(
                fields=["enrollment", "item"], condition=models.Q(attention_check=None), name="one_assignment_per_item"
            )
        ]
