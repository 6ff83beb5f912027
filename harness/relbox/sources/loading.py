"""Loading a task from its source."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from relbox.core.settings import Settings
from relbox.sources.relbench import version2
from relbox.sources.suites import SUITES, FoundTask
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
    classes: Sequence[str] = ()


def censored_task(task: FoundTask, settings: Settings) -> CensoredTask:
    data = load_task(task, settings)
    return CensoredTask(
        name=data.name,
        file=task.file and task.file.resolve(),
        data_state=data.data_state,
        findings=data.findings,
        classes=data.classes,
        splits=make_splits(data, settings),
    )


def load_task(task: FoundTask, settings: Settings) -> TaskData:
    database, _, name = task.text.partition("/")
    # The sources are imported on use: a run on RelBench should not wait for a YAML parser.
    if task.file or task.text in SUITES["demo"]:
        from relbox.sources import user

        return user.load_task(task.file, settings) if task.file else user.demo_task(name, settings)
    if task.text in SUITES["open"]:
        from relbox.sources.open.loading import load

        return load(task.text, settings)
    if settings.relbench3:
        from relbox.sources.relbench import version3

        return version3.load(database, name, settings)
    return version2.load(database, name, settings)
