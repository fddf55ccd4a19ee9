"""Keeping a guideline's decided cases consistent with the resolutions of their items."""

from collections.abc import Collection

from annotation.db.bulk import iter_batches
from annotation.models import Layer
from taxonomy.guideline import Guideline, unpack_answer


def filter_stale_cases(layer: Layer, guideline: Guideline, deleted_item_keys: Collection[str] = ()) -> Guideline:
    """Return `guideline` without the cases that are not listed under their item's decided label.

    A case whose item was never adjudicated in `layer` is kept, since a lead wrote or uploaded it.
    `deleted_item_keys` are the items whose resolutions have just been deleted, and so left no history.
    """
    case_keys = {case.item for label in guideline.labels for case in label.cases if case.item}
    # Each label key to the key that it was merged into, or to itself.
    current_keys = {label.key: label.merged_into or label.key for label in guideline.labels}
    decided_labels: dict[str, set[str]] = {key: set() for key in case_keys.intersection(deleted_item_keys)}
    for batch in iter_batches(case_keys, 2000):
        resolutions = layer.resolutions.filter(item__project=layer.project_id, item__key__in=batch).order_by("pk")
        rows = resolutions.values_list("item__key", "answer", "group_members", "undone_at")
        for item_key, answer, group_members, undone_at in rows:
            decided_labels.setdefault(item_key, set())
            if undone_at is None:
                primary_labels = guideline.get_primary_labels(unpack_answer(answer))
                keys = [member for key in primary_labels for member in group_members.get(key, [key])]
                decided_labels[item_key] = {current_keys.get(key, key) for key in keys}
    if not decided_labels:
        return guideline

    document = guideline.model_dump()
    for label in document["labels"]:
        label["cases"] = [
            case
            for case in label["cases"]
            if case["item"] not in decided_labels or current_keys[label["key"]] in decided_labels[case["item"]]
        ]
    return Guideline.model_validate(document)
