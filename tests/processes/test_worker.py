import json
import socket
import subprocess
import sys

import httpx
import psutil
import pytest

from tests.factories import build_votes_csv
from tests.installation import find_training_process, wait_until

START_EXPERIMENT_SCRIPT = """
from annotation.models import Project
from annotation.workflow.experiments.lifecycle import start_experiment
from modeling.plan import ExperimentConfig
config = ExperimentConfig.from_options(recipe="per-subtype", encoder="tfidf")
start_experiment(project=Project.objects.get(), config=config, use_workers={})
"""
JOB_STATE_SCRIPT = "from annotation.models import Job; print(*Job.objects.values_list('state', 'attempts').get())"
EXPIRE_HEARTBEAT_SCRIPT = "from annotation.models import Job; Job.objects.update(touched_at='2020-01-01T00:00Z')"
REPEAT_BROKER_CHECK_SCRIPT = """
from annotation.workflow.operations.health import run_health_checks
print({result.is_ok for result in run_health_checks(["broker"] * 50)})
"""


@pytest.fixture(autouse=True)
def _import_votes(installation):
    installation.run_command("import", "p", installation.write_file("v.csv", build_votes_csv()))


def test_a_job_whose_message_was_lost_is_still_run(installation):
    installation.run_python(START_EXPERIMENT_SCRIPT.format(False) + EXPIRE_HEARTBEAT_SCRIPT)
    installation.start_process("worker")
    assert wait_until(lambda: installation.run_python(JOB_STATE_SCRIPT) == "finished 1")


@pytest.mark.parametrize(
    ("stop_method", "stopped_state", "final_state"),
    [("kill", "running 1", "finished 2"), ("terminate", "queued 0", "finished 1")],
)
def test_run_of_a_stopped_worker_is_requeued(installation, stop_method, stopped_state, final_state):
    installation.run_python(START_EXPERIMENT_SCRIPT.format(True))
    worker = installation.start_process("worker")
    child = wait_until(lambda: find_training_process(worker))
    # Suspend it, so that the run cannot finish before the worker is stopped.
    child.suspend()
    getattr(worker, stop_method)()
    worker.wait(60)
    if child.is_running():
        child.kill()
    assert installation.run_python(JOB_STATE_SCRIPT) == stopped_state
    installation.run_python(EXPIRE_HEARTBEAT_SCRIPT)
    installation.start_process("worker")
    assert wait_until(lambda: installation.run_python(JOB_STATE_SCRIPT) == final_state)


def test_workers_and_cluster_parts_produce_identical_tables(installation):
    installation.run_command(
        "import", "p", installation.write_file("r.csv", "id,label\nt2,Sarcasm\nt26,Noise"), "--layer", "reasons"
    )
    worker = installation.start_process("worker", "--runs", 2)
    count_script = "from annotation.models import *; print({}.count())"
    wait_until(lambda: installation.run_python(count_script.format("Worker.objects")) == "2")
    installation.run_python(START_EXPERIMENT_SCRIPT.format(True).replace("per-subtype", "training-mix"))
    wait_until(
        lambda: installation.run_python(count_script.format("Job.objects.filter(state='finished', attempts=1)")) == "3"
    )
    children = psutil.Process(worker.pid).children(recursive=True)
    child_workers = [child for child in children if "worker" in child.cmdline()]
    installation.stop_process(worker)
    assert len(child_workers) == 1
    assert not any(child.is_running() for child in children)

    server_output = installation.directory / "server"
    cluster_output = installation.directory / "cluster"
    installation.run_command("experiment", "p", "training-mix", "--encoder", "tfidf", "--out", server_output)
    command = [
        sys.executable,
        "-m",
        "modeling",
        "experiment",
        server_output / "snapshot.json",
        "training-mix",
        "--json",
    ]
    first, last = (
        subprocess.check_output([*command, "--encoder", "tfidf", "--out", cluster_output, "--part", part])
        for part in ("1/2", "2/2")
    )
    assert (first, json.loads(last)["settings"]) == (
        b"",
        json.loads((server_output / "report.json").read_text())["settings"],
    )
    for name in ("comparison.csv", "comparison.tex", "metrics.csv", "seeds.svg", "predictions.csv"):
        assert (cluster_output / "training-mix" / name).read_bytes() == (server_output / name).read_bytes()
    assert list((installation.directory / "home" / "scratch").iterdir()) == []


def test_experiment_is_queued_during_a_broker_outage_and_doctor_reports_it(installation):
    with socket.socket() as unlistening_socket:
        unlistening_socket.bind(("127.0.0.1", 0))
        original_redis_url = installation.env.get("REDIS_URL", "")
        installation.env["REDIS_URL"] = f"redis://127.0.0.1:{unlistening_socket.getsockname()[1]}"
        installation.run_python(START_EXPERIMENT_SCRIPT.format(True))
        assert "refused" in installation.run_command("doctor", "--only", "broker", exit_code=1).stdout
    installation.env["REDIS_URL"] = original_redis_url
    assert installation.run_python(JOB_STATE_SCRIPT) == "queued 0"
    assert installation.run_python(REPEAT_BROKER_CHECK_SCRIPT) == "{True}"


def test_a_worker_labels_a_file_that_is_sent_to_the_api(installation):
    installation.run_command("import", "p", installation.write_file("v.csv", build_votes_csv()))
    installation.run_command("experiment", "p", "per-subtype", "--encoder", "tfidf")
    headers = {"Authorization": f"Bearer {installation.run_command('token', 'p', '--write').stdout.strip()}"}
    installation.start_server()
    url = f"{installation.url}/api/v1/projects/p/experiments/1/predictions/"
    with httpx.Client(headers=headers, timeout=60) as api:
        prediction = api.post(url, files={"file": ("new.csv", "id,text\na,What a clown")}).json()
        download = wait_until(lambda: api.get(f"{url}{prediction['id']}/").json()["download"])
        assert api.get(download).text.splitlines()[1].startswith("a,1,model,")
