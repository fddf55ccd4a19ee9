"""The lifetime of a worker's training process, and of its feature cache."""

import pytest

from annotation.workflow.experiments.lifecycle import cancel_experiment
from annotation.workflow.jobs import child_process, training
from annotation.workflow.jobs.job_queue import JobInterruptedError
from tests.experiments import start_test_experiment
from tests.installation import wait_until
from tests.modeling.corpora import build_meals_snapshot, build_test_config


def test_process_is_shared_until_a_cancellation_a_crash_another_snapshot_or_the_idle_timeout(tmp_path, monkeypatch):
    (tmp_path / "snapshot").write_bytes(build_meals_snapshot().to_bytes())
    arguments = ["run", str(tmp_path / "snapshot"), f"--out={tmp_path / 'out'}"]
    arguments.append(f"--config={build_test_config().model_dump_json()}")
    slot = child_process.TrainingSlot()

    def train_and_get_process(snapshot_hash="a"):
        slot.run_command(arguments, snapshot_hash, lambda **status: None)
        (tmp_path / "out").unlink()
        return slot._process

    def cancel_run(**status):
        raise JobInterruptedError

    first_process = train_and_get_process()
    assert train_and_get_process() is first_process
    with pytest.raises(JobInterruptedError):
        slot.run_command(arguments, "a", cancel_run)
    assert not first_process.is_running

    second_process = train_and_get_process()
    second_process._process.kill()
    wait_until(lambda: not second_process.is_running)
    third_process = train_and_get_process()
    assert third_process.is_running

    monkeypatch.setattr(child_process, "IDLE_TIMEOUT_SECONDS", 0.5)
    fourth_process = train_and_get_process("b")
    assert not third_process.is_running
    assert fourth_process is not third_process
    assert wait_until(lambda: not fourth_process.is_running)


def test_feature_cache_is_deleted_while_other_jobs_are_active(study, fake_child, settings, tmp_path):
    settings.SCRATCH_DIRECTORY = tmp_path
    experiment = start_test_experiment(study)
    active_cache = tmp_path / f"features-{experiment.data_hash}"
    active_cache.mkdir()
    (tmp_path / "features-erased").mkdir()
    training.clear_scratch_directory()
    assert list(tmp_path.iterdir()) == [active_cache]
    cancel_experiment(experiment)
    training.clear_scratch_directory()
    assert list(tmp_path.iterdir()) == []
