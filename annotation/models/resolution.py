from typing import Self

from django.db import models

from annotation.models.annotator import Annotator
from annotation.models.item import Item
from annotation.models.layer import GuidelineVersion, Layer
from taxonomy.guideline import Answer, Guideline, unpack_answer
from taxonomy.label_maps import convert_group_answer


class ResolutionQuerySet(models.QuerySet["Resolution"]):
    def not_undone(self) -> Self:
        """Order oldest first, so that an item's last row is its current resolution."""
        return self.filter(undone_at=None).order_by("pk")

    def get_current_by_item(self) -> dict[int, "Resolution"]:
        """Return the current resolution by item id."""
        return {resolution.item_id: resolution for resolution in self.not_undone()}


class Resolution(models.Model):
    """An adjudicated answer. The latest one that is not undone is current. It never modifies a judgment."""

    layer = models.ForeignKey(Layer, models.PROTECT, related_name="resolutions", db_index=False)
    item = models.ForeignKey(Item, models.PROTECT, related_name="resolutions")
    version = models.ForeignKey(GuidelineVersion, models.PROTECT, related_name="+")
    # Packed label keys. Empty if the lead has recorded a genuine disagreement.
    answer = models.TextField(blank=True)
    # Under a label map `answer` has group keys. This has each such group's label keys at the time of the decision.
    group_members = models.JSONField(default=dict)
    reason = models.TextField()
    # A digest of the answers that the lead saw. When they change, the item returns to the conflict queue.
    answers_seen = models.CharField(max_length=16)
    decided_by = models.ForeignKey(Annotator, models.PROTECT, related_name="+")
    decided_at = models.DateTimeField(auto_now_add=True)
    # Shared by the resolutions of one request, which can be undone together.
    batch = models.UUIDField(db_index=True)
    undone_by = models.ForeignKey(Annotator, models.PROTECT, null=True, related_name="+")
    undone_at = models.DateTimeField(null=True)

    objects = ResolutionQuerySet.as_manager()

    class Meta:
        ordering = ["id"]
        indexes = [models.Index(fields=["layer", "item"], name="resolutions_by_item")]

    def convert_answer(self, counted_guideline: Guideline) -> Answer | None:
        """Return the answer in `counted_guideline`, or None if it names a group whose labels now count separately."""
        return convert_group_answer(unpack_answer(self.answer), self.group_members, counted_guideline)
