"""What is built in: methods, suites and tasks."""

from typing import Any

from relbox.packaging.manifest import built_in_methods
from relbox.sources.suites import SUITES, TASK_TYPES


def built_ins() -> dict[str, dict[str, Any]]:
    """Each method's summary, each suite's tasks and each task's type."""
    methods = {name: method.summary for name, method in built_in_methods().items()}
    return {"methods": methods, "suites": SUITES, "tasks": TASK_TYPES}
