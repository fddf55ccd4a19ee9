"""The server: gunicorn's processes, and the embedded worker."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from django.conf import settings
from django.db import connections
from django.urls import get_resolver
from gunicorn.app.base import BaseApplication
from gunicorn.arbiter import Arbiter

from annotation.site import memory
from annotation.site.embedded_worker import EmbeddedWorker
from annotation.site.job_recovery import start_job_recovery
from annotation.site.routing import PoolWorker, ProcessPools, ProcessRole, RouterWorker
from annotation.site.worker_process import WorkerProcess
from annotation.site.wsgi import application
from taxonomy.errors import UserError

# On macOS a forked child can crash if its parent has used system frameworks, as NumPy and libpq do.
CAN_FORK_APPLICATION = sys.platform == "linux"
# The maximum in each process. Threads start on demand, and each has a database connection.
_THREAD_COUNT = 16
_SHUTDOWN_TIMEOUT_SECONDS = 5


class WebServer(BaseApplication):  # type: ignore[misc]
    def __init__(self, **options: Any) -> None:
        self.options = options
        super().__init__()

    def load_config(self) -> None:
        for name, value in self.options.items():
            self.cfg.set(name, value)

    def load(self) -> Any:
        # Importing the views before the fork lets the processes share them, and makes the first page quick.
        memory.import_shared_modules(settings.ROOT_URLCONF)
        _ = get_resolver().reverse_dict
        memory.prepare_heap_for_fork()
        # A thread that holds the database lock waits this long for the GIL after each query. The default is 5 ms.
        sys.setswitchinterval(0.0005)
        return application


class ProcessSupervisor(Arbiter):  # type: ignore[misc]
    """Forks the router, and each process of a pool while it is required."""

    def __init__(self, app: WebServer, address: Any, embedded_worker: EmbeddedWorker | None) -> None:
        super().__init__(app)
        self.embedded_worker = embedded_worker
        self.pools = ProcessPools(address)
        self.cfg.set("pre_fork", self._prepare_fork)
        self.cfg.set("post_worker_init", self._start_job_watcher)

    def manage_workers(self) -> None:
        """gunicorn calls this every second, and after each signal."""
        running_roles = {worker.role for worker in self.WORKERS.values()}
        for role in ProcessRole:
            if role not in running_roles and self.pools.is_required(role):
                self.next_role = role
                self.worker_class = RouterWorker if role == ProcessRole.ROUTER else PoolWorker
                self.spawn_worker()
        if self.embedded_worker:
            self.embedded_worker.start_or_stop_process()

    def reload(self) -> None:
        """Replace the processes on SIGHUP."""
        self.kill_workers(signal.SIGTERM)

    def _prepare_fork(self, _: Any, worker: Any) -> None:
        # An SQLite connection must not cross a fork.
        connections.close_all()
        worker.role = self.next_role
        worker.pools = self.pools

    def _start_job_watcher(self, worker: Any) -> None:
        if worker.role != ProcessRole.ROUTER:
            return
        start_job_recovery()
        if self.embedded_worker:
            threading.Thread(target=self.embedded_worker.watch_jobs, daemon=True).start()


def _schedule_forced_exit(worker: Any) -> None:
    """Exit before `graceful_timeout`, even if a thread is blocked.

    Otherwise gunicorn sends SIGKILL and logs a misleading out-of-memory warning.
    """
    timer = threading.Timer(_SHUTDOWN_TIMEOUT_SECONDS - 2, os._exit, [0])
    timer.daemon = True
    timer.start()


def run_server(*, host: str, port: int, with_worker: bool, on_ready: Callable[[str], None]) -> None:
    """Serve until interrupted. `on_ready` receives the base URL once the server is listening."""
    try:
        listener = socket.create_server((host, port))
    except (OSError, OverflowError) as error:
        raise UserError(f"Cannot listen on {host}:{port}: {error}. Choose another port with --port.") from None
    url_host = "127.0.0.1" if host == "0.0.0.0" else host
    report_ready = partial(on_ready, f"http://{url_host}:{listener.getsockname()[1]}")
    if CAN_FORK_APPLICATION:
        _run_forked_pools(listener, EmbeddedWorker() if with_worker else None, report_ready)
    else:
        _run_plain_gunicorn(listener, WorkerProcess() if with_worker else None, report_ready)


def _run_forked_pools(listener: socket.socket, worker: EmbeddedWorker | None, on_ready: Callable[[], None]) -> None:
    address = listener.getsockname()
    server = WebServer(
        bind=f"fd://{listener.detach()}",
        threads=_THREAD_COUNT,
        preload_app=True,
        graceful_timeout=_SHUTDOWN_TIMEOUT_SECONDS,
        worker_int=_schedule_forced_exit,
        loglevel="warning",
        control_socket_disable=True,
        when_ready=lambda _: on_ready(),
        on_exit=lambda _: worker.stop() if worker else None,
    )
    ProcessSupervisor(server, address, worker).run()


def _run_plain_gunicorn(listener: socket.socket, worker: WorkerProcess | None, on_ready: Callable[[], None]) -> None:
    """Start gunicorn as a new program, so that it forks before anything imports the application."""
    command = [sys.executable, "-P", "-m", "gunicorn", "annotation.site.wsgi", f"--bind=fd://{listener.fileno()}"]
    command += ["--workers=2", f"--threads={_THREAD_COUNT}", f"--graceful-timeout={_SHUTDOWN_TIMEOUT_SECONDS}"]
    # An empty configuration, or gunicorn would run any gunicorn.conf.py in the working directory.
    command += ["--log-level=warning", "--no-control-socket", "--config=python:annotation.site"]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    server = subprocess.Popen(command, pass_fds=[listener.fileno()])
    try:
        with suppress(KeyboardInterrupt):
            start_job_recovery()
            on_ready()
            while server.poll() is None:
                if worker:
                    worker.ensure_running()
                time.sleep(1)
            raise UserError(f"The web server exited with status {server.returncode}.")
    finally:
        server.terminate()
        if worker:
            worker.stop()
        server.wait()
