"""Referrals of a conflict to annotators before adjudication, and the comments of a discussion."""

from django.db import models

from annotation.models.annotator import Annotator
from annotation.models.item import Item
from annotation.models.layer import Layer


class Referral(models.Model):
    """A request for a judgment from `asked`. With a null `asked`, a discussion among the item's annotators."""

    layer = models.ForeignKey(Layer, models.PROTECT, related_name="referrals", db_index=False)
    item = models.ForeignKey(Item, models.PROTECT, related_name="referrals")
    asked = models.ForeignKey(Annotator, models.PROTECT, null=True, related_name="+")
    made_by = models.ForeignKey(Annotator, models.PROTECT, related_name="+")
    made_at = models.DateTimeField(auto_now_add=True)
    withdrawn_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["id"]
        indexes = [models.Index(fields=["layer", "item"], name="referrals_by_item")]


class Comment(models.Model):
    layer = models.ForeignKey(Layer, models.PROTECT, related_name="comments")
    item = models.ForeignKey(Item, models.PROTECT, related_name="comments")
    author = models.ForeignKey(Annotator, models.PROTECT, related_name="+")
    text = models.TextField()
    written_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["id"]
