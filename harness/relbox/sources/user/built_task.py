"""What the cache holds about a built task. Reading it needs neither DuckDB nor pandas."""

import datetime
from pathlib import Path

import msgspec

from relbox.sources.user.built import BuiltDatabase, read_parquet
from relbox.sources.user.spec.task import TaskFile
from relbox.tasks.task_data import SourceTable, TaskData
from relbox_sdk import Task

SPLITS = ("train", "val", "test")


class BuiltTask(msgspec.Struct, kw_only=True):
    """Describes a folder with `train.parquet`, `val.parquet` and `test.parquet`."""

    window: datetime.timedelta
    val_cutoff: datetime.datetime
    test_cutoff: datetime.datetime
    withheld: dict[str, list[str]]
    findings: list[str]


class BuiltForecast(BuiltTask, kw_only=True):
    entities: int
    """How many exist at the test cut-off."""
    query_chooses: bool
    """Whether the test table holds the query's own population. If not, it holds every entity."""


def entity_column(task: TaskFile) -> str:
    """The name of the label tables' one entity column."""
    return "+".join(task.spec.entity_columns)


def task_data(task: TaskFile, database: BuiltDatabase, folder: Path, built: BuiltTask) -> TaskData:
    spec = task.spec
    names = [spec.time_col, entity_column(task), spec.target_col]
    labels = [read_parquet(folder / f"{split}.parquet") for split in SPLITS]
    train, val, test = (rows.rename_columns(names[: rows.num_columns]) for rows in labels)
    return TaskData(
        name=f"{task.path.absolute().parent.resolve().name}/{task.path.stem}",
        data_state="user",
        task=Task(
            task_type=spec.task_type,
            entity_table=spec.entity_table,
            entity_col=entity_column(task),
            time_col=spec.time_col,
            target_col=spec.target_col,
            timedelta=built.window,
        ),
        tables={
            name: SourceTable(
                path=database.path(name),
                pkey_col=table.pkey_col,
                time_col=table.time_col,
                fkeys={column: link.parent for column, link in table.links.items()},
                withheld=(*table.private, *built.withheld.get(name, ())),
                own_key={} if table.part_of else {key: table.own[key] for key in task.database.tables[name].key},
            )
            for name, table in database.tables.items()
        },
        val_cutoff=built.val_cutoff,
        test_cutoff=built.test_cutoff,
        train=train,
        val=val,
        test=test,
        findings=(*database.findings, *built.findings),
    )
