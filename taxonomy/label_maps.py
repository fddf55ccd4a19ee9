"""Label maps, which make several labels count as one group.

A map is applied as a guideline in which each mapped label is merged into its group. `resolve_merged_labels` then
converts any stored answer, whether a map or a merge affects it.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from taxonomy.errors import UserError
from taxonomy.guideline import LABEL_SEPARATOR, MAX_LABELS, Answer, Guideline, Label, Shape
from taxonomy.normalization import clean_spelling, normalize_name

# Group name to label keys. A label that no group lists counts as itself.
LabelMap = Mapping[str, Sequence[str]]

MAX_GROUP_NAME_LENGTH = 60
# Distinguishes a group from a label that has the same key and belongs to another group, as in 1,2=0 and 3,4,5=1.
GROUP_KEY_PREFIX = "group_"


def validate_label_map(guideline: Guideline, label_map: LabelMap) -> dict[str, list[str]]:
    """Return `label_map` in stored form. Its labels may be keys or names. Raise `UserError` if it is invalid."""
    names_by_spelling: dict[str, str] = {}
    group_by_label: dict[str, str] = {}
    for raw_name, spellings in label_map.items():
        name = clean_spelling(raw_name)
        if not 0 < len(name) <= MAX_GROUP_NAME_LENGTH or LABEL_SEPARATOR in name or not name.isprintable():
            raise UserError(
                f"A group's name needs 1 to {MAX_GROUP_NAME_LENGTH} printable characters other than "
                f"“{LABEL_SEPARATOR}”, got “{name[:100]}”."
            )
        if not spellings:
            raise UserError(f"The group “{name}” has no labels.")
        name = names_by_spelling.setdefault(normalize_name(name), name)
        for spelling in spellings:
            key = _match_unmerged_label(guideline, spelling)
            if group_by_label.setdefault(key, name) != name:
                raise UserError(f"The label “{spelling}” is in two groups: “{group_by_label[key]}” and “{name}”.")
    stored_map: dict[str, list[str]] = {}
    for key in guideline.labels_by_key:
        if key in group_by_label:
            stored_map.setdefault(group_by_label[key], []).append(key)
    if len(guideline.labels) + len(stored_map) > MAX_LABELS:
        raise UserError(f"A layer can have at most {MAX_LABELS} labels and groups in all.")
    if stored_map and len(apply_label_map(guideline, stored_map).active_labels) < 2:
        raise UserError("The map makes every label count as the same group. It needs at least two groups.")
    return stored_map


def apply_label_map(guideline: Guideline, label_map: LabelMap) -> Guideline:
    """Return the guideline whose active labels are the groups and the unmapped labels. Groups are nominal.

    It accepts a map that was stored under an earlier version: a label that has been merged follows its successor.
    """
    groups = _build_groups(guideline, label_map)
    if not groups:
        return guideline
    labels: dict[str, Label] = {}
    for label in guideline.labels:
        group = groups.get(label.merged_into or label.key)
        if group is None:
            labels[label.key] = label
            continue
        labels.setdefault(group.key, group)
        if label.key != group.key:
            labels[label.key] = label.model_copy(update={"retired": True, "merged_into": group.key})
    positive = groups[guideline.positive].key if guideline.positive in groups else guideline.positive
    shape = guideline.shape
    if shape == Shape.SCALE:
        shape = Shape.SINGLE
        # A scale that is cut in two is a binary task, whose positive label is the upper part.
        if not positive and sum(not label.retired for label in labels.values()) == 2:
            top_key = max((label.key for label in guideline.active_labels), key=float)
            positive = groups[top_key].key if top_key in groups else top_key
    fields: dict[str, Any] = {name: getattr(guideline, name) for name in Guideline.model_fields}
    fields.update(labels=tuple(labels.values()), positive=positive, shape=shape)
    # Not validated, because a later version can take the label count above MAX_LABELS.
    return Guideline.model_construct(**fields)


def list_group_members(guideline: Guideline, counted_guideline: Guideline) -> dict[str, list[str]]:
    """Return the keys of `guideline`'s unmerged labels by group key. Labels that count as themselves are omitted."""
    members: dict[str, list[str]] = {}
    for label in guideline.unmerged_labels:
        members.setdefault(counted_guideline.resolve_merged_labels((label.key,))[0], []).append(label.key)
    return {group_key: keys for group_key, keys in members.items() if keys != [group_key]}


