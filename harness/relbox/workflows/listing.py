"""What is built in: methods, suites and tasks."""

from typing import Any

from relbox.packaging.catalog import built_in_summaries
from relbox.sources.suites import SUITES, TASK_TYPES


def built_ins() -> dict[str, dict[str, Any]]:
    """Each method's summary, each suite's tasks and each task's type."""
    return {"methods": built_in_summaries(), "suites": SUITES, "tasks": TASK_TYPES}
