"""A small process that cleans up after the harness, even one that was killed.

It is told of each process group, folder and engine as they come into use, and acts when its input closes. It runs as
a script and imports little, because every command that starts a method pays for it.
"""

import contextlib
import functools
import json
import os
import shutil
import signal
import subprocess
import sys
from typing import Any

OWNER_LABEL = "org.relbox.owner"
_ENGINE_PATIENCE_SECONDS = 120


def watch(kind: str, subject: object) -> None:
    """`kind` is `group` (a process group's id), `folder`, or `owner` (the label's value on containers and volumes)."""
    _tell(True, kind, subject)


def forget(kind: str, subject: object) -> None:
    _tell(False, kind, subject)


def _tell(*line: object) -> None:
    with contextlib.suppress(BrokenPipeError):
        os.write(_pipe(), json.dumps(line).encode() + b"\n")


@functools.cache
def _pipe() -> int:
    reading, writing = os.pipe()
    # In a session of its own, so that Ctrl-C and a signal to the harness's group leave it to finish.
    _RUNNING.append(
        subprocess.Popen(
            [sys.executable, "-P", __file__],
            stdin=reading,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
    )
    os.close(reading)
    return writing


_RUNNING: list[subprocess.Popen[bytes]] = []


def _remove_owned(owner: str) -> None:
    import time

    import docker

    owned = {"label": f"{OWNER_LABEL}={owner}"}
    # An engine that was lost may be restarting, and then it still has the containers.
    for _ in range(_ENGINE_PATIENCE_SECONDS):
        try:
            api = docker.from_env().api
            # The second pass catches a container whose creation was under way when the harness died.
            for pause in (1.0, 0.0):
                # Oldest first: a harness in a container would blame its method for a container that vanished.
                for container in reversed(api.containers(all=True, filters=owned)):
                    with contextlib.suppress(docker.errors.APIError):
                        api.remove_container(container["Id"], force=True, v=True)
                time.sleep(pause)
            api.prune_volumes(filters=owned)
            return
        except (docker.errors.DockerException, OSError):
            time.sleep(1)


def _clean_up() -> None:
    # Slurm signals every process of a job that it ends, with SIGUSR2 first if the job asked for notice.
    for number in (signal.SIGTERM, signal.SIGUSR2):
        signal.signal(number, signal.SIG_IGN)
    watched: set[tuple[str, Any]] = set()
    for line in sys.stdin:
        wanted, *item = json.loads(line)
        (watched.add if wanted else watched.discard)(tuple(item))
    actions = {
        "group": lambda group: os.killpg(group, signal.SIGTERM),
        "owner": _remove_owned,
        "folder": lambda folder: shutil.rmtree(folder, ignore_errors=True),
    }
    for kind, action in actions.items():
        for subject in [subject for each, subject in watched if each == kind]:
            with contextlib.suppress(OSError):
                action(subject)


if __name__ == "__main__":
    _clean_up()
