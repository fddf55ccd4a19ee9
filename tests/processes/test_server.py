"""The server's processes, and the routing of connections between them."""

import socket
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import psutil
import pytest
from django.urls import reverse

from annotation.site import cli
from annotation.site.routing import ProcessRole, select_role
from tests.installation import is_file_locked, wait_until

LAUNCHER = """#!{python}
import django, os
os.environ["DJANGO_SETTINGS_MODULE"] = "annotation.site.settings"
django.setup()
from annotation.site import cli, routing, server
{statement}
cli.main()
"""


def start_patched_server(installation, statement):
    installation.command = installation.write_file("serve", LAUNCHER.format(python=sys.executable, statement=statement))
    installation.command.chmod(0o700)
    return installation.start_server("--no-worker")


@pytest.mark.parametrize(
    ("method", "route_name", "arguments", "expected_role"),
    [
        ("POST", "answers", ["md", 1], ProcessRole.SAVE),
        ("GET", "label", ["md", 1], ProcessRole.SAVE),
        ("POST", "study-answers", [1], ProcessRole.SAVE),
        ("GET", "study-label", [1], ProcessRole.SAVE),
        ("GET", "annotators", ["md"], ProcessRole.READ),
        ("HEAD", "health", [], ProcessRole.READ),
        ("POST", "round", ["md", 1], ProcessRole.WRITE),
    ],
)
def test_request_line_selects_process(method, route_name, arguments, expected_role):
    for query in ("", "?item=1"):
        assert select_role(f"{method} {reverse(route_name, args=arguments)}{query} HTTP/1.1".encode()) == expected_role


@pytest.mark.once
def test_reads_do_not_wait_behind_blocked_writers(installation):
    installation.run_command("import", "p", installation.write_file("v.csv", "id,text\na,One"))
    headers = {"Authorization": f"Bearer {installation.run_command('token', 'p', '--write').stdout.strip()}"}
    start_patched_server(installation, "server._THREAD_COUNT = 1")
    home = installation.directory / "home"
    url = "/api/v1/projects/p/invitations/"
    with httpx.Client(base_url=installation.url, headers=headers, timeout=60) as client, ThreadPoolExecutor() as pool:
        with closing(sqlite3.connect(home / "dissensus.sqlite3")) as database:
            database.execute("BEGIN IMMEDIATE")
            writes = [pool.submit(client.post, url, json={"name": "ana"}) for _ in range(4)]
            wait_until(lambda: is_file_locked(home / "dissensus.sqlite3-write.lock"))
            assert client.get("/api/v1/projects/p/items/").status_code == 200
            assert not any(write.done() for write in writes)
        assert [write.result().status_code for write in writes] == [201] * 4


@pytest.mark.once
def test_one_connection_reaches_processes_that_exit_when_idle_and_start_again(installation):
    server = psutil.Process(start_patched_server(installation, "routing.IDLE_PROCESS_TIMEOUT_SECONDS = 0.5").pid)
    with httpx.Client(base_url=installation.url, timeout=60) as client:
        for _ in range(2):
            responses = [client.get("/sign-in/"), client.post("/sign-in/"), client.get("/study/1/answers/")]
            assert [response.status_code for response in responses] == [200, 403, 404]
            assert len({id(response.extensions["network_stream"]) for response in responses}) == 1
            wait_until(lambda: len(server.children()) == 1)
        server.children()[0].kill()
    with socket.create_connection(("127.0.0.1", installation.port), timeout=60) as connection:
        request = b"GET /sign-in/ HTTP/1.1\r\nHost: localhost\r\n"
        connection.sendall(request + b"\r\n" + request + b"Connection: close\r\n\r\n")
        assert connection.makefile("rb").read().count(b"HTTP/1.1 200 OK") == 2


@pytest.mark.once
def test_plain_gunicorn_serves_and_stops_with_its_parent(installation):
    process = start_patched_server(installation, "server.CAN_FORK_APPLICATION = False")
    assert httpx.get(installation.link, timeout=60).status_code == 200
    [gunicorn] = psutil.Process(process.pid).children()
    assert "gunicorn" in gunicorn.cmdline()
    installation.stop_process(process)
    assert (process.returncode, gunicorn.is_running()) == (0, False)


def test_windows_is_refused_with_alternatives(monkeypatch):
    monkeypatch.setattr("gc.set_threshold", lambda _: None)
    monkeypatch.setattr(sys, "argv", ["dissensus", "doctor"])
    with monkeypatch.context() as patch, pytest.raises(SystemExit, match=r"WSL.*Docker"):  # noqa: PT012
        patch.setattr(sys, "platform", "win32")
        cli.main()


@pytest.mark.parametrize("path", ["/sign-in/", "/api/v1/projects/"])
def test_unknown_host_gets_the_name_of_the_setting(client, path):
    response = client.get(path, headers={"Host": "192.168.1.20:8000"})
    assert response.status_code == 400
    assert "add 192.168.1.20 to DISSENSUS_HOSTS" in response.text
