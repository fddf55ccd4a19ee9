"""The differences between two versions of a guideline."""

from dataclasses import dataclass
from typing import Any

from taxonomy.guideline import Category, FrozenModel, Guideline, GuidelineExample, Label, SchemeEntry

FIELD_TITLES = {
    "positive": "Positive label",
    "rules": "General rules",
    "exceptions": "Does not count",
    "cases": "Decided cases",
    "confused_with": "Often confused with",
    "shape": "Answer shape",
}
# Changing one of these fields can change which items a label applies to.
SEMANTIC_FIELDS = ("question", "definition", "counts", "exceptions", "cases")
IGNORED_FIELDS = ("key", "labels", "categories", "retired", "merged_into")


@dataclass(frozen=True)
class FieldChange:
    title: str
    before: str
    after: str


@dataclass(frozen=True)
class GuidelineChange:
    subject: str
    # “Added”, “Retired”, “Merged into …”, “Restored”, “Removed”, “Renamed” or “Changed”.
    change_type: str
    fields: tuple[FieldChange, ...] = ()


def diff_guidelines(old: Guideline, new: Guideline) -> list[GuidelineChange]:
    changes = []
    if field_changes := _diff_fields(old, new, old, new):
        changes.append(GuidelineChange("The guideline as a whole", "Changed", field_changes))
    for old_entries, new_entries in ((old.categories, new.categories), (old.labels, new.labels)):
        old_by_key: dict[str, SchemeEntry] = {entry.key: entry for entry in old_entries}
        new_by_key: dict[str, SchemeEntry] = {entry.key: entry for entry in new_entries}
        for key in new_by_key | old_by_key:
            if change := _diff_entry(old_by_key.get(key), new_by_key.get(key), old, new):
                changes.append(change)
        old_order = [key for key in old_by_key if key in new_by_key]
        new_order = [key for key in new_by_key if key in old_by_key]
        if old_order != new_order:
            changes.append(GuidelineChange("The order of the labels", "Changed"))
    # Reordering both the categories and the labels is reported once.
    return list(dict.fromkeys(changes))


def find_affected_labels(old: Guideline, new: Guideline) -> set[str]:
    """Return the keys of the labels that were removed, retired or changed in `SEMANTIC_FIELDS`."""
    affected_keys = set()
    for old_label in old.active_labels:
        new_label = new.labels_by_key.get(old_label.key)
        if (
            new_label is None
            or new_label.retired
            or any(getattr(old_label, name) != getattr(new_label, name) for name in SEMANTIC_FIELDS)
        ):
            affected_keys.add(old_label.key)
    return affected_keys


def _diff_entry(
    old_entry: SchemeEntry | None, new_entry: SchemeEntry | None, old: Guideline, new: Guideline
) -> GuidelineChange | None:
    entry = new_entry or old_entry
    assert entry is not None
    subject = f"{entry.name} (category)" if isinstance(entry, Category) else entry.name
    if new_entry is None:
        return GuidelineChange(subject, "Removed")
    field_changes = _diff_fields(old_entry, new_entry, old, new)
    was_retired = isinstance(old_entry, Label) and old_entry.retired
    if isinstance(new_entry, Label) and new_entry.retired:
        if was_retired and isinstance(old_entry, Label) and old_entry.merged_into == new_entry.merged_into:
            return GuidelineChange(subject, "Changed", field_changes) if field_changes else None
        if new_entry.merged_into:
            return GuidelineChange(subject, f"Merged into {new.labels_by_key[new_entry.merged_into].name}")
        return GuidelineChange(subject, "Retired")
    if old_entry is None:
        return GuidelineChange(subject, "Added", field_changes)
    if was_retired:
        return GuidelineChange(subject, "Restored", field_changes)
    if not field_changes:
        return None
    return GuidelineChange(subject, "Changed" if old_entry.name == new_entry.name else "Renamed", field_changes)


def _diff_fields(
    old_model: FrozenModel | None, new_model: FrozenModel, old: Guideline, new: Guideline
) -> tuple[FieldChange, ...]:
    field_changes = []
    for name in type(new_model).model_fields:
        # All empty values are treated as equal.
        old_value = getattr(old_model, name, None) or None
        new_value = getattr(new_model, name) or None
        if name not in IGNORED_FIELDS and old_value != new_value:
            field_changes.append(
                FieldChange(
                    title=FIELD_TITLES.get(name, name.capitalize()),
                    before=_format_field_value(name, old_value, old),
                    after=_format_field_value(name, new_value, new),
                )
            )
    return tuple(field_changes)


def _format_field_value(field: str, value: Any, guideline: Guideline) -> str:
    if isinstance(value, tuple):
        return "\n".join(_format_field_value(field, part, guideline) for part in value)
    if isinstance(value, GuidelineExample):
        return f"“{value.text}” {value.why}".strip()
    if value and field in ("positive", "confused_with"):
        return guideline.labels_by_key[value].name
    if value and field == "category":
        return next(category.name for category in guideline.categories if category.key == value)
    return str(value or "")
