import pytest

from taxonomy import editing, loaders
from taxonomy.diff import diff_guidelines, find_affected_labels
from taxonomy.errors import UserError
from taxonomy.guideline import Shape

PETS = loaders.parse_label_list("Pets", "Furry > Cat\nFurry > Dog\nScaly > Gold fish", Shape.RANKED)


def summarize_diff(new_guideline):
    changes = [(change.subject, change.change_type) for change in diff_guidelines(PETS, new_guideline)]
    return changes, find_affected_labels(PETS, new_guideline)


def test_label_list_preserves_order_and_categories():
    assert [(label.key, label.category) for label in PETS.labels] == [
        ("Cat", "Furry"),
        ("Dog", "Furry"),
        ("Gold_fish", "Scaly"),
    ]


def test_rename_preserves_key_and_affects_no_answers():
    assert summarize_diff(editing.upsert_entry(PETS, "labels", "Cat", {"name": "Feline"})) == (
        [("Feline", "Renamed")],
        set(),
    )


def test_definition_change_affects_label():
    assert summarize_diff(editing.upsert_entry(PETS, "labels", "Cat", {"definition": "Purrs."})) == (
        [("Cat", "Changed")],
        {"Cat"},
    )


def test_new_label_gets_unique_key():
    key = editing.generate_unique_key(PETS, "cat")
    assert key == "cat_2"
    assert summarize_diff(editing.upsert_entry(PETS, "labels", key, {"name": "Kitten"})) == (
        [("Kitten", "Added")],
        set(),
    )


def test_merged_label_is_rejected_and_resolves_to_successor():
    merged = editing.retire_label(PETS, "Cat", "Dog", PETS.labels_by_key)
    assert summarize_diff(merged) == ([("Cat", "Merged into Dog")], {"Cat"})
    assert merged.resolve_merged_labels(("Cat", "Dog")) == ("Dog",)
    with pytest.raises(UserError, match="retired"):
        merged.validate_answer(["Cat"])
    assert editing.retire_label(merged, "Dog", "Gold_fish", PETS.labels_by_key).resolve_merged_labels(("Cat",)) == (
        "Gold_fish",
    )
    assert editing.restore_label(merged, "Cat").model_dump() == PETS.model_dump()


def test_retiring_unpublished_label_removes_it():
    assert summarize_diff(editing.retire_label(PETS, "Cat", None, published_keys=[])) == ([("Cat", "Removed")], {"Cat"})


def test_label_moves_only_within_its_category():
    assert list(editing.move_entry(PETS, "labels", "Dog", -1).labels_by_key) == ["Dog", "Cat", "Gold_fish"]
    assert diff_guidelines(PETS, editing.move_entry(PETS, "labels", "Dog", 1)) == []


def test_omitted_label_is_retired():
    guideline = editing.retire_missing_labels(
        loaders.parse_label_list("Pets", "Furry > Cat\nFurry > Dog", Shape.RANKED), PETS
    )
    assert summarize_diff(guideline) == ([("Gold fish", "Retired")], {"Gold_fish"})


def test_sixty_labels_get_distinct_hotkeys():
    guideline = loaders.parse_label_list("T", "\n".join(f"Topic {number}" for number in range(60)), Shape.SINGLE)
    assert len(set(guideline.hotkeys.values())) == 60


def test_scale_has_numeric_keys_and_matching_digit_hotkeys():
    scale = loaders.parse_label_list("T", "-1 Against\n0\n1. For", Shape.SCALE)
    assert (scale.hotkeys, scale.labels_by_key["1"].name) == ({"-1": "q", "0": "0", "1": "1"}, "1. For")
