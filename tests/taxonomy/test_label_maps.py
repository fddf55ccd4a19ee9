import pytest

from taxonomy import editing, loaders
from taxonomy.errors import UserError
from taxonomy.guideline import Guideline, Shape
from taxonomy.label_maps import apply_label_map, convert_group_answer, describe_label_map, validate_label_map

SCALE = loaders.parse_label_list("Rating", "1\n2\n3\n4\n5", Shape.SCALE)
REASONS = loaders.load_guideline("disagreement")


def build_counted_guideline(guideline, label_map):
    counted_guideline = apply_label_map(guideline, validate_label_map(guideline, label_map))
    # A snapshot stores the guideline, and validates it when it is loaded.
    return Guideline.model_validate_json(counted_guideline.model_dump_json())


def list_counted_keys(counted_guideline, keys):
    return [counted_guideline.resolve_merged_labels((key,))[0] for key in keys]


def test_scale_cut_in_two_is_nominal_with_a_positive_upper_group():
    counted = build_counted_guideline(SCALE, {"high": ["5", "3", "4"], "low": ["1", "2"]})
    assert [label.key for label in counted.active_labels] == ["low", "high"]
    assert (counted.shape, counted.scale, counted.positive) == (Shape.SINGLE, None, "high")


def test_group_named_after_a_label_of_another_group_gets_a_distinct_key():
    counted = build_counted_guideline(SCALE, {"0": ["1", "2"], "1": ["3", "4", "5"]})
    keys = list_counted_keys(counted, "12345")
    assert keys == ["group_0", "group_0", "group_1", "group_1", "group_1"]
    assert list_counted_keys(counted, keys) == keys
    assert [label.name for label in counted.active_labels] == ["0", "1"]


def test_group_named_after_an_unmapped_label_includes_it():
    counted = build_counted_guideline(REASONS, {"sarcasm": ["word play"]})
    assert counted.resolve_merged_labels(("Word_Play", "Sarcasm")) == ("Sarcasm",)
    assert counted.get_category("Sarcasm") == "Ambiguity"
    assert describe_label_map(REASONS, {"sarcasm": ["Word_Play"]}) == "“Sarcasm” and “Word play” as “Sarcasm”"


def test_merged_label_follows_its_successor():
    merged = editing.retire_label(SCALE, "3", "2", SCALE.labels_by_key)
    counted = apply_label_map(merged, {"low": ["1", "2"], "high": ["3", "4", "5"]})
    assert list_counted_keys(counted, "12345") == ["low", "low", "low", "high", "high"]


def test_group_answer_converts_only_while_its_members_count_as_one():
    members = {"Figurative": ["Analogy", "Sarcasm"]}
    wider = apply_label_map(REASONS, {"Indirect": ["Analogy", "Sarcasm", "Word_Play"]})
    assert convert_group_answer(("Figurative", "Noise"), members, wider) == ("Indirect", "Noise")
    assert convert_group_answer(("Figurative", "Noise"), members, REASONS) is None
    assert convert_group_answer(("Noise", "Figurative"), members, REASONS) == ("Noise",)


@pytest.mark.parametrize(
    ("label_map", "message"),
    [
        ({"low": ["1", "9"]}, "“9” is not a label"),
        ({"low": ["1", "2"], "high": ["2"]}, "is in two groups"),
        ({"all": list("12345")}, "at least two groups"),
        ({"a|b": ["1"]}, "A group's name"),
        ({" ": ["1"]}, "A group's name"),
        ({"low": []}, "has no labels"),
    ],
)
def test_invalid_map_is_rejected(label_map, message):
    with pytest.raises(UserError, match=message):
        validate_label_map(SCALE, label_map)
