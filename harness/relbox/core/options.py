"""The options of runs. Each is declared here once, with its type, its default and its help."""

import dataclasses
import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from relbox.core.declaration import Option, duration, folder, literal, size
from relbox.core.errors import RelboxError
from relbox.core.machine import available_cpus, available_memory_bytes
from relbox.core.runtimes import RUNTIMES

PathText = str | os.PathLike[str]


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Which tasks and seeds to run, and where their records go."""

    suite: str | None = Option("demo (the default), or another of `relbox list`", "S").default(None)
    tasks: PathText | Sequence[PathText] = Option("database/task, or a YAML file", "TASK", shape="list").default(())
    seeds: Sequence[int] = Option("default: 0", "N", int, shape="list").default((0,))
    relbench3: str = Option("use RelBench 3's data, from a folder or a revision on the Hub", "SOURCE").default("")
    results: PathText = Option("default: results", "DIR", Path).default(Path("results"))


@dataclass(frozen=True, kw_only=True)
class Budget:
    """How much a run may try. Times are in seconds."""

    profile: str = Option("default: quick", choices=("quick", "paper")).default("quick")
    trials: int | None = Option("replace the profile's trial budget", "N", int).default(None)
    time_limit: float = Option("for each run, with its preprocessing; default: 24h", "DURATION", duration).default(
        86400
    )
    trial_time_limit: float | None = Option("default: half of the run's rest", "DURATION", duration).default(None)


@dataclass(frozen=True, kw_only=True)
class Machine:
    """What a method runs in, and what it is given."""

    runtime: str | None = Option("default: docker where an engine answers, else sandbox", choices=RUNTIMES).default(
        None
    )
    cpus: int | None = Option("default: all", "N", int).default(None)
    memory_bytes: int | None = Option("default: 90%% of the machine's", "SIZE", size).default(None)
    gpus: str | None = Option("`all`, or device numbers such as 0,1", "WHICH").default(None)
    allow_network: bool = Option("let a method that asks for it use the network", parse=bool).default(False)
    secrets: Sequence[str] = Option("let a method read this variable", "NAME", shape="repeated").default(())
    weights: Mapping[str, Path] = Option("a folder in place of a download", "NAME=DIR", folder, shape="pairs").default(
        {}
    )


@dataclass(frozen=True, kw_only=True)
class Variant:
    """A changed method, which gets a row of its own on a board."""

    config: Mapping[str, Any] = Option(
        "fix a value of `self.config` in every trial", "KEY=VALUE", literal, shape="pairs"
    ).default({})
    label: str | None = Option("a name for this variant; default: its --config", "NAME").default(None)


@dataclass(frozen=True, kw_only=True)
class Options(Machine, Budget, Variant):
    """The choices that hold for every run of one command."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "weights", {name: Path(path).absolute() for name, path in self.weights.items()})
        try:
            object.__setattr__(self, "config", json.loads(json.dumps(dict(self.config), allow_nan=False)))
        except (TypeError, ValueError) as error:
            raise RelboxError(f"`config` must hold JSON values: {error}.") from None
        if self.label is not None and not re.fullmatch(r"\w([\w .,+=-]{0,62}\w)?", self.label):
            raise RelboxError(f"A label is up to 64 letters, digits, spaces and dashes, not {self.label!r}.")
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
    def options(self) -> "Options":
        """Without the further fields of a subclass."""
        return Options(**{field.name: getattr(self, field.name) for field in dataclasses.fields(Options)})

    @property
    def flavour(self) -> Literal["cpu", "cuda"]:
        return "cuda" if self.gpus else "cpu"

    @property
    def cpu_cap(self) -> int:
        return self.cpus or available_cpus()

    @property
    def memory_cap(self) -> int:
        return self.memory_bytes or available_memory_bytes()
