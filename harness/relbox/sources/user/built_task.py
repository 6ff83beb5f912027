"""What the cache holds about a built task. Reading it needs neither DuckDB nor pandas."""

import datetime
from pathlib import Path

import msgspec

from relbox.sources.user.built import BuiltDatabase, read_parquet
from relbox.sources.user.spec.task import TaskFile
from relbox.tasks.task_data import SourceTable, TaskData
from relbox_sdk import Task
from relbox_sdk.kinds import KINDS

SPLITS = ("train", "val", "test")


class BuiltTask(msgspec.Struct, kw_only=True):
    """Describes a folder with `train.parquet`, `val.parquet` and `test.parquet`."""

    window: datetime.timedelta
    window_months: int
    val_cutoff: datetime.datetime
    test_cutoff: datetime.datetime
    shift: datetime.timedelta
    """How much earlier than the user's own the cut-offs and the labels' times are."""
    classes: list[str]
    withheld: dict[str, dict[str, str]]
    """Why methods do not get a column, by table and column."""
    delayed: dict[str, str]
    """From a table to the folder's file that methods get in its place, in which each row is a microsecond later."""
    findings: list[str]


class BuiltForecast(msgspec.Struct, kw_only=True):
    task: BuiltTask
    entities: int
    """How many exist at the test cut-off."""
    first_open: int
    """The position of the first event whose window is still open then. 0 if anchors are periodic."""
    query_chooses: bool
    """Whether the test table holds the query's own population. If not, it holds every entity from `first_open` on."""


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
            window_months=built.window_months,
            metric=spec.metric or "",
            history="rolling" if spec.rolling else "frozen",
            per_event=spec.per_event,
            num_classes=len(built.classes),
            item_table=spec.item_table,
            k=spec.k or 0,
        ),
        tables={
            name: SourceTable(
                path=folder / built.delayed[name] if name in built.delayed else database.path(name),
                pkey_col=table.pkey_col,
                time_col=table.time_col,
                fkeys={
                    column: link.parent
                    for column, link in table.links.items()
                    if column not in built.withheld.get(name, ())
                },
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
        findings=(*database.findings, *_question_findings(task), *built.findings),
        classes=built.classes,
        anchor_shift=built.shift,
    )


def _question_findings(task: TaskFile) -> list[str]:
    spec = task.spec
    kind = f"{'per-event ' * spec.per_event}{KINDS[spec.task_type].title}"
    periods = f"validation starts at {spec.val_timestamp} and test at {spec.test_timestamp}"
    return [f"The question is a {kind} task with a window of {spec.timedelta}; {periods}."] if task.ask else []
