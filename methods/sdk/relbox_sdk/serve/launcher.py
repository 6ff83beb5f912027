"""The process that imports the method once and forks a clean worker from itself for each piece of work."""

import contextlib
import gc
import importlib
import os
import signal
import socket
import sys
import threading
import traceback
from collections.abc import Collection
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from relbox_sdk.serve import leftovers
from relbox_sdk.serve.describe import describe
from relbox_sdk.serve.worker import work


class Launcher:
    """The server's handle on that process. Calls raise EOFError or OSError once it is gone."""

    def __init__(self, name: str, entry: str, own_files: Collection[Path]) -> None:
        """`own_files` are the server's, and are spared when a trial's leftovers are removed."""
        leftovers.adopt_orphans()
        self._socket, theirs = socket.socketpair()
        self._lock = threading.Lock()
        self._workers: set[int] = set()
        self._pid = os.fork()
        if self._pid == 0:
            self._socket.close()
            _launch(name, entry, own_files, theirs)
        theirs.close()
        self._connection = Connection(os.dup(self._socket.fileno()))

    def describe(self) -> Any:
        """The description, or the traceback of the import that failed."""
        return self._ask("describe")

    def fork(self, connection_fd: int, log_fd: int) -> int:
        pid = self._ask("fork", fds=[connection_fd, log_fd])
        self._workers.add(pid)
        return pid

    def has_exited(self, pid: int) -> bool:
        return self._ask("poll", pid)

    def end(self, pid: int) -> int:
        """Kill the worker and whatever it started. Returns its exit status, or minus the signal."""
        self._workers.discard(pid)
        _kill_group(pid)
        return self._ask("reap", pid)

    def kill_all(self) -> None:
        for pid in [self._pid, *self._workers]:
            _kill_group(pid)
        leftovers.kill_children()

    def _ask(self, *request: object, fds: list[int] | None = None) -> Any:
        with self._lock:
            self._connection.send(request)
            if fds:
                socket.send_fds(self._socket, [b"f"], fds)
            return self._connection.recv()


def _kill_group(pid: int) -> None:
    for kill in (os.kill, os.killpg):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            kill(pid, signal.SIGKILL)


def _launch(name: str, entry: str, own_files: Collection[Path], channel: socket.socket) -> None:
    connection = Connection(os.dup(channel.fileno()))
    statuses: dict[int, int | None] = {}
    try:
        leftovers.adopt_orphans()
        method, description = _load(name, entry)
        started_by_import, folders = leftovers.children(), leftovers.TemporaryFolders(own_files)
        while True:
            command, *arguments = connection.recv()
            if command == "describe":
                connection.send(description)
            elif command == "fork":
                fds = socket.recv_fds(channel, 1, 2)[1]
                if not statuses:  # Trials that run side by side cannot be told apart by their files.
                    folders.remove_new_files()
                pid = os.fork()
                if pid == 0:
                    connection.close()
                    channel.close()
                    _become_worker(method, *fds)
                statuses[pid] = None
                for fd in fds:
                    os.close(fd)
                connection.send(pid)
            else:
                (pid,) = arguments
                if statuses[pid] is None:
                    ended, status = os.waitpid(pid, os.WNOHANG if command == "poll" else 0)
                    statuses[pid] = os.waitstatus_to_exitcode(status) if ended else None
                if command == "reap":
                    leftovers.kill_children(spared=started_by_import | statuses.keys())
                connection.send(statuses[pid] is not None if command == "poll" else statuses.pop(pid))
    finally:
        for pid in statuses:
            _kill_group(pid)
        os._exit(0)


def _load(name: str, entry: str) -> tuple[Any, Any]:
    module, _, attribute = entry.partition(":")
    try:
        gc.disable()
        method = getattr(importlib.import_module(module), attribute)
        description = describe(name, method)
    except BaseException:
        return None, traceback.format_exc()
    finally:
        gc.enable()
    if any(profile.tiers for profile in description.profiles.values()):
        _warm_up()
    # Otherwise each worker's collector would touch, and so copy, every page of the imported modules.
    gc.freeze()
    return method, description


def _warm_up() -> None:
    """Pay once for the imports and set-up that every trial would otherwise repeat. It starts no thread."""
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table({"number": [1], "text": ["a"]}).take([0]), sink)
    pq.ParquetFile(sink.getvalue()).read(use_threads=False).to_pandas(use_threads=False)
    importlib.import_module("numpy.random")


def _become_worker(method: type, connection_fd: int, log_fd: int) -> None:
    try:
        os.setsid()
        leftovers.adopt_orphans()  # So what it detaches lives as long as it does, and no longer.
        os.set_inheritable(connection_fd, False)
        os.dup2(log_fd, sys.stdout.fileno())
        os.dup2(log_fd, sys.stderr.fileno())
        with contextlib.suppress(OSError):  # Linux only: when memory runs out, the kernel spares the server.
            Path("/proc/self/oom_score_adj").write_text("1000")
        work(method, Connection(connection_fd))
    except EOFError:
        pass
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)
