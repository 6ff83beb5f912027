"""relbox's task, tables and splits as the RelBench objects that RelArena's methods expect."""

from functools import cached_property
from types import SimpleNamespace
from typing import Any, NoReturn

import pandas as pd
from relarena_core import InnerSplit, OuterSplit
from relbench import base, metrics

from relbox_sdk import Database, Split, Table, Task


class UnlabelledTask(base.EntityTask):
    """RelBench's task can load every label, the test's too. This one only describes, and scores tables it is given."""

    def __init__(self, task: Task, **cutoffs: pd.Timestamp) -> None:
        self.task_type = base.TaskType(task.task_type.value)
        self.entity_table = task.entity_table
        self.entity_col = task.entity_col
        self.time_col = task.time_col
        self.target_col = task.target_col
        self.timedelta = pd.Timedelta(task.timedelta)
        binary = [metrics.average_precision, metrics.accuracy, metrics.f1, metrics.roc_auc]
        self.metrics = binary if task.is_binary else [metrics.r2, metrics.mae, metrics.rmse]
        self.dataset = SimpleNamespace(**cutoffs)
        self.cache_dir = None

    def get_table(self, split: str, mask_input_cols: Any = None) -> NoReturn:
        raise PermissionError(f"The task holds no `{split}` table under relbox; use the tables given to fit or run.")


class LazyTable(base.Table):
    """Becomes a data frame on first use, since many methods read one table out of a large database."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self.fkey_col_to_pkey_table = dict(table.fkey_col_to_pkey_table)
        self.pkey_col = table.pkey_col
        self.time_col = table.time_col
        self.removed_cols = None

    @cached_property
    def df(self) -> pd.DataFrame:
        return self._table.df


def database(db: Database) -> base.Database:
    return base.Database({name: LazyTable(table) for name, table in db.table_dict.items()})


def splits(inner: Split, outer: Split) -> tuple[InnerSplit, OuterSplit]:
    assert outer.test is not None
    val = LazyTable(inner.val)
    return (
        InnerSplit(**_common(inner), eval_table=val, eval_target=val),
        OuterSplit(**_common(outer), eval_table=LazyTable(outer.test), val_table=LazyTable(outer.val)),
    )


def _common(split: Split) -> dict[str, Any]:
    return {
        "db_state": database(split.db),
        "cutoff": pd.Timestamp(split.db.cutoff),
        "train_table": LazyTable(split.train),
    }
