"""Jobs and health checks in a real server with no worker: a kill, a held write lock and failing writes."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import httpx
import psutil
import pytest

from annotation.temporary_directories import create_temporary_directory
from tests.factories import build_votes_csv
from tests.installation import kill_process_tree, wait_until

SETUP_SCRIPT = """
from django.test import Client
from annotation.workflow.projects.credentials import create_token
from tests.factories import Study
study = Study(items=6)
client = Client()
client.force_login(study.adam.user)
print(client.cookies["sessionid"].value, create_token(project=study.project, name="t", can_write=True))
"""
EXPIRE_HEARTBEAT_SCRIPT = "from annotation.models import Job; Job.objects.update(touched_at='2020-01-01T00:00Z')"
HOLD_DIRECTORY_SCRIPT = """
import sys, pathlib
from annotation.temporary_directories import create_temporary_directory
with create_temporary_directory(pathlib.Path(sys.argv[1])) as directory:
    (directory / "copy").touch()
    print(flush=True)
    sys.stdin.read()
"""
CSRF_TOKEN = "a" * 32


def start_server(installation):
    """Return the server's process, and a client with an admin's session and token."""
    session_key, token = installation.run_python(SETUP_SCRIPT).split()
    server = installation.start_server("--no-worker")
    headers = {"X-CSRFToken": CSRF_TOKEN, "Authorization": f"Bearer {token}", "Accept": "text/html"}
    cookies = {"sessionid": session_key, "csrftoken": CSRF_TOKEN}
    return server, httpx.Client(base_url=installation.url, headers=headers, cookies=cookies, timeout=60)


def test_import_outlasts_its_request_and_a_killed_server(installation):
    server, client = start_server(installation)
    with client:
        preview_url = client.post("/p/p/import/", files={"files": ("f.csv", b"")}).headers["Location"]
        # Opening a FIFO blocks, which holds the job until the server is killed.
        [upload_path] = (installation.directory / "home/files").glob("projects/*/uploads/*")
        upload_path.unlink()
        os.mkfifo(upload_path)
        job_url = client.post(f"{preview_url}run/").headers["Location"]
        assert "Cancel" in client.get(job_url).text

        kill_process_tree(server)
        server.wait()
        upload_path.unlink()
        upload_path.write_text(build_votes_csv(12))
        installation.run_python(EXPIRE_HEARTBEAT_SCRIPT)
        installation.start_server("--no-worker", port=installation.port)
        wait_until(lambda: "Continue" in client.get(job_url).text, interval=0.5)
        assert len(client.get("/p/p/export/votes/judgments.csv").text.splitlines()) == 1 + 12 * 5
    assert [path for path in (installation.directory / "home/files").rglob("*") if path.is_file()] == []


@pytest.mark.once
def test_health_ignores_the_write_lock_and_reports_failing_writes(empty_installation):
    empty_installation.env["DATABASE_URL"] = ""
    empty_installation.run_command("upgrade")
    server, client = start_server(empty_installation)
    with client:
        with closing(sqlite3.connect(empty_installation.directory / "home/dissensus.sqlite3")) as database:
            database.execute("BEGIN IMMEDIATE")
            response = client.get("/health/")
            assert (response.status_code, response.json()["parts"]["writes"]) == (200, True)

        supervisor = psutil.Process(server.pid)
        for process in [supervisor, *supervisor.children()]:
            process.rlimit(psutil.RLIMIT_FSIZE, (32 * 2**10, psutil.RLIM_INFINITY))
        wait_until(lambda: client.get("/health/").status_code == 503, interval=0.5)
        assert client.get("/health/").json()["parts"]["writes"] is False
        response = client.post("/api/v1/projects/p/imports/", files={"files": ("f.csv", build_votes_csv(600))})
        assert (response.status_code in (503, 507), list(response.json()["error"])) == (True, ["code", "message"])


@pytest.mark.parametrize("kills_descendants", [False, True])
def test_temporary_directory_does_not_outlive_a_killed_process(tmp_path, kills_descendants):
    command = [sys.executable, "-c", HOLD_DIRECTORY_SCRIPT, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        with create_temporary_directory(tmp_path):
            assert len(list(tmp_path.glob("*/copy"))) == 1
        if kills_descendants:
            psutil.Process(process.pid).children()[0].kill()
        process.kill()
    if kills_descendants:
        with create_temporary_directory(tmp_path):
            assert list(tmp_path.glob("*/copy")) == []
    wait_until(lambda: not any(tmp_path.iterdir()), timeout=10)
