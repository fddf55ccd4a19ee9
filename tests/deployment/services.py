"""Both deployment modes, as real processes on loopback that are restarted when they exit."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import closing, suppress
from graphlib import TopologicalSorter
from itertools import count
from pathlib import Path

import httpx
import psycopg2

from tests.installation import Installation, kill_process_tree, wait_until
from tests.programs import find_program

ROOT = Path(__file__).parents[2]
# The kernel may give an ephemeral port to another test before the server has bound it.
# These ports are below the ephemeral range, and each pytest process gets 100 of them.
PORTS = count(20_000 + os.getpid() % 80 * 100)


def find_free_port():
    while True:
        port = next(PORTS)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def load_compose_config(*options, **settings):
    command = [find_program("docker-compose"), "--env-file", os.devnull, "-f", ROOT / "docker-compose.yml", *options]
    environment = {"PATH": os.environ["PATH"], "HOME": tempfile.gettempdir()} | settings
    result = subprocess.run([*command, "config", "--format", "json"], env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)["services"]


def try_get(url):
    with suppress(httpx.TransportError):
        return httpx.get(url, trust_env=False, timeout=30)


class Deployment(Installation):
    """Commands run as they would beside its web server."""

    def __init__(self, directory):
        super().__init__(directory)
        for name in ("DATABASE_URL", "REDIS_URL"):
            self.env.pop(name, None)
        self.env["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), self.env["PATH"]])
        self.env["OMP_NUM_THREADS"] = "1"
        self.port = find_free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.services = {}
        self._starters = {}
        self._closing = threading.Event()
        self._supervisor = threading.Thread(target=self._restart_dead_services)

    def __enter__(self):
        self._supervisor.start()
        try:
            self.start_services()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._supervisor.join()
        for process in [*self.processes, *reversed(self.services.values())]:
            process.send_signal(signal.SIGINT if "postgres" in str(process.args[0]) else signal.SIGTERM)
            try:
                process.wait(30)
            except subprocess.TimeoutExpired:
                process.kill()

    def start_service(self, name, command, env=None, **options):
        def spawn_process():
            with (self.directory / f"{name}.log").open("a") as log:
                self.services[name] = subprocess.Popen(command, env=env or self.env, stdout=log, stderr=log, **options)

        spawn_process()
        self._starters[name] = spawn_process

    def kill_service(self, name):
        kill_process_tree(self.services[name])

    def read_log(self, name):
        return (self.directory / f"{name}.log").read_text()

    def _restart_dead_services(self):
        while not self._closing.wait(1):
            for name, spawn_process in list(self._starters.items()):
                if self.services[name].poll() is not None:
                    spawn_process()


class EmbeddedDeployment(Deployment):
    """`dissensus serve`, as a service manager runs it."""

    training_service = "web"

    def start_services(self):
        self.start_service("web", ["dissensus", "serve", "--port", str(self.port)])
        wait_until(lambda: try_get(f"{self.url}/sign-in/"))


class ComposeDeployment(Deployment):
    """The services of docker-compose.yml, with its commands, settings, order and health checks."""

    training_service = "trainer"

    def __init__(self, directory, **settings):
        super().__init__(directory)
        self.config = load_compose_config(**settings)
        self.postgres_port = find_free_port()
        self.redis_port = find_free_port()
        # PostgreSQL does not run as root, and its user cannot enter a test's temporary directory.
        self.volumes = Path(tempfile.mkdtemp())
        self.volumes.chmod(0o755)
        self.secrets = self.volumes / "secrets"
        self.secrets.mkdir()
        self.env |= self._build_environment("web") | {"PGPORT": str(self.postgres_port)}

    def __exit__(self, *_):
        super().__exit__()
        shutil.rmtree(self.volumes)

    def start_services(self):
        order = TopologicalSorter({name: service.get("depends_on", ()) for name, service in self.config.items()})
        for name in order.static_order():
            service = self.config[name]
            for dependency, requirement in service.get("depends_on", {}).items():
                if requirement["condition"] == "service_healthy":
                    wait_until(lambda dependency=dependency: self.is_healthy(dependency))
            command = [self._localize_text(word) for word in service.get("command") or ()]
            env = self.env | self._build_environment(name)
            if name == "postgres":
                self._start_postgres(env)
            elif name == "redis":
                self.start_service(name, [*command, "--bind", "127.0.0.1", "--port", str(self.redis_port)])
            elif service.get("restart", "no") == "no":
                task_env = {key: value for key, value in env.items() if name != "secrets" or not key.endswith("_FILE")}
                subprocess.run(command, env=task_env, check=True, capture_output=True)
            else:
                self.start_service(name, command, env)
        wait_until(lambda: self.is_healthy("web"))

    def is_healthy(self, name):
        kind, *arguments = map(self._localize_text, self.config[name]["healthcheck"]["test"])
        command = ["sh", "-c", *arguments] if kind == "CMD-SHELL" else arguments
        return subprocess.run(command, env=self.env, capture_output=True).returncode == 0

    def _build_environment(self, name):
        return {key: self._localize_text(value) for key, value in self.config[name].get("environment", {}).items()}

    def _localize_text(self, text):
        """Replace container host names, ports and paths with local ones."""
        replacements = {
            "/secrets": str(self.secrets),
            "postgres:5432": f"127.0.0.1:{self.postgres_port}",
            "redis:6379": f"127.0.0.1:{self.redis_port}",
            "redis-cli": f"redis-cli -p {self.redis_port}",
            "redis-server": find_program("redis-server"),
            "pg_isready": find_program("pg_isready"),
            "0.0.0.0": "127.0.0.1",
            "8000": str(self.port),
            "$$": "$",
        }
        return re.sub("|".join(map(re.escape, replacements)), lambda match: replacements[match[0]], text)

    def _start_postgres(self, env):
        """Do what the image's entry point does with the same settings."""
        data_directory = self.volumes / "database"
        data_directory.mkdir(0o700)
        options = {"cwd": self.volumes}
        if os.geteuid() == 0:
            shutil.chown(data_directory, "postgres")
            options["user"] = "postgres"
        user = env["POSTGRES_USER"]
        password_path = Path(env["POSTGRES_PASSWORD_FILE"])
        setup = [
            "-D",
            data_directory,
            "-U",
            user,
            "--pwfile",
            password_path,
            "--auth=scram-sha-256",
            "-E",
            "UTF8",
            "--locale=C.UTF-8",
        ]
        subprocess.run([find_program("initdb"), *setup, "--no-sync"], check=True, capture_output=True, **options)
        listen_options = ["-h", "127.0.0.1", "-p", str(self.postgres_port), "-k", ""]
        self.start_service("postgres", [find_program("postgres"), "-D", data_directory, *listen_options], **options)
        wait_until(lambda: self.is_healthy("postgres"))
        self.create_database(user)

    def create_database(self, name):
        """Return the new database's URL."""
        server = (self.secrets / "database.url").read_text().rpartition("/")[0]
        with closing(psycopg2.connect(f"{server}/postgres")) as connection:
            connection.autocommit = True
            connection.cursor().execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"
