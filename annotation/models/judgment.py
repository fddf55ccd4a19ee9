from typing import Self

from django.db import models
from django.db.models import Value
from django.db.models.functions import Concat, StrIndex
from django.db.models.lookups import Exact, GreaterThan

from annotation.models.annotator import Annotator
from annotation.models.item import Item
from annotation.models.round import Round
from taxonomy.guideline import LABEL_SEPARATOR

SKIPPED_FILTER = models.Q(answer="")
NOTE_OR_UNSURE_FILTER = ~models.Q(note="", unsure=False)
NOT_BLIND_FILTER = ~models.Q(answer=models.F("blind_answer"))


class JudgmentQuerySet(models.QuerySet["Judgment"]):
    def counted(self, with_retests: bool = False) -> Self:
        """Exclude skips, repeats, practice, retests, excluded annotators, and models in a round with `has_people`."""
        judgments = self if with_retests else self.exclude(round__kind=Round.Kind.RETEST)
        return (
            judgments.filter(models.Q(round__has_people=False) | models.Q(annotator__is_model=False))
            .filter(repeat=0, annotator__exclusion="")
            .exclude(answer="")
            .exclude(round__kind=Round.Kind.PRACTICE)
        )

    def without_withdrawn(self) -> Self:
        """Exclude the judgments of annotators who have withdrawn consent."""
        return self.filter(annotator__withdrawn_at=None)

    def with_primary(self, *keys: str) -> Self:
        """Filter to the answers whose first label is one of `keys`."""
        conditions = (Exact(_build_label_index_expression(key), 1) for key in keys)
        return self.filter(models.Q(*conditions, _connector=models.Q.OR))

    def with_label(self, *keys: str) -> Self:
        """Filter to the answers that contain one of the labels `keys` in any position."""
        conditions = (GreaterThan(_build_label_index_expression(key), 0) for key in keys)
        return self.filter(models.Q(*conditions, _connector=models.Q.OR))


def _build_label_index_expression(key: str) -> StrIndex:
    """Return the 1-based position of the label `key` in the packed answer, or 0 if it is absent.

    `contains` is case-insensitive on SQLite, and label keys may differ only in case.
    """
    delimited = Concat(Value(LABEL_SEPARATOR), "answer", Value(LABEL_SEPARATOR), output_field=models.TextField())
    return StrIndex(delimited, Value(f"{LABEL_SEPARATOR}{key}{LABEL_SEPARATOR}"))


class Judgment(models.Model):
    """One annotator's current answer on an item in a round."""

    round = models.ForeignKey(Round, models.PROTECT, related_name="judgments", db_index=False)
    item = models.ForeignKey(Item, models.PROTECT, related_name="judgments")
    annotator = models.ForeignKey(Annotator, models.PROTECT, related_name="judgments", db_index=False)
    # Above 0 for a file's repeated (item, annotator) rows, and for later attempts at a practice round.
    repeat = models.PositiveIntegerField(db_default=0)
    # Packed label keys, primary first. Empty for a skip.
    answer = models.TextField(blank=True)
    # The last answer from before the annotator could see a peer's or a suggestion. Agreement uses this one.
    blind_answer = models.TextField(blank=True)
    # The model suggestion that was displayed, if any.
    suggestion = models.TextField(db_default="", blank=True)
    unsure = models.BooleanField(db_default=False)
    note = models.TextField(db_default="", blank=True)
    # A question for the lead, which flags the item, and the lead's reply.
    question = models.TextField(db_default="", blank=True)
    reply = models.TextField(db_default="", blank=True)
    replied_by = models.ForeignKey(Annotator, models.PROTECT, null=True, related_name="+", db_index=False)
    reply_is_new = models.BooleanField(db_default=False)
    # The text spans that justify the labels: a list of taxonomy.highlights.Highlight.
    highlights = models.JSONField(null=True)
    # Active time over all revisions.
    seconds = models.FloatField(null=True)
    # Saved after its lease had expired and another annotator had claimed the slot.
    surplus = models.BooleanField(db_default=False)
    # The unmapped columns of an imported row.
    extra = models.JSONField(null=True)
    revision = models.PositiveIntegerField(db_default=1)
    saved_at = models.DateTimeField()

    objects = JudgmentQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["annotator", "round", "id"], name="judgments_by_annotator"),
            # Without it, each page of the API's list sorts the whole round.
            models.Index(fields=["round", "id"], name="judgments_in_order"),
            models.Index(fields=["round"], condition=~models.Q(question=""), name="flagged_judgments"),
            models.Index(fields=["round"], condition=SKIPPED_FILTER, name="skips"),
            models.Index(fields=["round"], condition=models.Q(highlights__isnull=False), name="highlighted"),
            models.Index(fields=["round"], condition=NOT_BLIND_FILTER, name="answers_not_blind"),
            models.Index(fields=["round", "saved_at"], condition=NOTE_OR_UNSURE_FILTER, name="remarks"),
            models.Index(fields=["annotator"], condition=models.Q(reply_is_new=True), name="new_replies"),
            # Without it, deleting an annotator reads every judgment.
            models.Index(fields=["replied_by"], condition=models.Q(replied_by__isnull=False), name="replies"),
        ]
        constraints = [
            models.UniqueConstraint(fields=["round", "item", "annotator", "repeat"], name="one_judgment_each")
        ]


class Revision(models.Model):
    """The values of a judgment before a change."""

    judgment = models.ForeignKey(Judgment, models.PROTECT, related_name="revisions", db_index=False)
    number = models.PositiveIntegerField()
    answer = models.TextField(blank=True)
    unsure = models.BooleanField()
    note = models.TextField(blank=True)
    question = models.TextField(blank=True)
    reply = models.TextField(blank=True)
    highlights = models.JSONField(null=True)
    # The packed answers to the round's further questions. They remain here if a revision makes one inapplicable.
    subround_answers = models.JSONField(null=True)
    saved_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["judgment", "number"], name="one_revision_per_number")]

    @classmethod
    def from_judgment(cls, judgment: Judgment) -> Self:
        return cls(
            judgment=judgment,
            number=judgment.revision,
            answer=judgment.answer,
            unsure=judgment.unsure,
            note=judgment.note,
            question=judgment.question,
            reply=judgment.reply,
            highlights=judgment.highlights,
            saved_at=judgment.saved_at,
        )
