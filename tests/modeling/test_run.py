"""End-to-end runs, with TF-IDF and with a real encoder."""

import json
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest

from modeling.config import TFIDF, can_fine_tune
from modeling.presets import MINILM
from modeling.report import build_report
from modeling.run import RunPaths, execute_run
from taxonomy.errors import UserError
from taxonomy.guideline import Guideline
from tests.modeling.corpora import (
    build_example,
    build_meals_snapshot,
    build_test_config,
    build_test_snapshot,
    flip_votes,
    ignore_progress,
    map_split_examples,
)

MD_AGREEMENT = Path(__file__).parents[3] / "shared" / "data" / "md-agreement"
needs_torch = pytest.mark.skipif(not can_fine_tune(), reason="needs the train extra")


@pytest.fixture(scope="module", params=[TFIDF, pytest.param(MINILM, marks=needs_torch)])
def baseline_predictions(request):
    return execute_run(
        build_meals_snapshot(), build_test_config(encoder=request.param, epochs=3, batch_size=6), ignore_progress
    )


def compute_overall_scores(snapshot, predictions):
    return build_report(snapshot, "per-subtype", {"A++/A+": [predictions]})["settings"][0]["overall"]


def test_run_converges_and_is_calibrated_to_vote_shares(baseline_predictions):
    assert compute_overall_scores(build_meals_snapshot(), baseline_predictions)["micro_f1"]["mean"] == 1
    # Every item's votes are four to one.
    assert baseline_predictions.test.max(axis=1).mean() == pytest.approx(0.8, abs=0.03)


def test_predictions_are_deterministic_and_independent_of_test_labels(baseline_predictions):
    predictions = execute_run(
        map_split_examples(build_meals_snapshot(), "test", flip_votes), baseline_predictions.config, ignore_progress
    )
    np.testing.assert_array_equal(predictions.test, baseline_predictions.test)


@pytest.mark.parametrize("overrides", [{}, {"frozen_share": 0.5}, {"optimiser": "machamp"}], ids=str)
def test_weights_are_independent_of_test_labels(tiny_encoders, tmp_path, overrides):
    def train_and_read_weights(snapshot):
        config = build_test_config(
            recipe="multi-task", setting="Level and label", encoder="tiny", epochs=2, **overrides
        )
        execute_run(snapshot, config, ignore_progress, RunPaths(tiny_encoders, model_path=tmp_path / "model.zip"))
        with ZipFile(tmp_path / "model.zip") as archive:
            return archive.read("encoder/model.safetensors"), archive.read("head.safetensors")

    snapshot = build_meals_snapshot()
    weights = train_and_read_weights(snapshot)
    assert train_and_read_weights(map_split_examples(snapshot, "test", flip_votes)) == weights
    assert train_and_read_weights(map_split_examples(snapshot, "train", flip_votes)) != weights


@needs_torch
def test_example_script_reproduces_the_stored_predictions(tmp_path):
    texts = ("<user> <user> fish &amp; chips", "and tea", "the cheese was " + "very " * 30 + "awful")
    snapshot = build_test_snapshot(*build_meals_snapshot().examples, build_example("long", "test", yes=5), reasons=None)
    snapshot = map_split_examples(
        snapshot, "test", lambda example: replace(example, texts=texts) if example.key == "long" else example
    )
    config = build_test_config(encoder=MINILM, epochs=3, frozen_share=0.5, max_tokens=24)
    predictions = execute_run(snapshot, config, ignore_progress, RunPaths(model_path=tmp_path / "model.zip"))
    with ZipFile(tmp_path / "model.zip") as archive:
        archive.extractall(tmp_path)
    assert len((tmp_path / "example.py").read_text().splitlines()) == 10
    script_output = json.loads(subprocess.check_output([sys.executable, "example.py", *texts], cwd=tmp_path))
    assert script_output == pytest.approx(dict(zip(predictions.labels, predictions.test[-1], strict=True)), abs=2e-3)
    assert abs(script_output["yes"] - 0.5) > 0.02


def test_run_without_dev_items_uses_the_last_epoch_and_temperature_one(baseline_predictions):
    predictions = execute_run(
        map_split_examples(build_meals_snapshot(), "dev", lambda example: None),
        baseline_predictions.config,
        ignore_progress,
    )
    assert (predictions.temperature, predictions.dev_scores, predictions.dev.shape) == (1, [], (0, 2))
    assert predictions.best_epoch == (1 if baseline_predictions.config.encoder == TFIDF else 3)


def test_tfidf_predicts_a_column_for_an_unseen_label():
    task = Guideline(title="", labels=[{"key": key, "name": key} for key in ("maybe", "no", "yes")])
    snapshot = replace(build_meals_snapshot(), task=task)
    predictions = execute_run(snapshot, build_test_config(), ignore_progress)
    assert compute_overall_scores(snapshot, predictions)["micro_f1"]["mean"] == 1
    assert predictions.test[:, 0].max() < 0.01


def test_tfidf_rejects_empty_texts():
    with pytest.raises(UserError, match="no words to learn from"):
        execute_run(
            map_split_examples(build_meals_snapshot(), "train", lambda example: replace(example, texts=(" ",))),
            build_test_config(),
            ignore_progress,
        )


def test_missing_train_extra_is_named_in_the_error(monkeypatch):
    monkeypatch.setattr("modeling.config.find_spec", lambda package: None)
    with pytest.raises(UserError, match=r"\[train\]"):
        execute_run(build_meals_snapshot(), build_test_config(encoder=MINILM), ignore_progress)


@pytest.mark.skipif(not MD_AGREEMENT.is_dir(), reason="MD-Agreement is not in ../shared/data beside the checkout")
def test_tfidf_beats_the_baselines_on_md_agreement():
    examples = []
    for split in ("train", "dev", "test"):
        for key, row in json.loads((MD_AGREEMENT / f"MD-Agreement_{split}.json").read_bytes()).items():
            votes = Counter(row["annotations"].split(","))
            examples.append(build_example(f"{split}/{key}", split, votes["0"], votes["1"], row["text"]))
    snapshot = build_test_snapshot(*examples)
    report = build_report(
        snapshot, "per-subtype", {"A++/A+": [execute_run(snapshot, build_test_config(), ignore_progress)]}
    )
    [setting] = report["settings"]
    assert (setting["train_items"], setting["overall"]["items"]) == (4708, 3057)
    assert report["baselines"]["majority"]["micro_f1"] == pytest.approx(0.667, abs=5e-4)
    assert report["baselines"]["training_prior"]["cross_entropy"] == pytest.approx(0.653, abs=5e-4)
    assert setting["overall"]["micro_f1"]["mean"] > 0.76
    assert setting["overall"]["cross_entropy"]["mean"] < 0.6
