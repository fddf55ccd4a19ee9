"""A project's number of items, which takes an index scan to count."""

from django.core.cache import cache

from annotation.db.transactions import open_read_transaction
from annotation.models import AuditEntry, Project
from annotation.workflow import tally_files


# The key and the count must come from one snapshot: reverting an import restores the key from before it.
@open_read_transaction()
def count_project_items(project: Project) -> int:
    """A large count is cached until the next import or undo, which are the only actions that change it."""
    last_import = project.audit_entries.filter(action=AuditEntry.Action.IMPORT).order_by("pk").last()
    last_item_id = project.items.order_by("pk").values_list("pk", flat=True).last()
    import_time = last_import.created_at.timestamp() if last_import else 0
    key = f"item-count:{project.pk}:{last_item_id}:{import_time}"
    item_count: int | None = cache.get(key)
    if item_count is None:
        item_count = project.items.count()
        if item_count >= tally_files.MIN_TALLIED_ROW_COUNT:
            cache.set(key, item_count, timeout=None)
    return item_count
