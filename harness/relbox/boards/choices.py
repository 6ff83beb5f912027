"""What a user can ask of a leaderboard. Whatever is left empty is chosen for them, and a note says how."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from relbox.boards.runs import KIND_TITLES
from relbox.core.declaration import Option

DEFAULT_FOLDER = Path("results")
MIXABLE = ("profile", "trials", "data", "version", "sealed")
COVERS = ("most", "all", "shared")


@dataclass(frozen=True)
class Inputs:
    results: str | Path = Option("default: results", "DIR", Path).default(DEFAULT_FOLDER)
    imports: Sequence[str | Path] = Option("add the runs in a RelArena results CSV", "FILE", shape="list").default(())
    paper: bool = Option("add the scores that the RelArena paper prints", parse=bool).default(False)


@dataclass(frozen=True, kw_only=True)
class Subsets:
    methods: Collection[str] = Option("only these methods or labels", "NAME", shape="list").default(())
    tasks: Collection[str] = Option("exactly these tasks", "DATABASE/TASK", shape="list").default(())
    databases: Collection[str] = Option("only the tasks of these databases", "NAME", shape="list").default(())
    task_type: str | Collection[str] | None = Option(
        f"only the tasks of these kinds: {', '.join(KIND_TITLES)}", "KIND", shape="list"
    ).default(None)
    seeds: Collection[int] = Option("only these seeds", "N", int, shape="list").default(())
    cover: str | None = Option(
        "rank on the tasks that most methods have finished (the default), on all, or on those that every one has",
        choices=COVERS,
    ).default(None)


@dataclass(frozen=True, kw_only=True)
class Conditions:
    unsealed: bool = Option("the unsealed scores; default: the sealed ones, if any", parse=bool).default(False)
    profile: str | None = Option("default: the one with most scores", "NAME").default(None)
    trials: int | None = Option("the runs made with this trial budget", "N", int).default(None)
    metric: str | None = Option("the metric for the tasks that were run with several", "NAME").default(None)
    data: Collection[str] = Option(
        "a data state or the start of a fingerprint, for the tasks that have it", "STATE", shape="list"
    ).default(())
    versions: Collection[str] = Option(
        "the start of a method's version; default: its newest", "VERSION", shape="list"
    ).default(())
    mix: Collection[str] = Option(
        f"let runs share a board although they differ in any of: {', '.join(MIXABLE)}", "WHAT", shape="list"
    ).default(())


@dataclass(frozen=True)
class Choices(Conditions, Subsets, Inputs):
    @property
    def folder(self) -> Path:
        return Path(self.results)
