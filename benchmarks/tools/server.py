"""Starts, monitors and stops a tool's server processes on the loopback interface."""

import os
import socket
import subprocess
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

import httpx
import psutil

from benchmarks.checks import CheckError, require

HOST = "127.0.0.1"
# Timeouts in seconds. The slowest step, a peer's import at --scale 10, takes three minutes.
STEP_TIMEOUT = 900
START_TIMEOUT = 300
STOP_TIMEOUT = 10
IDLE_TIMEOUT = 20


class ServerProcess:
    def __init__(self, executable: Path, home: Path, environment: Mapping[str, str]) -> None:
        self.executable = executable
        self.home = home
        self.log_path = home / "server.log"
        # Only PATH is inherited, so that each tool uses its defaults and never opens a real database.
        self.environment = {"PATH": os.environ.get("PATH", os.defpath), "HOME": str(home), **environment}
        self.process: subprocess.Popen[bytes] | None = None
        self.clients: list[httpx.Client] = []
        with socket.create_server((HOST, 0)) as port_socket:
            self.port: int = port_socket.getsockname()[1]
        self.url = f"http://{HOST}:{self.port}"
        self.anonymous_client = self.create_client()

    def create_client(self) -> httpx.Client:
        """Return a client with its own cookie jar, which raises on any error status."""
        client = httpx.Client(
            base_url=self.url,
            # Keep-alive delays Label Studio by about 45 ms, so it is disabled for every tool.
            headers={"Connection": "close"},
            event_hooks={"response": [_raise_on_error]},
            follow_redirects=True,
            timeout=STEP_TIMEOUT,
            trust_env=False,
        )
        self.clients.append(client)
        return client

    def run_command(self, *arguments: str | Path) -> str:
        """Run the tool's executable with `arguments` to completion, and return its stdout."""
        command = [self.executable, *arguments]
        process = subprocess.run(
            command, cwd=self.home, env=self.environment, capture_output=True, text=True, timeout=STEP_TIMEOUT
        )
        require(process.returncode == 0, f"`{self.executable.name} {arguments[0]}` failed:\n{process.stderr[-2000:]}")
        return process.stdout

    def start(self, *arguments: str, directory: Path | None = None) -> None:
        """Start the server, and wait for its first successful response."""
        self.start_and_wait(self._is_serving, *arguments, "--port", str(self.port), directory=directory)

    def start_and_wait(self, is_ready: Callable[[], bool], *arguments: str, directory: Path | None = None) -> None:
        with self.log_path.open("wb") as log:
            self.process = subprocess.Popen(
                [self.executable, *arguments],
                cwd=directory or self.home,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                # Ctrl+C must not reach the parent process, which `stop` needs to list the children.
                start_new_session=True,
            )
        deadline = time.monotonic() + START_TIMEOUT
        while self.process.poll() is None and time.monotonic() < deadline:
            if is_ready():
                return
            time.sleep(0.005)
        raise CheckError(
            f"`{self.executable.name}` did not start:\n{self.log_path.read_text(errors='replace')[-2000:]}"
        )

    def stop(self) -> None:
        if self.process is None:
            return
        processes = self._get_process_tree()
        try:
            self.process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(STOP_TIMEOUT)
        finally:
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        self.process.wait(STOP_TIMEOUT)
        self.process = None

    def close(self) -> None:
        self.stop()
        for client in self.clients:
            client.close()

    def wait_until_idle(self) -> None:
        """Wait until CPU use stops, so that one step's background work is not timed in the next."""
        deadline = time.monotonic() + IDLE_TIMEOUT
        while time.monotonic() < deadline:
            previous_cpu_seconds = self.get_cpu_seconds()
            time.sleep(0.3)
            if self.get_cpu_seconds() - previous_cpu_seconds < 0.015:
                return

    def get_memory_bytes(self) -> int:
        """Return the proportional set size of all the processes, which counts a shared page once."""
        return sum(process.memory_full_info().pss for process in self._get_process_tree())

    def get_cpu_seconds(self) -> float:
        seconds = 0.0
        for process in self._get_process_tree():
            with suppress(psutil.NoSuchProcess):
                cpu_times = process.cpu_times()
                seconds += cpu_times.user + cpu_times.system
        return seconds

    def _is_serving(self) -> bool:
        with socket.socket() as probe_socket:
            is_listening = probe_socket.connect_ex((HOST, self.port)) == 0
        # A server can accept connections and then exit during startup. The caller reports its log.
        with suppress(httpx.NetworkError, httpx.RemoteProtocolError):
            return is_listening and bool(self.anonymous_client.get("/"))
        return False

    def _get_process_tree(self) -> list[psutil.Process]:
        if self.process is None or self.process.poll() is not None:
            return []
        parent = psutil.Process(self.process.pid)
        return [parent, *parent.children(recursive=True)]


def _raise_on_error(response: httpx.Response) -> None:
    if response.is_error:
        response.raise_for_status()
