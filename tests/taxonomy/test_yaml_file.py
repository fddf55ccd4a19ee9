import pytest
from hypothesis import given
from hypothesis import strategies as st

from taxonomy import editing, loaders, yaml_file
from taxonomy.errors import UserError
from taxonomy.guideline import Shape

VALID_YAML = "title: T\nlabels:\n  - key: a\n    name: A\n"


@pytest.mark.parametrize("name", loaders.BUILTIN_GUIDELINE_PATHS)
def test_guideline_round_trips_through_yaml(name):
    guideline = loaders.load_guideline(name)
    merged = editing.retire_label(guideline, guideline.labels[0].key, guideline.labels[1].key, guideline.labels_by_key)
    for version in (guideline, merged):
        assert (
            yaml_file.parse_guideline(yaml_file.dump_guideline(version).encode(), "g.yaml").model_dump()
            == version.model_dump()
        )


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0")))
def test_any_definition_round_trips_through_yaml(text):
    guideline = editing.upsert_entry(
        loaders.parse_label_list("T", "a", Shape.SINGLE), "labels", "a", {"definition": text}
    )
    assert (
        yaml_file.parse_guideline(yaml_file.dump_guideline(guideline).encode(), "g.yaml").model_dump()
        == guideline.model_dump()
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (VALID_YAML + "  - key: b\n    nmae: B\n", r"line 6, field labels\[2\].nmae: .*no such field"),
        (VALID_YAML + "  - key: b\n", r"line 5, field labels\[2\].name: .*required"),
        (VALID_YAML + "  - key: a\n    name: B\n", r"line 5, field labels\[2\].key: .*used twice"),
        (VALID_YAML + "    category: x\n", r"line 5, field labels\[1\].category: “x” is not one"),
        (VALID_YAML + "    hotkey: ab\n", r"line 5, field labels\[1\].hotkey: "),
        (
            VALID_YAML + "    counts:\n      - Note: a colon\n",
            r"line 6, field labels\[1\].counts\[1\]: .*quotation marks",
        ),
        (VALID_YAML + "    name: Again\n", r"line 5, field labels\[1\].name: .*only once"),
        (VALID_YAML + "shape: triangle\n", "line 5, field shape: "),
        (VALID_YAML + "   broken: [\n", "line 5: this is not valid YAML"),
        (VALID_YAML + "rules: &r [a]\nsource: *r\n", "line 6, field source: Aliases"),
        ("rules: " + "[" * 50 + "]" * 50, "line 1, .*deep nesting"),
        ("", "exactly one guideline"),
    ],
    ids=range(12),
)
def test_error_names_line_and_field(text, message):
    with pytest.raises(UserError, match=f"^g.yaml, .*{message}"):
        yaml_file.parse_guideline(text.encode(), "g.yaml")
