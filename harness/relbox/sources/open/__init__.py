"""The `open` suite: a folder for each database, with its tables, its data card and its tasks as ordinary YAML."""

import dataclasses
from pathlib import Path

from relbox.core.settings import Settings
from relbox.sources.user.loading import load_task
from relbox.tasks.task_data import TaskData

FOLDER = Path(__file__).parent
DATA_STATE = "open-1"
"""Any change to a table or to a task makes a new state, because scores from before it cannot be compared."""


def load(database: str, name: str, settings: Settings) -> TaskData:
    data = load_task(FOLDER / database / f"{name}.yaml", settings)
    # Findings are for a task's author. `relbox check` shows them when it is given the task's file.
    return dataclasses.replace(data, data_state=DATA_STATE, findings=())
