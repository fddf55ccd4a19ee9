"""Items with votes and no final label count in every soft score and in the temperature, and in no F1."""

from dataclasses import replace
from math import log

import numpy as np
import pytest

from modeling.plan import ExperimentConfig, build_trials, plan_runs
from modeling.recipes import RECIPES, build_evaluation
from modeling.report import build_report
from modeling.results.files import build_predictions_csv, get_report_file_builders
from modeling.run import RunPaths, execute_run
from modeling.training.calibration import calibrate_probabilities
from modeling.training.inputs import FitResult, Logits, TrainingData
from tests.modeling.corpora import (
    build_example,
    build_meals_snapshot,
    build_test_config,
    build_test_snapshot,
    ignore_progress,
    map_split_examples,
)
from tests.modeling.predictions import FIRST_RUN, SECOND_RUN, SNAPSHOT, build_json_report, build_predictions

TRAIN_EXAMPLES = (build_example("t1", "train", no=2), build_example("t2", "train", yes=2))
TIE_LOSS = -(log(0.9) + log(0.1)) / 2


def test_soft_scores_include_ties_overall_and_per_slice():
    [setting] = build_json_report(runs=[FIRST_RUN])["settings"]
    a0_losses = [-0.4 * log(0.8) - 0.6 * log(0.2), -0.6 * log(0.6) - 0.4 * log(0.4), TIE_LOSS]
    other_losses = [-0.8 * log(0.9) - 0.2 * log(0.1), -log(0.7)]
    overall = setting["overall"]
    a0 = setting["levels"]["A0"]
    tied = setting["subtypes"]["Ungrammatical"]
    assert [(scores["items"], scores["soft_items"]) for scores in (overall, a0, tied)] == [(4, 5), (2, 3), (0, 1)]
    assert overall["cross_entropy"]["mean"] == pytest.approx(np.mean(a0_losses + other_losses))
    assert overall["manhattan"]["mean"] == pytest.approx((0.8 + 0 + 0.2 + 0.6 + 0.8) / 5)
    assert sum(size for size, _, _ in overall["reliability"]) == 5
    assert setting["seeds_averaged"]["cross_entropy"] == overall["cross_entropy"]["mean"]
    assert a0["cross_entropy"]["mean"] == pytest.approx(np.mean(a0_losses))
    assert (tied["cross_entropy"]["mean"], tied["micro_f1"]) == (pytest.approx(TIE_LOSS), None)
    assert (overall["micro_f1"]["mean"], overall["macro_f1"]["mean"]) == (0.75, pytest.approx(3 / 7))


@pytest.mark.parametrize(("recipe", "setting"), [("per-subtype", "A++/A+"), ("multi-task", "No auxiliary task")])
def test_files_render_when_category_and_dev_split_have_only_ties(recipe, setting):
    tie = build_example("d", "dev", no=1, yes=1)
    snapshot = map_split_examples(SNAPSHOT, "test", lambda example: None if example.key == "c" else example)
    snapshot = map_split_examples(snapshot, "dev", lambda example: tie)
    runs = {setting: [replace(run, dev_keys=["d"], dev=np.array([[0.9, 0.1]])) for run in (FIRST_RUN, SECOND_RUN)]}
    report = build_report(snapshot, recipe, runs)
    [scores] = report["settings"]
    assert (scores["dev_micro_f1"], scores["dev_cross_entropy"]["mean"]) == (None, pytest.approx(TIE_LOSS))
    assert scores["categories"]["Missing_Info"]["items"] == 0
    assert all(
        build_file() for name, build_file in get_report_file_builders(report).items() if not name.endswith("pdf")
    )
    assert b",tie,A0," in build_predictions_csv(build_evaluation(snapshot, recipe, runs))


def test_training_prior_includes_tied_training_items():
    snapshot = build_test_snapshot(
        *TRAIN_EXAMPLES,
        build_example("t3", "train", no=2),
        build_example("t4", "train", 1, 1),
        build_example("a", "test", yes=2),
    )
    prior = build_json_report(snapshot, [build_predictions(a=0.5)])["baselines"]["training_prior"]
    assert prior["cross_entropy"] == pytest.approx(-log(1.5 / 4))


def test_soft_significance_and_advice_include_ties():
    keys = [f"tie {index}" for index in range(30)]
    train = [replace(example, voters=dict.fromkeys("ab", example.label)) for example in TRAIN_EXAMPLES]
    snapshot = build_test_snapshot(
        *train,
        build_example("d", "dev", 2, 1),
        build_example("a", "test", yes=2),
        *(build_example(key, "test", 1, 1) for key in keys),
    )

    def build_runs(probability):
        runs = [build_predictions(**dict.fromkeys(["a", *keys], probability + seed / 1000)) for seed in range(5)]
        return [replace(run, dev_keys=["d"], dev=run.test[:1]) for run in runs]

    # On the one untied item, the overconfident setting has the lower cross-entropy.
    report = build_report(snapshot, "soft-labels", {"Majority vote": build_runs(0.9), "Soft labels": build_runs(0.6)})
    assert [pair["better"] for pair in report["soft_significance"]["pairs"]] == ["Soft labels"]
    assert report["conclusions"][0].startswith("For probabilities, train with “Soft labels”")


def test_temperature_fit_includes_tied_dev_items():
    snapshot = build_test_snapshot(
        *TRAIN_EXAMPLES,
        build_example("d1", "dev", yes=2),
        build_example("d2", "dev", 1, 1),
        build_example("a", "test", yes=2),
    )
    [trial] = RECIPES["per-subtype"].build_trials(snapshot)
    dev, test = (Logits([np.tile([0.0, 2.0], (row_count, 1))]) for row_count in (2, 1))
    result = calibrate_probabilities(
        trial, TrainingData.from_trial(trial, seed=1), FitResult(dev, test, [1.0], 1, "CPU", "fp64", {})
    )
    # Three of the four dev votes are "yes".
    assert result.temperature == pytest.approx(2 / log(3))
    np.testing.assert_allclose(result.test, [[0.25, 0.75]])


@pytest.mark.parametrize("encoder", ["tfidf", "tiny"])
def test_tied_dev_split_fits_temperature_and_selects_no_epoch(encoder, tiny_encoders):
    snapshot = map_split_examples(
        build_meals_snapshot(), "dev", lambda example: build_example(example.key, "dev", 1, 1, example.texts[0])
    )
    predictions = execute_run(
        snapshot, build_test_config(encoder=encoder, epochs=2), ignore_progress, RunPaths(tiny_encoders)
    )
    assert (len(predictions.dev_keys), predictions.dev_scores, predictions.temperature) == (12, [], 20)


def test_stored_runs_without_tied_dev_items_are_scored():
    snapshot = replace(SNAPSHOT, examples=(build_example("dev tie", "dev", 1, 1), *SNAPSHOT.examples))
    stored = replace(FIRST_RUN, dev_keys=["d"], dev=np.array([[0.8, 0.2]]))
    [setting] = build_json_report(snapshot, [stored])["settings"]
    assert setting["dev_cross_entropy"]["mean"] == pytest.approx(-log(0.8))


def test_run_key_depends_on_tied_dev_item():
    def get_run_key(dev_item):
        config = ExperimentConfig.from_options(recipe="per-subtype", encoder="tfidf")
        snapshot = build_test_snapshot(*build_meals_snapshot().examples, dev_item)
        return plan_runs(build_trials(snapshot, config), config)[0].key

    unresolved = replace(build_example("d", "dev", 1, 3), label=None)
    assert get_run_key(build_example("d", "dev", 1, 1)) != get_run_key(unresolved)
