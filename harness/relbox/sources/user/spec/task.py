"""The task file: its keys, and how they are checked."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, get_args

import msgspec
from msgspec import Meta

from relbox.core.errors import RelboxError
from relbox.sources.user.spec.database import DatabaseFile, read_database
from relbox.sources.user.spec.document import Name, Names, check_choices, convert, doc, read_mapping
from relbox.sources.user.spec.names import as_list, hint, with_home
from relbox_sdk import TaskType

Guard = Literal["after-window", "ignores-window"]


class TaskSpec(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    """A prediction task on a database."""

    database: Annotated[Name, doc("The database file, relative to this one.")]
    entity_table: Annotated[Name, doc("The table whose rows receive predictions.")]
    entity_col: Annotated[Name | Names, doc("The query's column with the entity's key, or its columns.")]
    time_col: Annotated[Name, doc("The query's column with the anchor.")]
    target_col: Annotated[Name, doc("The query's column with the label.")]
    task_type: TaskType
    timedelta: Annotated[Name, doc("The label window and the anchors' spacing, such as 30 days or 1 month.")]
    val_timestamp: Annotated[Name, doc("The first validation anchor.")]
    test_timestamp: Annotated[Name, doc("The first test anchor.")]
    query: Annotated[Name, doc("DuckDB SQL over the tables and timestamp_df. {timedelta} is the window.")]
    num_eval_timestamps: Annotated[int, Meta(ge=1), doc("At most this many validation and test anchors each.")] = 1
    train_timestamp: Annotated[Name | None, doc("No training anchor is earlier than this.")] = None
    entities: Annotated[
        Literal["all"] | list[str | int] | msgspec.UnsetType, doc("Whom to forecast for, unless ids are given.")
    ] = msgspec.UNSET
    at_timestamp: Annotated[Name | None, doc("When to forecast from: a time, or test_timestamp.")] = None
    waive: Annotated[dict[Guard, Name], doc("From a guard to the reason why this task may fail it.")] = {}

    @property
    def entity_columns(self) -> list[str]:
        return as_list(self.entity_col)


@dataclass(frozen=True)
class TaskFile:
    path: Path
    spec: TaskSpec
    database: DatabaseFile

    def refuse(self, key: str, message: str) -> RelboxError:
        return RelboxError(f"{self.path}: {key}: {message}")


def read_task(path: Path) -> TaskFile:
    document = read_mapping(path)
    if not document.keys() & {"database", "query", "entity_table"}:
        raise RelboxError(f"{path}: expected a task file, with `database` and `query`. Is this the database file?")
    if isinstance(document.get("task_type"), str):
        check_choices(f"{path}: task_type", [document["task_type"]], map(str, TaskType))
    if isinstance(document.get("waive"), dict | list):
        check_choices(f"{path}: waive", document["waive"], get_args(Guard))
    spec = convert(document, TaskSpec, f"{path}: ")
    location = path.parent / with_home(spec.database)
    if not location.is_file():
        beside = (file.name for file in location.parent.glob("*.y*ml"))
        raise RelboxError(f"{path}: database: there is no file {location}. {hint(location.name, beside)}")
    task = TaskFile(path, spec, read_database(location))
    check_choices(f"{path}: entity_table", [spec.entity_table], task.database.tables)
    key = task.database.tables[spec.entity_table].key
    if not key:
        raise task.refuse("entity_table", f"{spec.entity_table} has no primary key. Give it a `pkey` in {location}.")
    if len(key) != len(spec.entity_columns):
        raise task.refuse("entity_col", f"expected one column for each of {key}, got {spec.entity_columns}.")
    outputs = [spec.time_col, spec.target_col, *spec.entity_columns]
    if len({name.lower() for name in outputs}) < len(outputs):
        raise task.refuse("time_col, target_col, entity_col", f"expected different names, got {outputs}.")
    return task
