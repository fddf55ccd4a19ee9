import secrets
from collections.abc import Sequence

from django.db import models

from annotation.db.bulk import delete_rows, dump_json, insert_rows

MAX_LISTED_ITEM_COUNT = 1000


class LayerChange(models.Model):
    """An entry of a layer's change log, which validates ETags and keeps tallies current.

    Entries are inserted under the layer's lock, so within a layer their ids are in commit order.
    """

    # Without a constraint, so that locking a layer that another transaction has deleted raises no error.
    layer = models.ForeignKey("Layer", models.CASCADE, related_name="changes", db_index=False, db_constraint=False)
    # Random. Unlike the id, it does not recur after a rollback or a restore.
    nonce = models.BigIntegerField()
    # The items whose counted judgments or outcome may have changed. Null means any item.
    item_ids = models.JSONField(null=True)

    class Meta:
        indexes = [models.Index(fields=["layer", "id"], name="changes_in_order")]


def record_layer_changes(layer_ids: Sequence[int], item_ids: Sequence[int] | None = ()) -> None:
    """Append an entry to each layer's log. The caller holds their locks. `item_ids=None` means any item."""
    item_ids_json = None
    if item_ids is not None and len(item_ids) <= MAX_LISTED_ITEM_COUNT:
        item_ids_json = dump_json(list(item_ids))
    else:
        # No tally can be patched across this entry, so the earlier ones are obsolete.
        delete_rows(LayerChange.objects.filter(layer__in=layer_ids))
    rows = [(layer_id, secrets.randbits(63), item_ids_json) for layer_id in layer_ids]
    insert_rows(LayerChange, ("layer_id", "nonce", "item_ids"), rows)
