"""The built-in tasks and suites by name. Nothing here needs a download or a heavy import."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from relbox.core.errors import RelboxError
from relbox.core.spelling import suggestion

_RELBENCH_FILE = Path(__file__).with_name("relbench") / "relbench.toml"
RELBENCH: dict[str, Any] = tomllib.loads(_RELBENCH_FILE.read_text(encoding="utf-8"))
DEMO = {"nycflights13/plane-delay": "binary_classification", "nycflights13/plane-flights": "regression"}
_BY_DATABASE = {name: [f"{name}/{task}" for task in database["tasks"]] for name, database in RELBENCH.items()}
SUITES = {"demo": list(DEMO), **_BY_DATABASE, "relbench-v1": sum(_BY_DATABASE.values(), [])}
TASK_TYPES = DEMO | {
    f"{name}/{task}": facts["task_type"] for name in RELBENCH for task, facts in RELBENCH[name]["tasks"].items()
}


class FoundTask(NamedTuple):
    """A task that is known to exist. Its data have not been read."""

    text: str
    """What the user gave: `database/task`, or a path."""
    file: Path | None = None
    """The YAML file of a user's task. A built-in task has none."""


def find_task(text: str) -> FoundTask:
    """A built-in name goes before a file of that name."""
    if text in TASK_TYPES:
        return FoundTask(text)
    if not Path(text).is_file():
        raise RelboxError(
            f"Unknown task `{text}`.{suggestion(text, TASK_TYPES)} Give `database/task` (see `relbox list`) or the "
            "path of a task's YAML file."
        )
    return FoundTask(text, Path(text))


def choose_tasks(suite: str | None, tasks: Sequence[str]) -> list[FoundTask]:
    """The tasks of a command, each once: the suite's and those named, or else the demo's."""
    if suite is not None and suite not in SUITES:
        raise RelboxError(f"Unknown suite `{suite}`.{suggestion(suite, SUITES)} The suites are {', '.join(SUITES)}.")
    texts = [*(SUITES[suite] if suite else ()), *tasks] or SUITES["demo"]
    return [find_task(text) for text in dict.fromkeys(texts)]
