from collections import Counter

import pytest

from taxonomy import loaders
from taxonomy.errors import UserError
from taxonomy.guideline import Shape
from taxonomy.levels import compute_agreement_level, find_majority_label

DISAGREEMENT = loaders.load_guideline("disagreement")


def test_builtin_scheme_has_public_keys():
    keys_by_category = {
        category.key: [label.key for label in DISAGREEMENT.labels if label.category == category.key]
        for category in DISAGREEMENT.categories
    }
    assert keys_by_category == {
        "Sloppy_Annotation": ["Noise"],
        "Ambiguity": ["Analogy", "False_Assertion", "Rhetorical_Question", "Sarcasm", "Word_Play", "Reported_Speech"],
        "Missing_Info": ["Ungrammatical", "No_context", "Not_Complete"],
        "Subjectivity": ["Personal_Bias", "Swearing", "Threatening"],
    }


@pytest.mark.parametrize("name", loaders.BUILTIN_GUIDELINE_PATHS)
def test_builtin_labels_are_documented(name):
    guideline = loaders.load_guideline(name)
    assert all(entry.question and entry.definition for entry in (*guideline.categories, *guideline.labels))
    assert all(label.examples and label.counts and label.hotkey for label in guideline.labels)


@pytest.mark.parametrize("spelling", ["No_context", "no context", " NO  CONTEXT ", "No-Context", "nocontext"])
def test_match_label_ignores_case_and_separators(spelling):
    assert DISAGREEMENT.match_label(spelling) == "No_context"


def test_inferred_labels_preserve_sign_and_drop_zero_decimals():
    scheme = loaders.build_guideline_from_labels("Scale", ["-1", "1.0", "1", "10", "2"], Shape.SCALE)
    assert list(scheme.labels_by_key) == ["-1", "1", "2", "10"]


def test_secondary_label_may_share_category_but_must_differ():
    assert DISAGREEMENT.validate_answer(["Sarcasm", "Analogy"]) == ("Sarcasm", "Analogy")
    with pytest.raises(UserError, match="must differ"):
        DISAGREEMENT.validate_answer(["Sarcasm", "Sarcasm"])


@pytest.mark.parametrize("keys", [[], ["Irony"], ["Ambiguity"], ["Sarcasm", "Analogy", "Noise"]])
def test_invalid_answers_are_rejected(keys):
    with pytest.raises(UserError):
        DISAGREEMENT.validate_answer(keys)


def test_set_answer_is_sorted():
    assert loaders.build_guideline_from_labels("Set", "abc", Shape.SET).validate_answer(["c", "a"]) == ("a", "c")


def test_hotkeys_are_distinct():
    assert loaders.build_guideline_from_labels("Pets", ["cat", "cow", "dog"], Shape.SINGLE).hotkeys == {
        "cat": "c",
        "cow": "1",
        "dog": "d",
    }


def test_yaml_scalars_are_not_converted(tmp_path):
    path = tmp_path / "g.yaml"
    path.write_text("title: T\nlabels:\n- {key: no, name: No}\n- {key: 1.10, name: off}")
    assert [(label.key, label.name) for label in loaders.load_guideline(str(path)).labels] == [
        ("no", "No"),
        ("1.10", "off"),
    ]


@pytest.mark.parametrize(
    ("top_count", "vote_count", "expected_level"),
    [(1, 1, None), (2, 2, "A++"), (4, 5, "A+"), (3, 4, "A+"), (3, 5, "A0"), (2, 3, "A0")],
)
def test_agreement_level_thresholds(top_count, vote_count, expected_level):
    assert compute_agreement_level(top_count, vote_count) == expected_level


def test_tie_has_no_majority_label():
    assert (find_majority_label(Counter("aab")), find_majority_label(Counter("aabbc"))) == ("a", None)
