"""What the cache holds about a built database and a built task. Reading it needs neither DuckDB nor pandas."""

import datetime
from dataclasses import dataclass
from pathlib import Path

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from relbox.sources.user.spec.model import TaskFile
from relbox.tasks.task_data import SourceTable, TaskData
from relbox_sdk import Task

SPLITS = ("train", "val", "test")
PRIVATE = "relbox:"
"""Starts the names of the columns and tables that relbox adds."""


class Link(msgspec.Struct, kw_only=True):
    parent: str
    one_to_one: bool


class BuiltTable(msgspec.Struct, kw_only=True):
    """A Parquet file with the columns that methods see and, where those differ, the user's own values beside them."""

    file: str
    rows: int
    first: datetime.datetime | None
    last: datetime.datetime | None
    pkey_col: str | None
    time_col: str | None
    links: dict[str, Link]
    features: list[str]
    """The columns that are neither key nor time."""
    own: dict[str, str]
    """From each of the user's columns to the file's column that holds its values."""

    @property
    def private(self) -> list[str]:
        return [stored for name, stored in self.own.items() if stored != name]


class BuiltTables(msgspec.Struct):
    tables: dict[str, BuiltTable]
    findings: list[str]


@dataclass(frozen=True)
class BuiltDatabase:
    folder: Path
    tables: dict[str, BuiltTable]
    findings: list[str]

    def path(self, table: str) -> Path:
        return self.folder / self.tables[table].file

    @property
    def first(self) -> datetime.datetime:
        return min(table.first for table in self.tables.values() if table.first)

    @property
    def last(self) -> datetime.datetime:
        return max(table.last for table in self.tables.values() if table.last)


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


def read_parquet(path: Path) -> pa.Table:
    with pq.ParquetFile(path) as file:
        return file.read()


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
