"""Editing operations. Each returns a new, validated guideline or raises `UserError`."""

from collections.abc import Collection
from typing import Any, Literal

from taxonomy.errors import UserError
from taxonomy.guideline import Guideline, GuidelineExample
from taxonomy.loaders import derive_label_key
from taxonomy.normalization import normalize_name
from taxonomy.validation import build_guideline

GuidelineSection = Literal["labels", "categories"]
GuidelineDict = dict[str, Any]


def set_fields(guideline: Guideline, fields: GuidelineDict) -> Guideline:
    return build_guideline(_dump_guideline(guideline) | fields)


def generate_unique_key(guideline: Guideline, name: str) -> str:
    """Derive an unused key from `name`. A key never changes afterwards, so a rename changes no stored answer."""
    used_keys = {normalize_name(entry.key) for entry in (*guideline.labels, *guideline.categories)}
    base_key = derive_label_key(name)[:90]
    key = base_key
    suffix = 1
    while normalize_name(key) in used_keys:
        suffix += 1
        key = f"{base_key}_{suffix}"
    return key


def upsert_entry(guideline: Guideline, section: GuidelineSection, key: str, fields: GuidelineDict) -> Guideline:
    """Update the entry `key` with `fields`, or append it if it does not exist."""
    document = _dump_guideline(guideline)
    if key in (entry["key"] for entry in document[section]):
        _find_entry(document, section, key).update(fields)
    else:
        document[section].append(fields | {"key": key})
    return build_guideline(document)


def move_entry(guideline: Guideline, section: GuidelineSection, key: str, step: int) -> Guideline:
    """Swap the entry `key` with the previous (`step` = -1) or next (`step` = 1) active entry of its category."""
    document = _dump_guideline(guideline)
    entries = document[section]
    entry = _find_entry(document, section, key)
    index = entries.index(entry)
    sibling_indexes = [
        sibling_index
        for sibling_index, sibling in enumerate(entries)
        if sibling.get("category") == entry.get("category") and not sibling.get("retired")
    ]
    if index in sibling_indexes:
        target_position = sibling_indexes.index(index) + step
        if 0 <= target_position < len(sibling_indexes):
            target_index = sibling_indexes[target_position]
            entries[index], entries[target_index] = entries[target_index], entries[index]
    return build_guideline(document)


def retire_label(
    guideline: Guideline, key: str, successor_key: str | None, published_keys: Collection[str]
) -> Guideline:
    """Retire the label `key`, merging it into `successor_key` if set. Delete it if it is not in `published_keys`."""
    document = _dump_guideline(guideline)
    entry = _find_entry(document, "labels", key)
    if successor_key == key:
        raise UserError("Choose another label to merge this one into.")
    entry.update(retired=True, merged_into=successor_key)
    if key not in published_keys:
        document["labels"].remove(entry)
    if document["positive"] == key:
        document["positive"] = successor_key
    for label in document["labels"]:
        label["confused_with"] = [other_key for other_key in label["confused_with"] if other_key != key]
        if label["merged_into"] == key:
            label["merged_into"] = successor_key
    return build_guideline(document)


def restore_label(guideline: Guideline, key: str) -> Guideline:
    document = _dump_guideline(guideline)
    entry = _find_entry(document, "labels", key)
    entry.update(retired=False, merged_into=None)
    if any(label.hotkey == entry["hotkey"] for label in guideline.active_labels):
        entry["hotkey"] = ""
    return build_guideline(document)


def remove_category(guideline: Guideline, key: str) -> Guideline:
    document = _dump_guideline(guideline)
    if any(label.category == key for label in guideline.labels):
        raise UserError("This category still has labels, retired ones included. Move them to another first.")
    document["categories"].remove(_find_entry(document, "categories", key))
    return build_guideline(document)


def add_case(guideline: Guideline, key: str, case: GuidelineExample) -> Guideline:
    """List `case` under the label `key`. It replaces any case with the same text, under any label."""
    document = _dump_guideline(guideline)
    for label in document["labels"]:
        label["cases"] = [existing for existing in label["cases"] if existing["text"] != case.text]
    _find_entry(document, "labels", key)["cases"].append(case)
    return build_guideline(document)


def retire_missing_labels(new: Guideline, old: Guideline) -> Guideline:
    """Add the labels of `old` that `new` omits as retired labels, because stored answers may refer to them."""
    document = _dump_guideline(new)
    category_keys = {category.key for category in new.categories}
    active_keys = {label.key for label in new.active_labels}
    for label in old.labels:
        if label.key in new.labels_by_key:
            continue
        successor_key = label.merged_into if label.merged_into in active_keys else None
        overrides: GuidelineDict = {"retired": True, "merged_into": successor_key, "confused_with": []}
        document["labels"].append(label.model_dump() | overrides)
        if label.category and label.category not in category_keys:
            document["categories"] += [category for category in old.categories if category.key == label.category]
            category_keys.add(label.category)
    return build_guideline(document)


def _dump_guideline(guideline: Guideline) -> GuidelineDict:
    return guideline.model_dump(mode="json")


def _find_entry(document: GuidelineDict, section: GuidelineSection, key: str) -> GuidelineDict:
    entries: list[GuidelineDict] = document[section]
    for entry in entries:
        if entry["key"] == key:
            return entry
    raise UserError(f"The guideline has no “{key}”. Someone may have just removed it.")
