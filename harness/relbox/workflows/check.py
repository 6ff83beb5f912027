"""Checking a task, and describing its data."""

from typing import Any

from relbox.core.settings import Settings
from relbox.sources.loading import load_task
from relbox.sources.suites import find_task
from relbox.sources.user.loading import open_task
from relbox.sources.user.summary import pool, summarize

__all__ = ["check", "pool"]


def check(task: str, settings: Settings) -> dict[str, Any]:
    """The task's summary. Raises RelboxError if the task fails a guard."""
    found = find_task(task)
    summary = summarize(load_task(found, settings))
    opened = open_task(found.file, settings) if found.file else None
    return summary | ({"ask": opened.ask, "query": opened.spec.query} if opened and opened.ask else {})
