"""Passing each connection to a process that is chosen by its request line.

Threads of one process share the GIL, so a statistic would delay a save beside it, and saves that wait for the
database's lock would leave no thread for reads. Every process can serve every URL: the choice affects only latency.
"""

import errno
import mmap
import os
import re
import select
import selectors
import signal
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from enum import IntEnum
from itertools import takewhile
from typing import Any

from gunicorn import util
from gunicorn.workers.base import Worker
from gunicorn.workers.gthread import ThreadWorker

from annotation.site import memory
from annotation.site.priority import lower_cpu_priority

# The labelling screens claim items, so they write too.
_SAVE_REQUEST = re.compile(rb"\w+ /(p/[^/]+/rounds/\d+/(answers|label)|study/\d+(/answers)?)/[ ?]")
_PEEK_BYTES = 512
_IDLE_CONNECTION_TIMEOUT_SECONDS = 10
IDLE_PROCESS_TIMEOUT_SECONDS = 60
_BUSY_REQUEST_COUNT = 3
# Each thread has a database connection, and PostgreSQL allows 100 by default.
_MAX_WRITER_THREAD_COUNT = 8
# CPU time, not wall time: a request that only waited for a lock has allocated little memory.
_SLOW_REQUEST_CPU_SECONDS = 0.2
_SLOW_JOB_CPU_SECONDS = 0.3
_THREAD_NAME_PREFIX = "request"
_SEND_TIMEOUT_SECONDS = 5
# Older versions of gunicorn do not wait for the client.
_close_connection = getattr(util, "close_graceful", util.close)


class ProcessRole(IntEnum):
    """There is at most one process in each role."""

    ROUTER = 0
    SAVE = 1
    WRITE = 2
    READ = 3
    EXTRA_READ = 4
    EXTRA_SAVE = 5


# An extra process shares the queue of the first, and starts when that one is busy.
_EXTRA_ROLES = {ProcessRole.READ: ProcessRole.EXTRA_READ, ProcessRole.SAVE: ProcessRole.EXTRA_SAVE}
_READ_ROLES = (ProcessRole.READ, ProcessRole.EXTRA_READ)


def select_role(request_start: bytes) -> ProcessRole:
    if _SAVE_REQUEST.match(request_start):
        return ProcessRole.SAVE
    return ProcessRole.READ if request_start.startswith((b"GET ", b"HEAD ")) else ProcessRole.WRITE


class ConnectionQueue:
    """Carries open connections between forked processes. To its receivers it looks like a listening socket."""

    def __init__(self, address: Any) -> None:
        self._address = address
        self._sender, self._receiver = socket.socketpair()
        self._sender.settimeout(_SEND_TIMEOUT_SECONDS)
        self._receiver.setblocking(False)
        self.fileno = self._receiver.fileno
        self.setblocking = self._receiver.setblocking
        self.close = self._receiver.close

    def transfer(self, connection: socket.socket) -> None:
        """Send `connection` and close this process's descriptor. If the queue stays full, it is dropped."""
        with connection, suppress(OSError):
            socket.send_fds(self._sender, [b"."], [connection.fileno()])

    def accept(self) -> tuple[socket.socket, Any]:
        _, descriptors, _, _ = socket.recv_fds(self._receiver, 1, 1)
        # The kernel discards the descriptor if this process has too many open files.
        if not descriptors:
            raise BlockingIOError(errno.EAGAIN, "No descriptor was received.")
        connection = socket.socket(fileno=descriptors[0])
        connection.set_inheritable(False)
        try:
            return connection, connection.getpeername()
        except OSError as error:
            connection.close()
            raise ConnectionAbortedError(errno.ECONNABORTED, "The client has disconnected.") from error

    def getsockname(self) -> Any:
        return self._address


class ProcessPools:
    """The state that the supervisor shares with the processes that it forks."""

    def __init__(self, address: Any) -> None:
        self.queues = {role: ConnectionQueue(address) for role in ProcessRole if role not in _EXTRA_ROLES.values()}
        self.queues |= {extra_role: self.queues[role] for role, extra_role in _EXTRA_ROLES.items()}
        self._supervisor_pid = os.getpid()
        self._required_flags = mmap.mmap(-1, len(ProcessRole))
        self._required_flags[ProcessRole.ROUTER] = True

    def is_required(self, role: ProcessRole) -> bool:
        return bool(self._required_flags[role])

    def require_process(self, role: ProcessRole) -> None:
        if not self.is_required(role):
            self._required_flags[role] = True
            # The signal only wakes the supervisor.
            os.kill(self._supervisor_pid, signal.SIGCHLD)

    def release_process(self, role: ProcessRole) -> None:
        self._required_flags[role] = False
        # The router sends before it reads the flag, so one of the two notices a connection that arrives meanwhile.
        if select.select([self.queues[role]], [], [], 0)[0]:
            self.require_process(role)


