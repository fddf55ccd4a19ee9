"""Detecting item metadata that describes annotators.

An import stores a column with the item if it is constant within each item. With one annotator per item, that includes
the annotators' demographics.
"""

from collections import Counter

from django.db.models import Count, QuerySet

from annotation.models import Judgment, Project
from annotation.models.item import MetadataText

# Below 1, so that a few inconsistent rows do not prevent detection.
MIN_MODE_SHARE = 0.9


def is_determined_by_annotator(project: Project, field: str) -> bool:
    """Return whether `field` differs between annotators and is nearly constant for each.

    A field with one value also qualifies if it was imported with one annotator per item: all of them may share it.
    """
    judgments = Judgment.objects.filter(round__layer__project=project, annotator__is_model=False)
    values = judgments.annotate(value=MetadataText(field, "item__metadata")).filter(value__isnull=False)
    counts = values.values_list("round__layer", "annotator", "value").annotate(count=Count("*"))
    totals = Counter[int]()
    distinct_values = set[str]()
    modes: dict[int, dict[int, tuple[int, str]]] = {}
    for layer, annotator, value, count in counts.iterator(2000):
        totals[layer] += count
        # Only the distinction between one value and several is needed.
        if len(distinct_values) < 2:
            distinct_values.add(value)
        by_annotator = modes.setdefault(layer, {})
        by_annotator[annotator] = max(by_annotator.get(annotator, (0, "")), (count, value))
    if len(distinct_values) == 1:
        return _has_import_with_one_annotator_per_item(values)
    return any(
        len({value for _, value in by_annotator.values()}) > 1
        and sum(count for count, _ in by_annotator.values()) >= MIN_MODE_SHARE * totals[layer]
        for layer, by_annotator in modes.items()
    )


def _has_import_with_one_annotator_per_item(judgments: QuerySet[Judgment]) -> bool:
    imported_judgments = judgments.filter(round__judgments_wanted=None)
    counts = imported_judgments.values_list("round__layer").annotate(Count("pk"), Count("item", distinct=True))
    return any(judgment_count == item_count for _, judgment_count, item_count in counts)
