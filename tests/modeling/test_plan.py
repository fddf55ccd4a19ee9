import shutil
from dataclasses import replace

import pytest

from modeling.plan import ExperimentConfig, build_trials, plan_runs
from modeling.presets import MINILM
from taxonomy.errors import UserError
from tests.modeling.corpora import (
    build_example,
    build_voted_snapshot,
    flip_votes,
    map_split_examples,
    vote_correctly,
    vote_randomly,
)
from tests.modeling.test_recipes import DISPUTES

SNAPSHOT = replace(DISPUTES, examples=(*DISPUTES.examples, build_example("d", "dev", 1, 4)))


def plan_run_keys(snapshot=SNAPSHOT, recipe="per-subtype", encoders_directory=None, **options):
    config = ExperimentConfig.from_options(recipe=recipe, **options)
    return [run.key for run in plan_runs(build_trials(snapshot, config), config, encoders_directory)]


def test_identical_runs_have_one_key_across_recipes():
    keys_by_recipe = [
        plan_run_keys(recipe=recipe, preset="paper") for recipe in ("per-subtype", "training-mix", "multi-task")
    ]
    assert list(map(len, keys_by_recipe)) == [20, 80, 80]
    assert len({key for keys in keys_by_recipe for key in keys}) == 140


@pytest.mark.parametrize(
    "options",
    [{"epochs": 5}, {"encoder": "other"}, {"batch_size": 8}, {"learning_rate": 1e-5}, {"frozen_share": 0}],
    ids=str,
)
def test_run_key_depends_on_training_options(options):
    assert plan_run_keys(**options) != plan_run_keys()


@pytest.mark.parametrize("split", ["train", "dev", "test"])
def test_run_key_depends_on_the_texts_of_each_split(split):
    assert (
        plan_run_keys(map_split_examples(SNAPSHOT, split, lambda example: replace(example, texts=("new",))))
        != plan_run_keys()
    )


def test_run_key_ignores_test_labels_and_reasons_that_no_head_trains_on():
    def flip_label(example):
        return flip_votes(replace(example, votes={"no": 0, "yes": 0} | example.votes))

    is_key_unchanged = [
        plan_run_keys(map_split_examples(SNAPSHOT, split, flip_label)) == plan_run_keys()
        for split in ("train", "dev", "test")
    ]
    assert is_key_unchanged == [False, False, True]
    swapped = map_split_examples(SNAPSHOT, "train", lambda example: replace(example, reasons=example.reasons[::-1]))
    keys_before = plan_run_keys(SNAPSHOT, "multi-task")
    keys_after = plan_run_keys(swapped, "multi-task")
    assert [before == after for before, after in zip(keys_before, keys_after, strict=True)] == [True, True, True, False]


def test_tfidf_run_key_depends_on_the_seed_only_for_sampled_settings():
    assert len(set(plan_run_keys(recipe="multi-task", encoder="tfidf", seeds=5))) == 1
    assert len(set(plan_run_keys(recipe="training-mix", encoder="tfidf", seeds=2, size_matched=True))) == 4 + 3 * 2


def test_run_key_depends_on_local_encoder_files(tiny_encoders, tmp_path):
    encoder_directory = shutil.copytree(tiny_encoders / "tiny", tmp_path / "custom")
    before = plan_run_keys(encoder="custom", encoders_directory=tmp_path)
    (encoder_directory / "model.safetensors").write_bytes(b"other weights")
    assert plan_run_keys(encoder="custom", encoders_directory=tmp_path) != before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"preset": "slow"}, "quick, standard, best, paper"),
        ({"seeds": 0}, "seeds: "),
        ({"learning_rate": float("nan")}, "learning_rate: "),
        ({"frozen_share": 1}, "frozen_share: "),
        ({"size_matched": True}, "no size-matched control"),
        ({"auxiliary": {"spans": 1}}, "no choice of auxiliary tasks"),
        ({"recipe": "multi-view", "auxiliary": {"agreement": -1}}, "auxiliary: agreement: "),
        ({"recipe": "multi-view", "auxiliary": {"field:soup": 1}}, "allow are: uncertainty, agreement"),
        ({"recipe": "annotator-aware", "encoder": "tfidf"}, "needs a transformer"),
        ({"recipe": "annotator-aware"}, "two annotators"),
        ({"recipe": "data-map", "epochs": 2}, "needs 3 or more"),
        ({"recipe": "data-map", "epochs": 3, "preset": "paper"}, "needs 4 or more"),
        ({"recipe": "find-slips", "settings": ["Fold 1"]}, "needs all of its settings"),
        ({"recipe": "find-slips"}, "too few labelled items"),
        ({"settings": ["Soup"]}, "Its settings are: A"),
    ],
)
def test_invalid_options_are_rejected(options, message):
    with pytest.raises(UserError, match=message):
        plan_run_keys(**options)


def test_methods_have_distinct_run_keys_and_share_their_baselines():
    snapshot = build_voted_snapshot(vote_correctly, vote_correctly, *[vote_randomly] * 3)
    soft_keys = plan_run_keys(snapshot, "soft-labels", epochs=3)
    aware_keys = plan_run_keys(snapshot, "annotator-aware", epochs=3)
    data_map_keys = plan_run_keys(snapshot, "data-map", epochs=3)
    assert len(set(soft_keys) - {soft_keys[1], soft_keys[2]}) == 6
    assert len(set(aware_keys) - set(soft_keys)) == 3
    assert len(set(data_map_keys) - set(aware_keys)) == 2
    assert plan_run_keys(snapshot, "soft-labels", epochs=3, settings=["Soft labels"]) == [soft_keys[5]]


@pytest.mark.parametrize(
    ("options", "expected_encoder"),
    [
        ({}, MINILM),
        ({"default_encoder": "tfidf"}, "tfidf"),
        ({"default_encoder": "tfidf", "encoder": None}, "tfidf"),
        ({"default_encoder": "tfidf", "encoder": "custom"}, "custom"),
        ({"default_encoder": "tfidf", "preset": "quick"}, MINILM),
    ],
)
def test_default_encoder_applies_only_without_a_preset_or_an_encoder(options, expected_encoder):
    assert ExperimentConfig.from_options(recipe="per-subtype", **options).encoder == expected_encoder
