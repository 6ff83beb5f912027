"""Loading a task from whichever source its name points to."""

from pathlib import Path

from relbox.data import relbench2
from relbox.data.source import TaskData
from relbox.data.suites import DEMO, TASK_TYPES, choose_tasks
from relbox.settings import Settings


def load_task(text: str, settings: Settings) -> TaskData:
    """`text` is `database/task` or the path of a task's YAML file."""
    choose_tasks(None, [text])
    database, _, name = text.partition("/")
    # The sources are imported on use: a run on RelBench should not wait for a YAML parser.
    if text not in TASK_TYPES or text in DEMO:
        from relbox import userdb

        return userdb.demo_task(name, settings) if text in DEMO else userdb.load_task(Path(text), settings)
    if settings.relbench3:
        from relbox.data import relbench3

        return relbench3.load(database, name, settings)
    return relbench2.load(database, name, settings)
