"""What every source of tasks hands to the harness: an uncensored database and the label tables."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from relbox_sdk import Task


@dataclass(frozen=True, kw_only=True)
class SourceTable:
    """One Parquet file whose keys are row positions.

    The primary key counts 0, 1, 2, ... and a table with both a primary key and a time is sorted by time, nulls last.
    A foreign key is its parent's position, or null. One column may be both only if it means the same in both roles.
    """

    path: Path
    pkey_col: str | None = None
    time_col: str | None = None
    fkeys: Mapping[str, str] = field(default_factory=dict)
    withheld: Sequence[str] = ()
    """Columns that no method may see."""
    own_key: Mapping[str, str] = field(default_factory=dict)
    """From each of the user's key columns to the file's column with its values. Empty where keys are positions."""


@dataclass(frozen=True, kw_only=True)
class TaskData:
    """A task, ready to be censored.

    A label table has the task's time, entity (a position) and target columns, in any row order. Censoring drops the
    entities and items that do not exist at a split's cut-off or, in rolling history, at their anchor.
    """

    name: str
    """`database/task`."""
    data_state: str
    """Which release of the data this is, such as `relbench-2.1.2`. Scores of two states are not comparable."""
    task: Task
    tables: Mapping[str, SourceTable]
    val_cutoff: datetime.datetime
    test_cutoff: datetime.datetime
    train: pa.Table
    val: pa.Table
    test: pa.Table
    """Has no target column when the task is a forecast."""
    findings: Sequence[str] = ()
    """What the user should be told before a run: rows dropped, keys nulled, columns withheld or suspect."""
    classes: Sequence[str] = ()
    """For multiclass labels, the user's own value of each code."""
    anchor_shift: datetime.timedelta = datetime.timedelta()
    """How much earlier the label times and cut-offs are than the user's own, because the window includes its anchor."""