def describe_label_map(guideline: Guideline, label_map: LabelMap) -> str:
    """Return a phrase such as "“1” and “2” as “low”; “3” as “high”", or "" if no label is mapped."""
    counted_guideline = apply_label_map(guideline, label_map)
    phrases = []
    for group_key, keys in list_group_members(guideline, counted_guideline).items():
        *names, last_name = (f"“{guideline.labels_by_key[key].name}”" for key in keys)
        labels = f"{', '.join(names)} and {last_name}" if names else last_name
        phrases.append(f"{labels} as “{counted_guideline.labels_by_key[group_key].name}”")
    return "; ".join(phrases)


def convert_group_answer(answer: Answer, members: LabelMap, counted_guideline: Guideline) -> Answer | None:
    """Convert `answer`, whose group keys had `members`, to the labels of `counted_guideline`.

    Return None if a primary group's members now count as different labels. Such a secondary group is dropped.
    """
    primary_count = len(counted_guideline.get_primary_labels(answer))
    keys: list[str] = []
    for index, key in enumerate(answer):
        counted_keys = counted_guideline.resolve_merged_labels(tuple(members.get(key, [key])))
        if len(counted_keys) == 1:
            keys += counted_keys
        elif index < primary_count:
            return None
    return counted_guideline.resolve_merged_labels(tuple(keys))


def is_within_group_answer(
    answer: Answer, group_answer: Answer, members: LabelMap, counted_guideline: Guideline
) -> bool:
    """Return whether `answer` would have had the primary groups of `group_answer`, whose keys had `members`."""
    primary_keys = set(counted_guideline.get_primary_labels(answer))
    keys_by_group = [
        set(counted_guideline.resolve_merged_labels(tuple(members.get(key, [key]))))
        for key in counted_guideline.get_primary_labels(group_answer)
    ]
    return primary_keys <= set().union(*keys_by_group) and all(primary_keys & keys for keys in keys_by_group)


def _match_unmerged_label(guideline: Guideline, spelling: str) -> str:
    key = guideline.match_label(spelling)
    if key is None:
        keys = ", ".join(label.key for label in guideline.active_labels)
        raise UserError(f"“{spelling}” is not a label of this layer. Its labels are: {keys}.")
    return guideline.labels_by_key[key].merged_into or key


def _build_groups(guideline: Guideline, label_map: LabelMap) -> dict[str, Label]:
    """Return each mapped label's group, by label key."""
    unmerged_labels = {label.key: label for label in guideline.unmerged_labels}
    members_by_name = {name: [key for key in keys if key in unmerged_labels] for name, keys in label_map.items()}
    mapped_keys = {key for keys in members_by_name.values() for key in keys}
    # A group that is named after an unmapped label includes that label.
    matching_keys_by_name = {name: guideline.match_label(name) for name, keys in members_by_name.items() if keys}
    for name, matching_key in matching_keys_by_name.items():
        if matching_key in unmerged_labels and matching_key not in mapped_keys:
            members_by_name[name].append(matching_key)
            mapped_keys.add(matching_key)
    has_collision = any(
        matching_key and matching_key not in members_by_name[name]
        for name, matching_key in matching_keys_by_name.items()
    )
    prefix = GROUP_KEY_PREFIX if has_collision else ""
    while prefix and any(prefix + name in guideline.labels_by_key for name in matching_keys_by_name):
        prefix += GROUP_KEY_PREFIX

    groups = {}
    for name, matching_key in matching_keys_by_name.items():
        members = [unmerged_labels[key] for key in members_by_name[name]]
        categories = {label.category for label in members}
        named_member = unmerged_labels[matching_key] if matching_key and not has_collision else None
        group = Label(
            key=named_member.key if named_member else prefix + name,
            name=named_member.name if named_member else name,
            category=categories.pop() if len(categories) == 1 else None,
        )
        groups.update(dict.fromkeys(members_by_name[name], group))
    return groups
