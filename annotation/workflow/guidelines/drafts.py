"""Editing a layer's guideline, and publishing the result."""

import hashlib
from collections.abc import Callable, Collection

from django.db import transaction

from annotation.models import GuidelineVersion, Layer
from annotation.workflow.guidelines.decided_cases import filter_stale_cases
from annotation.workflow.guidelines.publishing import publish_guideline
from taxonomy import editing
from taxonomy.errors import UserError
from taxonomy.guideline import FrozenModel, Guideline
from taxonomy.validation import check_distinct_names


def compute_draft_fingerprint(part: FrozenModel | None, exclude: set[str] | None = None) -> str:
    """Return a hash of `part`, a guideline or a section of one. A form posts it back to detect concurrent edits."""
    if part is None:
        return ""
    return hashlib.blake2b(part.model_dump_json(exclude=exclude).encode(), digest_size=8).hexdigest()


@transaction.atomic
def edit_draft(*, layer: Layer, change: Callable[[Guideline], Guideline]) -> None:
    """Apply `change` to the stored draft, or to the newest version if there is no draft."""
    _lock_and_reload_layer(layer)
    new_draft = filter_stale_cases(layer, change(layer.draft_guideline))
    check_distinct_names(new_draft, layer.draft_guideline)
    if new_draft.shape != layer.guideline.shape and layer.rounds.exists():
        raise UserError("The answer shape cannot change once the layer has rounds.")
    is_unchanged = new_draft.model_dump() == layer.guideline.model_dump()
    layer.draft = "" if is_unchanged else new_draft.model_dump_json()
    layer.save(update_fields=["draft"])


def retire_draft_label(*, layer: Layer, key: str, into: str | None) -> None:
    edit_draft(layer=layer, change=lambda draft: editing.retire_label(draft, key, into, list_keys_in_use(layer)))


def replace_draft(*, layer: Layer, guideline: Guideline) -> None:
    edit_draft(layer=layer, change=lambda _: _preserve_labels_in_use(layer, guideline))


def discard_draft(*, layer: Layer) -> None:
    edit_draft(layer=layer, change=lambda _: layer.guideline)


@transaction.atomic
def publish_draft(*, layer: Layer, note: str, expected_fingerprint: str) -> GuidelineVersion:
    _lock_and_reload_layer(layer)
    if not layer.draft:
        raise UserError("The draft has no changes to publish.")
    if expected_fingerprint != compute_draft_fingerprint(layer.draft_guideline):
        raise UserError("Someone has just changed the draft. Read the changes again, then publish.")
    if not note.strip():
        raise UserError("Say what changed and why. Annotators read this before they label.")
    # A round may have started, or an import may have added labels, since the draft was created.
    guideline = _preserve_labels_in_use(layer, layer.draft_guideline)
    version = publish_guideline(layer=layer, guideline=guideline, note=note.strip())
    layer.draft = ""
    layer.save(update_fields=["draft"])
    return version


@transaction.atomic
def remove_stale_cases(*, layer: Layer, deleted_item_keys: Collection[str] = ()) -> None:
    """Remove the decided cases whose resolution was undone or replaced. Call this after resolutions change.

    A published version is immutable, so a case is removed from it by publishing the next one.
    """
    _lock_and_reload_layer(layer)
    filtered_guideline = filter_stale_cases(layer, layer.guideline, deleted_item_keys)
    if filtered_guideline is not layer.guideline:
        note = "Removed decided cases whose decision was undone or changed."
        publish_guideline(layer=layer, guideline=filtered_guideline, note=note)
    if layer.draft:
        edit_draft(layer=layer, change=lambda draft: filter_stale_cases(layer, draft, deleted_item_keys))


def list_keys_in_use(layer: Layer) -> list[str]:
    """Return the label keys that a stored answer may contain."""
    return list(layer.guideline.labels_by_key) if layer.rounds.exists() else []


def _preserve_labels_in_use(layer: Layer, guideline: Guideline) -> Guideline:
    """If `layer` has rounds, add the published labels that `guideline` lacks, as retired labels."""
    if layer.rounds.exists():
        return editing.retire_missing_labels(guideline, layer.guideline)
    return guideline


def _lock_and_reload_layer(layer: Layer) -> None:
    layer.lock()
    layer.refresh_from_db(fields=["draft"])
    layer.version = layer.versions.latest("number")
