"""`python -m modeling run`, as a worker starts it."""

import json
import os
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from modeling.predictions import Predictions
from tests.modeling.corpora import build_meals_snapshot, build_test_config


@pytest.fixture
def start_run(tmp_path):
    """Start a run in a subprocess. Without `hub_url`, HF_ENDPOINT is a local port that refuses connections."""
    (tmp_path / "snapshot").write_bytes(build_meals_snapshot().to_bytes())
    (tmp_path / "out").mkdir()
    processes = []

    def start_process(*options, snapshot="snapshot", hub_url=None, cwd=tmp_path, **overrides):
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[2]), *sys.path]),
            "HF_ENDPOINT": hub_url or f"http://127.0.0.1:{closed_socket.getsockname()[1]}",
            "HF_HUB_CACHE": str(tmp_path / "cache"),
            "HF_HUB_OFFLINE": "0",
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1",
            "no_proxy": "127.0.0.1",
        }
        command = [sys.executable, "-m", "modeling", "run", tmp_path / snapshot, "--out", tmp_path / "out" / "run"]
        command += ["--config", json.dumps(build_test_config().model_dump() | overrides), *options]
        pipe = subprocess.PIPE
        processes.append(subprocess.Popen(command, cwd=cwd, env=environment, stdout=pipe, stderr=pipe, text=True))
        return processes[-1]

    with socket.socket() as closed_socket:
        closed_socket.bind(("127.0.0.1", 0))
        yield start_process
    for process in processes:
        with process:
            process.kill()


@pytest.fixture
def wait_for_error(tmp_path):
    def read_error(process):
        stdout, stderr = process.communicate(timeout=120)
        assert process.returncode == 1
        assert "Traceback" not in stderr
        assert list((tmp_path / "out").iterdir()) == []
        return [json.loads(line) for line in stdout.splitlines()][-1]["error"]

    return read_error


@pytest.fixture
def empty_hub_url():
    class NotFoundHandler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(404)

    with HTTPServer(("127.0.0.1", 0), NotFoundHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_run_reports_progress_and_writes_predictions(start_run, tiny_encoders, tmp_path):
    process = start_run("--encoders", tiny_encoders, encoder="tiny", epochs=2)
    stdout, _ = process.communicate(timeout=120)
    lines = [json.loads(line) for line in stdout.splitlines()]
    assert process.returncode == 0
    assert {tuple(line)[:3] for line in lines} == {("progress", "message", "seconds_left")}
    fractions = [line["progress"] for line in lines]
    assert (fractions[0], fractions[-1], fractions) == (0, 1, sorted(fractions))
    assert any(line["message"].startswith("Epoch 2 of 2 · loss") and line["seconds_left"] is not None for line in lines)
    assert any(line.get("losses") for line in lines)
    [file] = (tmp_path / "out").iterdir()
    predictions = Predictions.from_bytes(file.read_bytes())
    assert (predictions.test.shape, len(predictions.dev_scores)) == ((12, 2), 2)
    assert {"torch", "transformers"} <= predictions.versions.keys()


def test_run_exits_when_stdout_is_closed(start_run, tiny_encoders, tmp_path):
    process = start_run("--encoders", tiny_encoders, encoder="tiny", epochs=10**6)
    assert any("Loading" in line for line in process.stdout)
    process.stdout.close()
    assert process.wait(timeout=120) == 1
    assert process.stderr.read() == ""
    assert list((tmp_path / "out").iterdir()) == []


def test_unknown_encoder_is_named_in_the_error(start_run, wait_for_error, empty_hub_url, tiny_encoders):
    process = start_run("--encoders", tiny_encoders, encoder="nobody/nothing", hub_url=empty_hub_url)
    assert "“nobody/nothing” was not found" in wait_for_error(process)


def test_encoder_name_is_not_resolved_against_the_working_directory(start_run, wait_for_error, tiny_encoders):
    assert "Hugging Face could not be reached" in wait_for_error(start_run(encoder="tiny", cwd=tiny_encoders))


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"epochs": 0}, "--config is invalid: epochs"),
        ({"recipe": "soup"}, "The recipes are: per-subtype"),
        ({"setting": "A0"}, "Its settings are: A++/A+"),
        ({"encoder": "../tiny"}, "not the name of an encoder"),
        ({"snapshot": "missing"}, "cannot be read"),
    ],
)
def test_invalid_arguments_report_an_error(start_run, wait_for_error, overrides, message):
    assert message in wait_for_error(start_run(**overrides))


def test_unwritable_output_path_fails_before_training(start_run, wait_for_error):
    assert "existing, writable directory" in wait_for_error(start_run("--out", "missing/run"))
