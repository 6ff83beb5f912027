"""What the fault campaign breaks. All of it is the campaign's own: a small disk, a Docker engine, and its sweeps."""

import contextlib
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import docker
import psutil

DISK_BYTES = 48 << 20


@contextlib.contextmanager
def small_disk(folder: Path) -> Iterator[bool]:
    """Mount a tmpfs at `folder`. Yields whether that was allowed."""
    folder.mkdir()
    command = ["mount", "-t", "tmpfs", "-o", f"size={DISK_BYTES}", "tmpfs", folder]
    mounted = subprocess.run(command, capture_output=True).returncode == 0
    try:
        yield mounted
    finally:
        if mounted:
            subprocess.run(["umount", "--lazy", folder], check=True)


class Engine:
    """A private Docker engine without a network."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.host = f"unix://{folder}/docker.sock"
        folder.mkdir()
        self.start()

    def start(self) -> None:
        folder = self.folder
        command = ["dockerd", "--data-root", folder / "data", "--exec-root", folder / "exec", "-H", self.host]
        command += ["--pidfile", folder / "pid", "--iptables=false", "--ip-forward=false", "--ip-masq=false"]
        with (folder / "log").open("a") as log:
            self.process = subprocess.Popen([*command, "--bridge=none"], stdout=log, stderr=log, cwd="/")
        while self.process.poll() is None:
            with contextlib.suppress(docker.errors.DockerException):
                self.api = docker.APIClient(self.host, timeout=600)
                return
            time.sleep(0.1)
        raise RuntimeError(f"dockerd did not start:\n{(folder / 'log').read_text()[-2000:]}")

    def kill(self) -> None:
        """With its containerd, whose stale pid file would keep the next engine waiting for it."""
        helpers = psutil.Process(self.process.pid).children()
        self.process.kill()
        self.process.wait()
        for helper in helpers:
            with contextlib.suppress(psutil.Error):
                helper.kill()
        (self.folder / "exec" / "containerd" / "containerd.pid").unlink(missing_ok=True)

    def close(self) -> None:
        self.process.terminate()
        self.process.wait()
        # A killed engine may leave shims and mounts of which its successors do not know.
        for process in psutil.process_iter():
            if f"-address {self.folder}/exec/" in command_of(process):
                with contextlib.suppress(psutil.Error):
                    process.kill()
        for mount in reversed(psutil.disk_partitions(all=True)):
            if Path(mount.mountpoint).is_relative_to(self.folder):
                subprocess.run(["umount", "--lazy", mount.mountpoint], check=True)


class Sweep:
    """One `relbox sweep` command, in a process group of its own."""

    def __init__(self, arguments: list[str], folder: Path, environ: dict[str, str], log: Path) -> None:
        self.log = log
        with log.open("w") as output:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "relbox", "sweep", *arguments],
                cwd=folder,
                env=os.environ | environ,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    @property
    def running(self) -> bool:
        return self.process.poll() is None

    def descendants(self) -> list[psutil.Process]:
        with contextlib.suppress(psutil.Error):
            return psutil.Process(self.process.pid).children(recursive=True)
        return []


def command_of(process: psutil.Process) -> str:
    """Empty for a process that has ended."""
    with contextlib.suppress(psutil.Error):
        return " ".join(process.cmdline()) if process.is_running() else ""
    return ""


def working_in(folder: Path) -> list[psutil.Process]:
    """A sweep, its janitor, its Slurm jobs and its methods outside containers all have their current folder there."""
    return [each for each in psutil.process_iter(["cwd"]) if Path(each.info["cwd"] or "/").is_relative_to(folder)]
