"""From what the user names, a task file or a database with a question in one line, to the task to forecast."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from relbox.core.console import say
from relbox.core.errors import RelboxError
from relbox.core.options import PathText
from relbox.core.settings import Settings
from relbox.sources.user.loading import open_task, task_from_question
from relbox.sources.user.spec.task import TaskFile
from relbox.sources.user.spec.urls import without_password
from relbox.tasks.task_data import TaskData
from relbox_sdk import TaskType

Source = PathText | Mapping[str, Any]
"""A path, a PostgreSQL URL, or pandas or Polars frames by their tables' names."""
_DATABASE_ENDINGS = (".csv", ".parquet", ".xlsx", ".xls", ".sqlite", ".db", ".duckdb")


@dataclass(frozen=True, kw_only=True)
class Question:
    task: TaskFile
    words: str
    inputs: Sequence[Path]
    """The user's files that it reads."""
    assumptions: Sequence[str] = ()
    """What was guessed about a database that has no database file."""

    @property
    def metric(self) -> str:
        """A forecast of a number is its expected value, so that totals add up, unless the task asks for the median."""
        return self.task.spec.metric or "rmse"


def read_question(source: Source, ask: str | None, settings: Settings) -> Question:
    assumptions: Sequence[str] = ()
    if ask is None:
        task = open_task(_task_file(source), settings)
    else:
        from relbox.sources.user.ask.syntax import parse, tables_named
        from relbox.sources.user.draft.source import draft_source

        asked = parse(ask)
        draft = draft_source(
            source if isinstance(source, Mapping) else os.fspath(source),
            settings,
            needed=tables_named(ask),
            entity=(asked.entity_table.text, asked.entity_key.text) if asked.entity_key else None,
        )
        for assumption in (assumptions := draft.assumptions):
            say(f"Assumed: {assumption}")
        task = task_from_question(ask, draft.database, settings)
    database = task.database
    inputs = [database.path, *(path for table in database.tables for path in database.files(table))]
    return Question(
        task=task, words=_in_words(task), inputs=inputs + [task.path] * (ask is None), assumptions=assumptions
    )


def _task_file(source: Source) -> Path:
    if (
        not isinstance(source, Mapping)
        and Path(source).suffix.lower() not in _DATABASE_ENDINGS
        and Path(source).is_file()
    ):
        return Path(source)
    shown = "A dict of frames" if isinstance(source, Mapping) else without_password(os.fspath(source))
    raise RelboxError(
        f"{shown} is not a task's YAML file. Give one, or a database and a question, as in "
        "--ask 'PREDICT COUNT(orders.*, 0, 30, days) FOR EACH customers.id'."
    )


def _in_words(task: TaskFile) -> str:
    spec = task.spec
    if task.ask:
        from relbox.sources.user.ask.words import question_in_words

        return question_in_words(task.ask, spec.entity_table)
    asked = {
        TaskType.BINARY_CLASSIFICATION: f"how likely is “{spec.target_col}”",
        TaskType.REGRESSION: f"how much will “{spec.target_col}” be",
        TaskType.MULTICLASS_CLASSIFICATION: f"which “{spec.target_col}” will it be",
        TaskType.RECOMMENDATION: f"which “{spec.target_col}” will come up",
    }
    return f"For each of the {spec.entity_table}: {asked[spec.task_type]} within {spec.timedelta}?"


def with_metric(data: TaskData, metric: str) -> TaskData:
    """A metric that is not one of the task's kind leaves that kind's default."""
    return dataclasses.replace(data, task=dataclasses.replace(data.task, metric=metric))
