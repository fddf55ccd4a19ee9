"""`dissensus annotate` and a Celery worker as real processes, against a stand-in server."""

import json
from collections import Counter
from zipfile import ZipFile

import pytest

from tests.factories import build_votes_csv
from tests.installation import kill_process_tree, wait_until
from tests.llm_server import LlmServer, build_answer, build_error

KEY = "sk-Zx81Qw7Lm42Tt9"
START_JOB = """
from annotation.models import Layer
from annotation.workflow.llm import lifecycle, planning
arguments = {"layer": Layer.objects.get(name="reasons"), "options": planning.JobOptions(model="tiny", concurrency=1)}
lifecycle.start_job(**arguments, confirmation=planning.plan_job(**arguments).fingerprint)
"""
COUNT_JUDGMENTS = "print(Judgment.objects.filter(annotator__is_model=True).count())"
# Saves waiting for HEARTBEAT_TIMEOUT.
EXPIRE_HEARTBEAT = "Job.objects.update(touched_at='2000-01-01T00:00Z')"


@pytest.fixture
def server(installation):
    installation.run_command("import", "p", installation.write_file("votes.csv", build_votes_csv()))
    with LlmServer() as llm_server:
        installation.env |= {"DISSENSUS_LLM_URL": llm_server.url, "DISSENSUS_LLM_KEY": KEY}
        yield llm_server


def test_killed_worker_repeats_no_stored_item(installation, server):
    server.respond_in_turn(*[build_answer()] * 10, server.stall)
    installation.run_python(START_JOB)
    worker = installation.start_process("worker", "--queue", "short")
    wait_until(lambda: len(server.requests) == 11)
    wait_until(lambda: installation.run_python(COUNT_JUDGMENTS) == "10")
    kill_process_tree(worker)
    worker.wait()
    installation.run_python(EXPIRE_HEARTBEAT)

    installation.start_process("worker", "--queue", "short")
    wait_until(lambda: len(server.requests) == 25)
    wait_until(lambda: installation.run_python(COUNT_JUDGMENTS) == "24")
    texts = server.list_texts()
    assert [text for text, count in Counter(texts).items() if count > 1] == [texts[10]]


@pytest.mark.once
def test_command_needs_no_server_and_continues_where_it_stopped(installation, server):
    arguments = ("annotate", "p", "--model", "tiny", "--concurrency", "1")
    assert f"24 items that are disputed and have no final label, to tiny at {server.host}" in (
        installation.run_command(*arguments, "--dry-run").stdout
    )
    assert server.requests == []
    server.respond_in_turn(*[build_answer(rationale=KEY)] * 4, build_error(401, f"Wrong key: {KEY}"))
    result = installation.run_command(*arguments, exit_code=1)
    assert "4 answered" in result.stdout
    assert "20 requests left" in result.stderr
    assert KEY not in result.stdout + result.stderr

    # No worker takes this job, so the command runs it instead of starting another.
    installation.run_python(START_JOB)
    result = installation.run_command(*arguments, "--json")
    assert "Job 2 with this model is unfinished" in result.stderr
    document = json.loads(result.stdout)
    assert (document["round"], document["answered"], len(server.requests)) == ("tiny", 20, 25)
    installation.run_command("backup", "backup.zip")
    with ZipFile(installation.directory / "backup.zip") as backup:
        assert not any(KEY.encode() in backup.read(name) for name in backup.namelist())
