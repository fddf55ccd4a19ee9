"""Class weights leave no prior shift. All texts are identical, so the optimal prediction is the training prior."""

import csv
import io
from dataclasses import replace

import numpy as np
import pytest

from modeling.predict import predict_labels_csv
from modeling.run import RunPaths, execute_run
from modeling.snapshot import Snapshot
from taxonomy.guideline import Shape, pack_answer
from tests.modeling.corpora import TASK, build_example, build_test_config, ignore_progress

TEXT = "the soup was lovely"


def build_skewed_snapshot(shape=Shape.SINGLE, dev_count=0):
    """A fifth of the items have the label "yes". In a set, it comes in addition to "no"."""
    rare_label = pack_answer(("no", "yes")) if shape == Shape.SET else "yes"
    examples = [
        replace(build_example(f"{split}/{index}", split, text=TEXT), label=answer, votes={answer: 1})
        for split, count in (("train", 40), ("dev", dev_count), ("test", 5))
        for index, answer in enumerate([rare_label, "no", "no", "no", "no"] * (count // 5))
    ]
    return Snapshot(TASK.model_copy(update={"shape": shape}), None, tuple(examples))


def build_weighted_config(encoder):
    training = {"epochs": 40, "batch_size": 40, "learning_rate": 3e-3}
    return build_test_config(recipe="multi-view", setting="Class weights", encoder=encoder, **training)


@pytest.mark.parametrize("shape", [Shape.SINGLE, Shape.SET])
@pytest.mark.parametrize("encoder", ["tfidf", "tiny"])
def test_predictions_and_the_saved_model_give_the_training_prior(encoder, shape, tiny_encoders, tmp_path):
    snapshot = build_skewed_snapshot(shape)
    run_config = build_weighted_config(encoder)
    model_path = tmp_path / "model.zip"
    predictions = execute_run(snapshot, run_config, ignore_progress, RunPaths(tiny_encoders, model_path=model_path))
    np.testing.assert_allclose(predictions.test[:, 1], 0.2, atol=0.03)
    output = predict_labels_csv(snapshot, run_config, [model_path], {"new": [TEXT]}, ignore_progress)
    [row] = csv.DictReader(io.StringIO(output.decode("utf-8-sig")))
    assert (row["predicted"], float(row["p(yes)"])) == ("no", pytest.approx(0.2, abs=0.03))


@pytest.mark.parametrize("encoder", ["tfidf", "tiny"])
def test_dev_scores_use_corrected_logits(encoder, tiny_encoders):
    predictions = execute_run(
        build_skewed_snapshot(dev_count=10), build_weighted_config(encoder), ignore_progress, RunPaths(tiny_encoders)
    )
    assert set(predictions.dev_scores[-10:]) == {0.8}
    assert predictions.temperature == pytest.approx(1, abs=0.15)


def test_balanced_tfidf_predicts_the_prior_of_the_whole_training_split():
    agreed = [
        build_example(f"agreed {index}", "train", text=TEXT, **{"no" if index else "yes": 5}) for index in range(8)
    ]
    disputed = [build_example(f"disputed {index}", "train", 2, 3, TEXT) for index in range(2)]
    snapshot = Snapshot(TASK, None, (*agreed, *disputed, build_example("a", "test", no=5, text=TEXT)))
    np.testing.assert_allclose(
        execute_run(snapshot, build_test_config(), ignore_progress).test, [[0.7, 0.3]], atol=1e-3
    )
