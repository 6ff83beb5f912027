"""A server that is a child process of the harness, as in the local and Apptainer runtimes."""

import contextlib
import os
import shutil
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from relbox.core import janitor
from relbox.runtimes.base import SOCKET_NAME, Process


class ChildProcess(Process):
    def __init__(
        self,
        command: Sequence[str],
        environment: Mapping[str, str],
        *,
        socket_folder: Path,
        scratch: Path,
        weights: Mapping[str, str],
    ) -> None:
        self._folders = [socket_folder, scratch]
        self._child = subprocess.Popen(
            command,
            env=environment,
            cwd=scratch,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        janitor.watch("group", self._child.pid)
        output = self._child.stdout
        assert output
        super().__init__(socket_folder / SOCKET_NAME, weights, iter(lambda: os.read(output.fileno(), 4096), b""))

    def stop(self) -> None:
        # SIGTERM first, on which the server kills its workers: they have process groups of their own.
        for number in (signal.SIGTERM, signal.SIGKILL):
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._child.pid, number)
            if self.ended.wait(2):
                break
        self._child.wait()
        janitor.forget("group", self._child.pid)
        for folder in self._folders:
            shutil.rmtree(folder, ignore_errors=True)
            janitor.forget("folder", str(folder))
