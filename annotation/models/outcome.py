from django.db import models

from annotation.models.item import Item
from annotation.models.layer import GuidelineVersion, Layer


class Outcome(models.Model):
    """An item's state in a layer, derived from judgments and resolutions in the transaction that changes them.

    Samples, queues, exports and snapshots read these rows instead of counting judgments again.
    """

    class Basis(models.TextChoices):
        MAJORITY = "majority"
        AGREED = "agreed"
        ADJUDICATED = "adjudicated"

    class Conflict(models.TextChoices):
        CATEGORY = "category", "Different category"
        SUBTYPE = "subtype", "Different subtype"
        ORDER = "order", "Swapped order"
        LABEL = "label", "Different label"
        TIE = "tie", "Tied votes"
        CHANGED = "changed", "Decided on earlier answers"
        REGROUPED = "regrouped", "Decided under another label map"

    class Queue(models.TextChoices):
        CONFLICT = "conflict", "Conflicts"
        SECONDARY = "secondary", "Secondary differs"
        INCOMPLETE = "incomplete", "Answers missing"
        SLIP = "slip", "Likely slips"
        DECIDED = "decided", "Decided"

    pk = models.CompositePrimaryKey("layer", "item")
    layer = models.ForeignKey(Layer, models.CASCADE, related_name="outcomes", db_index=False)
    item = models.ForeignKey(Item, models.CASCADE, related_name="outcomes")
    # Packed answer (the primary alone, where answers are ranked) to its number of votes.
    votes = models.JSONField()
    level = models.CharField(max_length=3, blank=True)
    # The final label, packed. Empty while the item is unresolved, and if a resolution records a genuine disagreement.
    final = models.TextField(blank=True)
    basis = models.CharField(max_length=12, choices=Basis, blank=True)
    by_model = models.BooleanField()
    version = models.ForeignKey(GuidelineVersion, models.PROTECT, related_name="+", db_index=False)
    queue = models.CharField(max_length=12, choices=Queue, blank=True)
    conflict = models.CharField(max_length=12, choices=Conflict, blank=True)

    class Meta:
        indexes = [
            models.Index(fields=["layer", "level", "final"], name="outcomes_by_level"),
            # With `layer` as the first column, SQLite would scan the whole layer for each batch of level lookups.
            models.Index(fields=["level", "layer", "item"], name="items_by_level"),
            models.Index(fields=["layer", "final", "item", "by_model"], name="items_by_final_label"),
            models.Index(fields=["layer", "queue", "item"], name="outcomes_by_queue"),
            models.Index(fields=["layer", "conflict", "item"], condition=models.Q(queue="conflict"), name="conflicts"),
        ]

    @property
    def has_ratings(self) -> bool:
        return bool(self.votes and self.layer.counted_guideline.scale)
