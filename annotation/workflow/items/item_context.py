"""Loading an item's context: its `context` field, and its neighbors in the same document or file."""

from typing import NamedTuple

from django.db.models import Q

from annotation.models import Item
from annotation.workflow.importing.published import read_pending_changes
from annotation.workflow.importing.undo_log import build_id_range_filter

NEIGHBOR_COUNT = 1


class ItemContext(NamedTuple):
    before: list[str]
    after: list[str]
    # True if the neighbors are merely adjacent rows of a file, and so may be unrelated.
    is_from_file: bool


def load_item_contexts(items: list[Item]) -> dict[int, ItemContext]:
    """Return the contexts by item id. `items` must be non-empty and belong to one project."""
    neighbor_filter = Q(pk__in=[])
    for item in items:
        for source, position in _list_neighbor_positions(item):
            if item.document:
                neighbor_filter |= Q(document=source, position=position)
            else:
                neighbor_filter |= Q(key=f"{source}/{position}")
    texts_by_position = {}
    project_id = items[0].project_id
    neighbors = []
    if any(item.position is not None for item in items):
        with read_pending_changes(project_id) as changes:
            published_items = Item.objects.exclude(build_id_range_filter(changes.get("items")))
            neighbors = list(published_items.filter(neighbor_filter, project=project_id).defer("metadata"))
    for neighbor in neighbors:
        texts_by_position[_get_source_name(neighbor), neighbor.position] = " ".join(text for _, text in neighbor.texts)

    contexts = {}
    for item in items:
        texts = [texts_by_position.get(position, "") for position in _list_neighbor_positions(item)]
        contexts[item.pk] = ItemContext(
            before=[text for text in [*texts[:NEIGHBOR_COUNT], item.context] if text],
            after=[text for text in texts[NEIGHBOR_COUNT:] if text],
            is_from_file=any(texts) and not item.document,
        )
    return contexts


def _get_source_name(item: Item) -> str:
    """Return the item's document or, for a generated key, the part before the row number."""
    return item.document or item.key.rpartition("/")[0]


def _list_neighbor_positions(item: Item) -> list[tuple[str, int]]:
    """Return `(source name, position)` for each neighbor, in document order."""
    if item.position is None:
        return []
    source = _get_source_name(item)
    return [(source, item.position + offset) for offset in range(-NEIGHBOR_COUNT, NEIGHBOR_COUNT + 1) if offset != 0]
