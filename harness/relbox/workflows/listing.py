"""What is built in: methods, suites and tasks."""

from typing import Any

from relbox.packaging.catalog import built_in_summaries
from relbox.sources.suites import SUITES, TASKS


def built_ins() -> dict[str, dict[str, Any]]:
    """Each method's summary, each suite's tasks, and each task's type. `details` adds a task's size and licence."""
    return {
        "methods": built_in_summaries(),
        "suites": SUITES,
        "tasks": {name: task.task_type for name, task in TASKS.items()},
        "details": {name: task._asdict() for name, task in TASKS.items()},
    }
