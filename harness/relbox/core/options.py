"""The choices that hold for every run of one command."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from relbox.core.errors import RelboxError

RUNTIMES = ("docker", "apptainer", "local")


@dataclass(frozen=True, kw_only=True)
class Options:
    profile: str = "quick"
    trials: int | None = None
    """Replaces the profile's trial budget."""
    runtime: str | None = None
    """None: docker where an engine answers, else local."""
    time_limit: float = 24 * 3600
    """Seconds for a whole run, preprocessing included."""
    trial_time_limit: float | None = None
    """Seconds for one trial. None: half of the time that the run has left."""
    cpus: int | None = None
    memory_bytes: int | None = None
    gpus: str | None = None
    """`all`, or device numbers with commas between."""
    allow_network: bool = False
    secrets: Sequence[str] = ()
    """Variables of the host that a method other than a built-in one may read."""
    weights: Mapping[str, Path] = field(default_factory=dict)
    """Folders to use in place of downloads, by the weights' name."""

    def __post_init__(self) -> None:
        if self.runtime not in (None, *RUNTIMES):
            raise RelboxError(f"Unknown runtime `{self.runtime}`; the runtimes are {', '.join(RUNTIMES)}.")
        if self.trials is not None and self.trials < 0:
            raise RelboxError(f"The trial budget must be 0 or more, not {self.trials}.")
        for name in ("time_limit", "trial_time_limit", "cpus", "memory_bytes"):
            if getattr(self, name) is not None and getattr(self, name) <= 0:
                raise RelboxError(f"`{name}` must be above 0, not {getattr(self, name)}.")
        if self.cpus and self.cpus > available_cpus():
            raise RelboxError(f"{self.cpus} cores were asked for, and this machine offers {available_cpus()}.")

    @property
    def flavour(self) -> Literal["cpu", "cuda"]:
        return "cuda" if self.gpus else "cpu"

    @property
    def cpu_cap(self) -> int:
        return self.cpus or available_cpus()

    @property
    def memory_cap(self) -> int:
        return self.memory_bytes or available_memory_bytes()


def available_cpus() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def available_memory_bytes() -> int:
    """Nine tenths of the machine's memory: the rest is for the harness and the system."""
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") * 9 // 10
