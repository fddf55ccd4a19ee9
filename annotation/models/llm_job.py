"""Jobs that send items to a language model."""

from functools import cached_property

from django.db import models

from annotation.models.item import Item
from annotation.models.job import Job
from annotation.models.layer import GuidelineVersion, Layer
from annotation.models.round import Round
from taxonomy.guideline import Guideline


class LlmJob(models.Model):
    """The prompt and settings with which a model answers items. It is a trial if it has a `draft`."""

    layer = models.ForeignKey(Layer, models.CASCADE, related_name="llm_jobs")
    job = models.OneToOneField(Job, models.PROTECT, related_name="llm_job")
    version = models.ForeignKey(GuidelineVersion, models.PROTECT, related_name="+", db_index=False)
    # The round that holds the judgments. Null until the first valid answer, and in a trial.
    round = models.ForeignKey(Round, models.PROTECT, null=True, related_name="llm_jobs")
    # The name of the round whose items were selected. Empty if they were selected by their final label.
    source_round_name = models.CharField(max_length=100, blank=True)
    model_name = models.CharField(max_length=200)
    # The host and port that the lead confirmed. The job sends nothing to any other.
    host = models.CharField(max_length=300)
    # The system message for `version`.
    prompt = models.TextField()
    # In a trial: the draft guideline as JSON, and its system message.
    draft = models.TextField(blank=True)
    draft_prompt = models.TextField(blank=True)
    # The values of the `Round` fields that determine what annotators see of an item, such as `shows_votes`.
    display = models.JSONField(default=dict)
    # Null for the server's default.
    temperature = models.FloatField(null=True)
    max_tokens = models.PositiveIntegerField()
    concurrency = models.PositiveSmallIntegerField()
    created_at = models.DateTimeField(auto_now_add=True)

    @property
    def is_trial(self) -> bool:
        return bool(self.draft)

    @cached_property
    def draft_guideline(self) -> Guideline:
        return Guideline.model_validate_json(self.draft)


class LlmRequest(models.Model):
    """One item under one prompt, and its result."""

    class Status(models.TextChoices):
        PENDING = "pending"
        ANSWERED = "answered"
        REFUSED = "refused"
        INVALID = "invalid"
        # The server gave no reply of the model. Resuming the job sends the request again.
        FAILED = "failed"

    UNFINISHED_STATUSES = (Status.PENDING, Status.FAILED)

    llm_job = models.ForeignKey(LlmJob, models.CASCADE, related_name="requests", db_index=False)
    item = models.ForeignKey(Item, models.PROTECT, related_name="+")
    uses_draft = models.BooleanField(db_default=False)
    status = models.CharField(max_length=10, choices=Status, db_default=Status.PENDING)
    # Packed label keys, if the status is ANSWERED.
    answer = models.TextField(db_default="", blank=True)
    # The model's rationale, or why there is no answer.
    note = models.TextField(db_default="", blank=True)
    # As reported by the server.
    prompt_tokens = models.PositiveIntegerField(db_default=0)
    completion_tokens = models.PositiveIntegerField(db_default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["llm_job", "item", "uses_draft"], name="one_request_each")]