class RouterWorker(Worker):  # type: ignore[misc]
    """Holds each connection until a request arrives on it. It serves no request, so it is never busy."""

    pools: ProcessPools

    def run(self) -> None:
        self._selector = selectors.DefaultSelector()
        # In order of insertion, and so of deadline.
        self._deadlines: dict[socket.socket, float] = {}
        for listener in [*self.sockets, self.pools.queues[ProcessRole.ROUTER]]:
            listener.setblocking(False)
            self._selector.register(listener, selectors.EVENT_READ, self._accept_connection)
        # A signal writes to this pipe.
        self._selector.register(self.PIPE[0], selectors.EVENT_READ, lambda descriptor: os.read(descriptor, 64))
        while self.alive and self.ppid == os.getppid():
            self.notify()
            for key, _ in self._selector.select(timeout=1):
                key.data(key.fileobj)
            self._close_idle_connections()

    def _accept_connection(self, listener: Any) -> None:
        with suppress(OSError):
            connection, _ = listener.accept()
            self._selector.register(connection, selectors.EVENT_READ, self._route_connection)
            self._deadlines[connection] = time.monotonic() + _IDLE_CONNECTION_TIMEOUT_SECONDS

    def _route_connection(self, connection: socket.socket) -> None:
        self._unregister_connection(connection)
        with connection, suppress(OSError):
            if request_start := connection.recv(_PEEK_BYTES, socket.MSG_PEEK | socket.MSG_DONTWAIT):
                role = select_role(request_start)
                self.pools.queues[role].transfer(connection)
                self.pools.require_process(role)

    def _close_idle_connections(self) -> None:
        now = time.monotonic()
        for connection in list(takewhile(lambda connection: self._deadlines[connection] < now, self._deadlines)):
            self._unregister_connection(connection)
            connection.close()

    def _unregister_connection(self, connection: socket.socket) -> None:
        self._selector.unregister(connection)
        del self._deadlines[connection]


class PoolWorker(ThreadWorker):  # type: ignore[misc]
    """Serves one request, then returns a keep-alive connection to the router."""

    pools: ProcessPools
    role: ProcessRole
    alive: bool

    def init_process(self) -> None:
        self.sockets = [self.pools.queues[self.role]]
        self._last_active_time = time.monotonic()
        self._release_cpu_time = 0.0
        if self.role in _READ_ROLES:
            lower_cpu_priority()
        super().init_process()

    def get_thread_pool(self) -> ThreadPoolExecutor:
        thread_count = self.cfg.threads if self.role in _READ_ROLES else min(self.cfg.threads, _MAX_WRITER_THREAD_COUNT)
        return ThreadPoolExecutor(thread_count, thread_name_prefix=_THREAD_NAME_PREFIX)

    def notify(self) -> None:
        """gunicorn calls this at least every second. Exit when idle, which returns all memory to the OS."""
        super().notify()
        if not self.alive or self.nr_conns or _has_background_thread():
            return
        if time.monotonic() - self._last_active_time > IDLE_PROCESS_TIMEOUT_SECONDS:
            self.alive = False
            self.pools.release_process(self.role)
        elif self.role == ProcessRole.WRITE and time.process_time() - self._release_cpu_time > _SLOW_JOB_CPU_SECONDS:
            # A job runs in a thread of its own, which `handle` does not time.
            memory.release_memory()
            self._release_cpu_time = time.process_time()

    def handle(self, conn: Any) -> None:
        if self.role in _EXTRA_ROLES and self.nr_conns >= _BUSY_REQUEST_COUNT:
            self.pools.require_process(_EXTRA_ROLES[self.role])
        start_cpu_time = time.thread_time()
        self._serve_connection(conn)
        if time.thread_time() - start_cpu_time > _SLOW_REQUEST_CPU_SECONDS:
            memory.release_memory()

    def _serve_connection(self, conn: Any) -> None:
        # The router has seen the request's first bytes.
        conn.data_ready = True
        while super().handle(conn):
            # A pipelined request that the parser has buffered can be served only here.
            if not conn.parser.unreader.buf.getvalue():
                self.pools.queues[ProcessRole.ROUTER].transfer(conn.sock)
                return
        # Closing waits for the client. gunicorn would do so in the thread that accepts connections.
        _close_connection(conn.sock)

    def finish_request(self, conn: Any, fs: Any) -> None:
        self.nr_conns -= 1
        self._last_active_time = time.monotonic()
        conn.close()


def _has_background_thread() -> bool:
    return sum(not thread.name.startswith(_THREAD_NAME_PREFIX) for thread in threading.enumerate()) > 1
