"""Reading the layers' change logs."""

import hashlib
import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from django.db.models import Count, OuterRef, Subquery

import annotation
import modeling
import taxonomy
from annotation.models import AuditEntry, Layer, LayerChange, Project
from annotation.models.layer import lock_layers

# Beyond this many entries, a tally is rebuilt instead of patched.
MAX_READ_ENTRY_COUNT = 200_000


class LogPosition(NamedTuple):
    pk: int
    nonce: int


class LoggedChanges(NamedTuple):
    item_ids: set[int]
    entry_count: int


def record_project_change(project: Project) -> None:
    """Lock every layer, which logs a change. It is for an action that changes a statistic and takes no other lock."""
    lock_layers(list(project.layers.all()))


def get_log_position(layer: Layer) -> LogPosition | None:
    row = layer.changes.order_by("pk").values_list("pk", "nonce").last()
    return LogPosition(*row) if row else None


def read_changes_since(layer: Layer, position: LogPosition) -> LoggedChanges | None:
    """Return None if any item may have changed, or if `position` is not in this database's log."""
    entries = layer.changes.filter(pk__gte=position.pk).order_by("pk").values_list("nonce", "item_ids")
    rows = list(entries[:MAX_READ_ENTRY_COUNT])
    if not rows or rows[0][0] != position.nonce or len(rows) == MAX_READ_ENTRY_COUNT:
        return None
    changed_item_ids: set[int] = set()
    for _, item_ids in rows[1:]:
        if item_ids is None:
            return None
        changed_item_ids.update(item_ids)
    return LoggedChanges(changed_item_ids, len(rows) - 1)


def compute_project_version(project: Project) -> str:
    """Return a digest that changes with anything that a statistic of `project` depends on. It takes one query."""
    last_nonce = LayerChange.objects.filter(layer=OuterRef("pk")).order_by("-pk").values("nonce")[:1]
    # Imports of items and erasures may lock no layer. A count, unlike the last id, does not depend on commit order.
    audit_count = AuditEntry.objects.filter(project=project).order_by().values("project").annotate(count=Count("*"))
    rows = project.layers.order_by("pk").values_list("pk", Subquery(last_nonce), Subquery(audit_count.values("count")))
    state = [compute_code_version(), project.salt, project.slug, project.name, list(rows)]
    return hashlib.blake2b(json.dumps(state).encode(), digest_size=16).hexdigest()


@cache
def compute_code_version() -> str:
    """Return a digest of the source code, so that no ETag or tally outlives an upgrade."""
    digest = hashlib.blake2b(np.__version__.encode(), digest_size=16)
    for package in (annotation, modeling, taxonomy):
        for path in sorted(Path(package.__path__[0]).rglob("*.py"), key=str):
            digest.update(path.read_bytes())
    return digest.hexdigest()
