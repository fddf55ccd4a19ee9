from django.db import models

from annotation.models.item import Item
from annotation.models.layer import Layer


class Slip(models.Model):
    """A final label that a model contradicts. The item is in the slip queue while its final label is `doubted`."""

    layer = models.ForeignKey(Layer, models.CASCADE, related_name="slips", db_index=False)
    item = models.ForeignKey(Item, models.CASCADE, related_name="slips")
    doubted = models.TextField()
    expected = models.TextField()
    confidence = models.FloatField()
    made_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["layer", "item"], name="one_slip_per_item")]
