"""Palette indices, so that a label has the same colour on every page and in every figure."""

from taxonomy.guideline import Guideline, Shape

PALETTE_SIZE = 6


def get_colour_index(guideline: Guideline, key: str | None) -> int | None:
    """Return the palette index of the label or category `key`. None means the accent colour."""
    labels = guideline.labels_by_key
    # A merged or mapped label has the colour of the label that it counts as.
    key = guideline.successors.get(key or "", key)
    if not guideline.categories and guideline.shape != Shape.SCALE and len(guideline.unmerged_labels) <= PALETTE_SIZE:
        # In a small flat scheme each label has its own colour, counted from the end of the palette.
        return PALETTE_SIZE - 1 - guideline.unmerged_labels.index(labels[key]) if key in labels else None
    category_key = labels[key].category if key in labels else key
    category_keys = [category.key for category in guideline.categories]
    return category_keys.index(category_key) % PALETTE_SIZE if category_key in category_keys else None
