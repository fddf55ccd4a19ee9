import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from modeling.config import validate_encoder_name
from modeling.presets import MINILM
from taxonomy.errors import UserError
from taxonomy.guideline import Shape
from tests.modeling.corpora import (
    REASON_SETS,
    REASONS,
    TASK,
    build_example,
    build_meals_snapshot,
    build_test_snapshot,
    list_recipe_settings,
)

TRAIN_EXAMPLES = (build_example("all", "train", no=5), build_example("most", "train", no=1, yes=4))
TEST_EXAMPLE = build_example("held out", "test", no=5)


def test_per_subtype_trains_on_agreed_training_items():
    excluded_examples = [
        build_example("split", "train", 3, 2),
        build_example("tie", "train", 2, 2),
        build_example("one", "train", 1),
        build_example("d", "dev", 5),
    ]
    [setting] = list_recipe_settings(
        "per-subtype", build_test_snapshot(*TRAIN_EXAMPLES, *excluded_examples, TEST_EXAMPLE)
    )
    assert (setting.name, setting.train_items) == ("A++/A+", 2)
    assert [example.key for example in setting.examples] == ["all", "most"]
    assert setting.heads[0].build_targets(setting.examples).tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize("recipe", ["training-mix", "multi-task"])
def test_level_recipes_reject_single_vote_corpus_and_suggest_per_subtype(recipe):
    with pytest.raises(UserError, match="choose “Scores by reason”"):
        list_recipe_settings(
            recipe,
            build_test_snapshot(build_example("a", "train", no=1), build_example("b", "train", yes=1), TEST_EXAMPLE),
        )


DISPUTES = build_test_snapshot(
    *TRAIN_EXAMPLES,
    build_example("irony", "train", 2, 3, reasons=("Sarcasm", "No_context")),
    build_example("cut off", "train", 3, 2, reasons=("No_context",)),
    build_example("unexplained", "train", 3, 2),
    build_example("tie", "train", 2, 2, reasons=("Word_Play",)),
    build_example("disputed", "test", 3, 2, reasons=("Ungrammatical",)),
    reasons=REASONS,
)


def test_training_mix_adds_all_a0_items_or_one_primary_category():
    settings = list_recipe_settings("training-mix", DISPUTES)
    assert {setting.name: [example.key for example in setting.examples[2:]] for setting in settings} == {
        "A++/A+": [],
        "A++/A+/A0": ["irony", "cut off", "unexplained"],
        "A++/A+ and A0 of Ambiguity": ["irony"],
        "A++/A+ and A0 of Missing information": ["cut off"],
    }


def test_size_matched_control_samples_items_per_seed():
    settings = list_recipe_settings("training-mix", DISPUTES, size_matched=True)
    assert [setting.train_items for setting in settings] == [2, 5, 3, 3, 2, 2, 2]
    samples = [[example.key for example in settings[4].sample_examples(seed)] for seed in (*range(20), 0)]
    assert {len(set(sample)) for sample in samples} == {2}
    assert samples[0] == samples[-1]
    assert {key for sample in samples for key in sample} == {example.key for example in settings[1].examples}


def test_multi_task_trains_on_all_levels_and_masks_items_without_reason():
    baseline, *auxiliary_settings = list_recipe_settings("multi-task", DISPUTES)
    assert (baseline.train_items, len(baseline.heads)) == (5, 1)
    levels, classes, reasons = (setting.heads[1].build_targets(setting.examples) for setting in auxiliary_settings)
    assert levels.argmax(axis=1).tolist() == [0, 1, 2, 2, 2]
    assert (classes.shape[1], classes.argmax(axis=1).tolist()) == (6, [0, 4, 5, 2, 2])
    assert reasons.tolist() == [[0, 0], [0, 0], [0, 1], [1, 0], [0, 0]]


DISPUTES_WITH_REASON_SETS = replace(DISPUTES, reasons=REASON_SETS)


def test_reason_set_joins_each_category_mix_and_is_a_multi_label_target():
    mixes = [
        [example.key for example in setting.examples[2:]]
        for setting in list_recipe_settings("training-mix", DISPUTES_WITH_REASON_SETS)
    ]
    assert mixes[2:] == [["irony"], ["irony", "cut off"]]
    setting = list_recipe_settings("multi-task", DISPUTES_WITH_REASON_SETS)[-1]
    assert setting.heads[1].build_targets(setting.examples)[..., 1].tolist() == [[0, 0], [0, 0], [1, 1], [1, 0], [0, 0]]


@pytest.mark.parametrize(("recipe", "setting_count"), [("training-mix", 2), ("multi-task", 3)])
def test_settings_that_need_no_reasons_remain_without_reasons(recipe, setting_count):
    assert len(list_recipe_settings(recipe, replace(DISPUTES, reasons=None))) == setting_count


@pytest.mark.parametrize(
    ("snapshot", "expected_message"),
    [
        (build_test_snapshot(), "No item has a final label"),
        (build_test_snapshot(*TRAIN_EXAMPLES, build_example("tie", "test", 2, 2)), "test split has no item"),
        (build_test_snapshot(TEST_EXAMPLE), "train split has no item"),
        (build_test_snapshot(build_example("a", "", no=2), build_example("b", "", yes=2)), "too few texts"),
        (
            build_test_snapshot(TRAIN_EXAMPLES[0], build_example("split", "train", 2, 3), TEST_EXAMPLE),
            "two or more classes",
        ),
        (
            build_test_snapshot(build_example("a", "train", 3, 2), build_example("b", "train", 2, 3), TEST_EXAMPLE),
            "No training item is at level",
        ),
        (
            replace(build_meals_snapshot(), task=TASK.model_copy(update={"shape": Shape.SET})),
            "sets of labels.*“Several views”",
        ),
    ],
)
def test_untrainable_snapshot_raises_user_error(snapshot, expected_message):
    with pytest.raises(UserError, match=expected_message):
        list_recipe_settings("per-subtype", snapshot)


def test_validate_encoder_name_rejects_paths():
    for name in ["tfidf", "my_bert-v1.2", MINILM]:
        validate_encoder_name(name)
    for name in ["", ".", "..", "../bert", "./bert", "/bert", "a/b/c", "a/", "~/bert", "a\\b", "a b", "bert\n", "a--b"]:
        with pytest.raises(UserError, match="not the name of an encoder"):
            validate_encoder_name(name)


def test_web_process_modules_import_no_slow_libraries():
    code = (
        "import sys, modeling.results.files, modeling.plan; modeling.config.can_fine_tune();"
        "print([name for name in ('torch', 'transformers', 'sklearn', 'scipy', 'django', 'matplotlib')"
        " if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parents[2]).strip() == b"[]"
