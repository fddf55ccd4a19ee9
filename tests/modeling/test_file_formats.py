"""The version checks of the predictions file and model.zip. tests/released opens the files of earlier releases."""

import json
from zipfile import ZipFile

import pytest

from modeling.data.splits import build_splits
from modeling.predictions import Predictions
from modeling.run import execute_run
from modeling.training.model_archive import extract_model_archive, read_training_keys, write_model_archive
from taxonomy.errors import UserError
from tests.modeling.corpora import TASK, build_meals_snapshot, build_test_config, ignore_progress

SPLITS = build_splits(build_meals_snapshot())


def test_predictions_of_another_format_are_rejected(monkeypatch):
    predictions = execute_run(build_meals_snapshot(), build_test_config(), ignore_progress)
    with monkeypatch.context() as patch:
        patch.setattr("modeling.predictions.FORMAT_VERSION", 2)
        data = predictions.to_bytes()
    with pytest.raises(UserError, match="have format 2"):
        Predictions.from_bytes(data)


def test_model_archive_stores_its_format_labels_and_training_keys(tmp_path):
    path = tmp_path / "model.zip"
    write_model_archive(path, TASK, {"b", "a"}, save_weights=lambda directory: directory.mkdir())
    with extract_model_archive(path) as directory:
        documents = {file.name: json.loads(file.read_bytes()) for file in directory.glob("*.json")}
    assert documents == {
        "manifest.json": {"format": 1},
        "labels.json": {"no": "Polite", "yes": "Rude"},
        "learnt_from.json": ["a", "b"],
    }
    assert read_training_keys(path, SPLITS) == {"a", "b"}


@pytest.mark.parametrize(
    ("manifest", "message"),
    [('{"format": 2}', "has format 2"), ("[]", "not the model.zip"), ("{", "not the model.zip")],
)
def test_model_archive_with_a_newer_or_damaged_manifest_is_rejected(tmp_path, manifest, message):
    with ZipFile(tmp_path / "model.zip", "w") as archive:
        archive.writestr("manifest.json", manifest)
        archive.writestr("learnt_from.json", "[]")
    with pytest.raises(UserError, match=message):
        read_training_keys(tmp_path / "model.zip", SPLITS)
