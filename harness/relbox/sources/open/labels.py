"""The labels of a task of the `open` suite, made without the guards.

The guards take most of the time that loading a task takes, and these tasks never change. So the tests run the guards
instead, and show that those refuse nothing and change nothing.
"""

from pathlib import Path

from relbox.sources.user.build import read_benchmark
from relbox.sources.user.built import BuiltDatabase
from relbox.sources.user.built_task import BuiltTask
from relbox.sources.user.labels.files import find_classes, write_labels
from relbox.sources.user.labels.query import open_query
from relbox.sources.user.spec.task import TaskFile


def build_labels(task: TaskFile, database: BuiltDatabase, folder: Path) -> BuiltTask:
    with open_query(task, database, folder, None) as query:
        schedule, parts = read_benchmark(query)
        classes = find_classes(query, parts["train"].rows, parts["val"].rows)
        write_labels(query, {split: part.rows for split, part in parts.items()}, classes, folder)
    return BuiltTask(
        window=query.window.longest,
        window_months=query.window.months,
        val_cutoff=schedule.val,
        test_cutoff=schedule.test,
        shift=query.shift,
        classes=classes,
        withheld={},
        delayed={},
        findings=[],
    )
