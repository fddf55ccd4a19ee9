"""A real installation in a temporary directory: commands, the web server and workers, each a process of its own."""

import fcntl
import json
import os
import re
import shutil
import subprocess
import sys
import time
import uuid
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import psycopg2
import redis

COMMAND = str(Path(sys.executable).with_name("dissensus"))


def wait_until(predicate, timeout=90, interval=0.1):
    deadline = time.monotonic() + timeout
    while not (result := predicate()):
        assert time.monotonic() < deadline, f"The condition was not met within timeout={timeout} s."
        time.sleep(interval)
    return result


def is_file_locked(path):
    with path.open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def find_training_process(process):
    """Return the descendant that runs `python -m modeling`, if any. Others may exit during the scan."""
    with suppress(psutil.Error):
        descendants = psutil.Process(process.pid).children(recursive=True)
        return next((child for child in descendants if "modeling" in child.cmdline()), None)


def kill_process_tree(process):
    """Send SIGKILL to `process` and its descendants. Suspend it first, so that it restarts none of them."""
    parent = psutil.Process(process.pid)
    parent.suspend()
    for descendant in [parent, *parent.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            descendant.kill()


class Installation:
    """With DATABASE_URL and REDIS_URL set, it gets a database of its own on those servers.

    If `template` is given, the database starts as a copy of that installation's.
    """

    def __init__(self, directory, command=COMMAND, template=None):
        self.template = template
        self.directory = directory
        self.command = command
        self.processes = []
        self.env = {name: value for name, value in os.environ.items() if name != "DJANGO_SETTINGS_MODULE"}
        self.env["DISSENSUS_HOME"] = str(directory / "home")
        self.database = f"dissensus_{uuid.uuid4().hex}"

    def __enter__(self):
        if url := self.env.get("REDIS_URL"):
            # Each of pytest's processes has a Redis database to itself.
            database_index = os.environ.get("PYTEST_XDIST_WORKER", "0").removeprefix("gw")
            self.env["REDIS_URL"] = urlsplit(url)._replace(path=database_index).geturl()
        if url := self.env.get("DATABASE_URL"):
            template_database = self.template.database if self.template else "template1"
            self._execute_on_postgres(f"CREATE DATABASE {self.database} TEMPLATE {template_database}")
            self.env["DATABASE_URL"] = urlsplit(url)._replace(path=self.database).geturl()
        elif self.template:
            shutil.copytree(self.template.directory / "home", self.directory / "home")
        return self

    def __exit__(self, *_):
        for process in self.processes:
            self.stop_process(process)
        if self.env.get("DATABASE_URL"):
            self._execute_on_postgres(f"DROP DATABASE {self.database} WITH (FORCE)")
        if url := self.env.get("REDIS_URL"):
            redis.from_url(url).delete("train", "short")

    def run_command(self, *args, exit_code=0):
        result = subprocess.run(
            [self.command, *map(str, args)], env=self.env, cwd=self.directory, capture_output=True, text=True
        )
        assert result.returncode == exit_code, result.stderr
        assert "Traceback" not in result.stderr
        return result

    def run_json_command(self, *args):
        return json.loads(self.run_command(*args, "--json").stdout)

    def run_python(self, code):
        """Run code in the installation's Django, and return what it prints."""
        return self.run_command("shell", "-v", "0", "-c", code).stdout.strip()

    def write_file(self, name, content):
        (self.directory / name).write_text(content)
        return self.directory / name

    def start_process(self, *args):
        log = self.directory / f"process-{len(self.processes)}.log"
        with log.open("w") as output:
            process = subprocess.Popen([self.command, *map(str, args)], env=self.env, stdout=output, stderr=output)
        process.log = log
        self.processes.append(process)
        return process

    def start_server(self, *args, command="serve", port=0):
        """Start a server, and set `url`, `port` and `link` from its output."""
        process = self.start_process(command, "--port", port, *args)
        wait_until(lambda: "Ctrl+C" in process.log.read_text() or process.poll() is not None)
        assert process.poll() is None, process.log.read_text()
        self.link = re.search(r"http://\S+", process.log.read_text())[0]
        self.port = urlsplit(self.link).port
        self.url = f"http://127.0.0.1:{self.port}"
        return process

    def stop_process(self, process):
        process.terminate()
        process.wait(60)

    def _execute_on_postgres(self, statement):
        with closing(psycopg2.connect(os.environ["DATABASE_URL"])) as connection:
            connection.autocommit = True
            connection.cursor().execute(statement)
