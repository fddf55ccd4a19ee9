"""One training process, which takes command after command."""

import json
from zipfile import ZipFile

import pytest

from modeling.predictions import Predictions
from modeling.training_process import TrainingProcess
from taxonomy.errors import UserError
from tests.modeling.corpora import build_meals_snapshot, build_test_config, build_voted_snapshot, vote_correctly


@pytest.fixture
def start_process():
    processes = []

    def start_training_process():
        processes.append(TrainingProcess())
        return processes[-1]

    yield start_training_process
    for process in processes:
        process.stop()


@pytest.fixture
def train_run(tmp_path, tiny_encoders):
    def send_run_command(process, snapshot=None, report_status=lambda **status: None, **overrides):
        (tmp_path / "snapshot").write_bytes((snapshot or build_meals_snapshot()).to_bytes())
        config = build_test_config().model_dump() | {"encoder": "tiny", "epochs": 2} | overrides
        arguments = ["run", str(tmp_path / "snapshot"), f"--config={json.dumps(config)}", f"--encoders={tiny_encoders}"]
        arguments += [f"--out={tmp_path / 'out'}", f"--model={tmp_path / 'model.zip'}", f"--cache={tmp_path / 'cache'}"]
        process.run_command(arguments, report_status)
        predictions = Predictions.from_bytes((tmp_path / "out").read_bytes())
        with ZipFile(tmp_path / "model.zip") as archive:
            model_files = {name: archive.read(name) for name in archive.namelist()}
        return predictions.test.tolist(), predictions.dev_scores, predictions.losses, model_files

    return send_run_command


def test_result_does_not_depend_on_earlier_runs(start_process, train_run):
    """The first run is in a new process. Each other run changes something that the process keeps."""
    process = start_process()
    expected = train_run(process, frozen_share=0.5)
    voted_snapshot = build_voted_snapshot(*[vote_correctly] * 3)
    other_runs = [
        {"seed": 7, "frozen_share": 0.5},
        {"optimiser": "machamp", "learning_rate": 0.1},
        {"max_tokens": 8, "frozen_share": 0.5},
        {"snapshot": voted_snapshot, "recipe": "annotator-aware", "setting": "Crowd layer"},
    ]
    other_results = []
    for overrides in other_runs:
        other_results.append(train_run(process, **overrides))
        assert other_results[-1][0] != expected[0]
        assert train_run(process, frozen_share=0.5) == expected
    # Each now follows a different run.
    assert [train_run(process, **overrides) for overrides in reversed(other_runs)] == other_results[::-1]


def test_killed_process_is_reported_as_out_of_memory(start_process, train_run):
    process = start_process()

    def kill_process(**status):
        if "progress" in status and process.is_running:
            process._process.kill()

    with pytest.raises(UserError, match=r"code -9\. .* when memory runs out"):
        train_run(process, report_status=kill_process)


def test_failed_command_stops_the_process(start_process, train_run):
    process = start_process()
    with pytest.raises(UserError, match="--config is invalid: epochs"):
        train_run(process, epochs=0)
    assert not process.is_running
