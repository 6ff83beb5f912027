"""The user's relbox jobs in Slurm's queue. It asks `squeue`, since submitit's `sacct` needs an accounting database."""

import subprocess
from dataclasses import dataclass

from relbox.core.errors import InfrastructureError

PREFIX = "relbox-"
"""A job's name is this and its run's key."""


@dataclass(frozen=True)
class QueuedJob:
    id: str
    state: str
    reason: str

    @property
    def running(self) -> bool:
        return self.state != "PENDING"

    @property
    def remark(self) -> str:
        return f"job {self.id}" + (f" waits for {self.reason}" if not self.running and self.reason != "None" else "")


def read() -> dict[str, QueuedJob]:
    """By key."""
    command = ["squeue", "--me", "--all", "--noheader", "--format=%i|%T|%r|%j"]
    try:
        result = subprocess.run(command, capture_output=True, text=True)
    except FileNotFoundError:
        raise InfrastructureError("`squeue` is not on PATH; run this on a Slurm cluster's login node.") from None
    if result.returncode:
        raise InfrastructureError(f"Slurm does not answer: {result.stderr.strip()}")
    rows = (line.split("|", 3) for line in result.stdout.splitlines())
    return {row[-1].removeprefix(PREFIX): QueuedJob(*row[:3]) for row in rows if row[-1].startswith(PREFIX)}
