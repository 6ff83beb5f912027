"""The built-in tasks and suites by name. Nothing here needs a download or a heavy import."""

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from relbox.core.errors import RelboxError
from relbox.core.spelling import suggestion


class BuiltInTask(NamedTuple):
    """A line of tasks.csv. RelBench's sizes are the published ones."""

    suite: str
    task_type: str
    per_event: bool
    test_rows: int | None
    """None if it is not known without a download."""
    database_rows: int
    licence: str


def _read_tasks() -> dict[str, BuiltInTask]:
    _, *lines = csv.reader(Path(__file__).with_name("tasks.csv").read_text(encoding="utf-8").splitlines())
    return {
        name: BuiltInTask(suite, task_type, anchors == "events", int(test) if test else None, int(rows), licence)
        for name, suite, task_type, anchors, test, rows, licence in lines
    }


def _suites() -> dict[str, list[str]]:
    """Each database of the paper is a suite too, with the paper's tasks."""
    suites: dict[str, list[str]] = {}
    for name, task in TASKS.items():
        suites.setdefault(task.suite, []).append(name)
        if task.suite == "relbench-v1":
            suites.setdefault(name.partition("/")[0], []).append(name)
    return suites


TASKS = _read_tasks()
SUITES = _suites()


class FoundTask(NamedTuple):
    """A task that is known to exist. Its data have not been read."""

    text: str
    """What the user gave: `database/task`, or a path."""
    file: Path | None = None
    """The YAML file of a user's task. A built-in task has none."""


def find_task(text: str) -> FoundTask:
    """A built-in name goes before a file of that name."""
    if text in TASKS:
        return FoundTask(text)
    if not Path(text).is_file():
        raise RelboxError(
            f"Unknown task `{text}`.{suggestion(text, TASKS)} Give `database/task` (see `relbox list`) or the "
            "path of a task's YAML file."
        )
    return FoundTask(text, Path(text))


def choose_tasks(suite: str | None, tasks: Sequence[str]) -> list[FoundTask]:
    """The tasks of a command, each once: the suite's and those named, or else the demo's."""
    if suite is not None and suite not in SUITES:
        raise RelboxError(f"Unknown suite `{suite}`.{suggestion(suite, SUITES)} The suites are {', '.join(SUITES)}.")
    texts = [*(SUITES[suite] if suite else ()), *tasks] or SUITES["demo"]
    return [find_task(text) for text in dict.fromkeys(texts)]
