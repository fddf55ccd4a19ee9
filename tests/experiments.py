"""Helpers that run experiments in the test process. tests/processes covers real workers and child processes."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from django.core.files.storage import default_storage

from annotation.workflow.experiments import lifecycle
from annotation.workflow.jobs import child_process, job_queue, training
from modeling.config import RunConfig
from modeling.plan import ExperimentConfig
from modeling.predict import predict_labels_csv
from modeling.run import RunPaths, execute_run
from modeling.snapshot import Snapshot
from taxonomy.errors import UserError
from tests.modeling.corpora import ignore_progress


@dataclass
class FakeChildProcess:
    """Executes a `python -m modeling` command in this process."""

    encoders_directory: Path
    # The setting and seed of each run, in order.
    trained_runs: list[tuple[str, int]] = field(default_factory=list)
    failing_seeds: set[int] = field(default_factory=set)
    # Called after the output is written, and before the job stores it.
    on_exit: Callable[[], None] = lambda: None

    def run_command(self, arguments, snapshot_hash, report_status):
        subcommand, snapshot_path, *flags = arguments
        options = dict(flag.removeprefix("--").split("=", 1) for flag in flags)
        config = RunConfig.model_validate_json(options["config"])
        if config.seed in self.failing_seeds:
            raise UserError("Out of memory.")
        self.trained_runs.append((config.setting, config.seed))
        snapshot = Snapshot.from_bytes(Path(snapshot_path).read_bytes())
        model_path = Path(options["model"]) if "model" in options else None
        if subcommand == "label":
            texts = json.loads(Path(options["texts"]).read_bytes())
            model_paths = [Path(flag.removeprefix("--model=")) for flag in flags if flag.startswith("--model=")]
            output = predict_labels_csv(snapshot, config, model_paths, texts, ignore_progress)
        else:
            initial_model_path = Path(options["start-from"]) if "start-from" in options else None
            min_dev_score = float(options.get("model-from", 0))
            paths = RunPaths(self.encoders_directory, None, model_path, min_dev_score, initial_model_path)
            output = execute_run(snapshot, config, ignore_progress, paths).to_bytes()
        Path(options["out"]).write_bytes(output)
        self.on_exit()


@pytest.fixture
def fake_child(monkeypatch, settings, tiny_encoders):
    settings.ENCODERS_DIRECTORY = tiny_encoders
    # A test's transaction never commits, so run the callbacks immediately.
    monkeypatch.setattr("django.db.transaction.on_commit", lambda callback: callback())
    monkeypatch.setattr(job_queue, "enqueue_job", lambda job: None)
    process = FakeChildProcess(tiny_encoders)
    monkeypatch.setattr(child_process.training_slot, "run_command", process.run_command)
    return process


def start_test_experiment(study, recipe="per-subtype", encoder="tfidf", **options):
    config = ExperimentConfig.from_options(recipe=recipe, encoder=encoder, **options)
    return lifecycle.start_experiment(project=study.project, config=config, use_workers=False)


def run_test_experiment(study, *args, **options):
    experiment = start_test_experiment(study, *args, **options)
    training.run_experiment_locally(experiment)
    return experiment


def list_stored_files(study, subdirectory):
    directory = f"projects/{study.project.pk}/{subdirectory}"
    if not default_storage.exists(directory):
        return []
    _, file_names = default_storage.listdir(directory)
    return file_names
