"""Loading a task from whichever source its name points to."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from relbox.core.settings import Settings
from relbox.sources.relbench import version2
from relbox.sources.suites import DEMO, TASK_TYPES, choose_tasks
from relbox.tasks.splits import Splits, make_splits
from relbox.tasks.task_data import TaskData


@dataclass(frozen=True, kw_only=True)
class CensoredTask:
    name: str
    file: Path | None
    """The YAML file of a user's task."""
    data_state: str
    findings: Sequence[str]
    splits: Splits


def censored_task(text: str, settings: Settings) -> CensoredTask:
    data = load_task(text, settings)
    return CensoredTask(
        name=data.name,
        file=None if text in TASK_TYPES else Path(text).resolve(),
        data_state=data.data_state,
        findings=data.findings,
        splits=make_splits(data, settings),
    )


def load_task(text: str, settings: Settings) -> TaskData:
    """`text` is `database/task` or the path of a task's YAML file."""
    choose_tasks(None, [text])
    database, _, name = text.partition("/")
    # The sources are imported on use: a run on RelBench should not wait for a YAML parser.
    if text not in TASK_TYPES or text in DEMO:
        from relbox.sources import user

        return user.demo_task(name, settings) if text in DEMO else user.load_task(Path(text), settings)
    if settings.relbench3:
        from relbox.sources.relbench import version3

        return version3.load(database, name, settings)
    return version2.load(database, name, settings)
