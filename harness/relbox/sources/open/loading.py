"""From the name of a task of the `open` suite to its data, through the cache."""

import dataclasses
from pathlib import Path

from relbox.core.settings import Settings
from relbox.sources.open import DATA_STATE, FOLDER
from relbox.sources.user.built_task import BuiltTask, task_data
from relbox.sources.user.loading import cached, load_database
from relbox.sources.user.spec.task import read_task
from relbox.tasks.task_data import TaskData


def load(name: str, settings: Settings) -> TaskData:
    task = read_task(FOLDER / f"{name}.yaml")
    database = load_database(task.database, settings)

    def build(folder: Path) -> BuiltTask:
        from relbox.sources.open.labels import build_labels  # It needs DuckDB, which is slow to import.

        return build_labels(task, database, folder)

    built = cached(settings, [DATA_STATE, database.folder.name, task.spec], BuiltTask, build)
    # Findings are for a task's author. `relbox check` shows them when it is given the task's file.
    return dataclasses.replace(task_data(task, database, *built), data_state=DATA_STATE, findings=())
