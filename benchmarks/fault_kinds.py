"""The faults. Each acts on a running sweep, and returns False if it found nothing to act on."""

import contextlib
import os
import random
import signal
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import docker
import psutil
from fault_rigs import DISK_BYTES, Engine, Sweep, command_of

from relbox.workflows.sweep import queue

DAMAGED_KINDS = ("censored", "labels", "prepared", "code", "descriptions", "userdb")


@dataclass
class Scene:
    random: random.Random
    cache: Path
    results: Path
    start: Callable[[], Sweep]
    engine: Engine | None
    step_name: str
    """The name of the method's process while it is between two test steps."""
    sweeps: list[Sweep] = field(default_factory=list)
    damaged_runs: set[str] = field(default_factory=set)
    """Those whose own files were damaged. They may repeat trials."""

    @property
    def sweep(self) -> Sweep:
        return self.sweeps[0]


def kill_harness(scene: Scene) -> bool:
    number = scene.random.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
    scene.random.choice([os.kill, os.killpg])(scene.sweep.process.pid, number)
    return True


def kill_method(scene: Scene) -> bool:
    """Its container, its server, the process that forks its workers, or a worker."""
    with contextlib.suppress(IndexError, psutil.Error, docker.errors.APIError):
        if scene.engine:
            scene.engine.api.kill(scene.random.choice(scene.engine.api.containers())["Id"])
        else:
            serving = [each for each in scene.sweep.descendants() if "relbox_sdk.serve" in command_of(each)]
            scene.random.choice(serving).kill()
        return True
    return False


def kill_between_steps(scene: Scene) -> bool:
    """The harness or the method, after a test step was answered and before the next is."""
    stepping = any(each.info["name"] == scene.step_name for each in psutil.process_iter(["name"]))
    return stepping and scene.random.choice([kill_harness, kill_method])(scene)


def kill_engine(scene: Scene) -> bool:
    assert scene.engine
    scene.engine.kill()
    time.sleep(scene.random.uniform(0, 4))
    scene.engine.start()
    return True


def kill_slurm_job(scene: Scene) -> bool:
    own = [job.id for key, job in queue.read().items() if (scene.cache / "sweeps" / key).exists() and job.running]
    if not own:
        return False
    cancel, kill, requeue = [["scancel"]], [["scancel", "--full", "--signal=KILL"]], [["scontrol", "requeue"]]
    notice = [["scancel", "--signal=TERM"], ["scancel", "--signal=USR2"]]
    job, commands = scene.random.choice(own), scene.random.choice([cancel, kill, requeue, notice])
    return [subprocess.run([*command, job], capture_output=True).returncode for command in commands][0] == 0


def fill_disk(scene: Scene) -> bool:
    """The cache, the scratch folders and the results share the disk. A few pages may be left free."""
    filler = scene.cache.parent / "filler"
    with filler.open("wb", buffering=0) as file:
        file.write(bytes(DISK_BYTES))
        file.truncate(max(file.tell() - 4096 * scene.random.choice([0, 0, 1, 2, 4, 8]), 0))
    with contextlib.suppress(subprocess.TimeoutExpired):
        scene.sweep.process.wait(scene.random.choice([0.3, 1, 3, 60]))
    filler.unlink()
    return True


def damage_cache(scene: Scene) -> bool:
    return _damage(_files(scene.cache / scene.random.choice(DAMAGED_KINDS)), scene.random) is not None


def damage_record(scene: Scene) -> bool:
    """A file of a finished run, or a finished trial of an unfinished one."""
    if path := _damage(_files(scene.results) + _files(scene.results / ".unfinished"), scene.random):
        scene.damaged_runs.add(path.parent.name)
    return path is not None


def start_twice(scene: Scene) -> bool:
    scene.sweeps.append(scene.start())
    return True


def _files(root: Path) -> list[Path]:
    found = []
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [Path(folder, name) for name in names if not name.startswith(".")]
    return sorted(found)


def _damage(paths: list[Path], random: random.Random) -> Path | None:
    with contextlib.suppress(IndexError, FileNotFoundError, ValueError):
        path = random.choice(paths)
        place, how = random.randrange(path.stat().st_size), random.choice(["delete", "cut", "zero", "flip"])
        with path.open("r+b") as file:
            file.seek(place)
            if how == "delete":
                path.unlink()
            elif how == "cut":
                file.truncate()
            else:
                content = bytes(512) if how == "zero" else bytes([file.read(1)[0] ^ 1 << random.randrange(8)])
                file.seek(place)
                file.write(content)
        return path
    return None


Fault = Callable[[Scene], bool]
# Repeats set the proportions.
FAULTS: dict[str, list[Fault]] = {
    "local": [kill_harness, kill_between_steps, kill_method, fill_disk, damage_cache, damage_record, start_twice] * 2,
    "sandbox": [kill_between_steps, kill_harness, kill_method, fill_disk],
    "docker": [kill_engine, kill_between_steps, kill_harness, kill_method],
    "apptainer": [kill_harness, kill_between_steps, kill_method],
    "slurm": [kill_slurm_job] * 2,
}
