"""The task file: its keys, and how they are checked."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import msgspec
from msgspec import Meta

from relbox.core.errors import RelboxError
from relbox.sources.user.spec import limits
from relbox.sources.user.spec.database import DatabaseFile, read_database
from relbox.sources.user.spec.document import Name, Names, check_choices, convert, doc, read_mapping
from relbox.sources.user.spec.names import as_list, hint, with_home
from relbox_sdk.kinds import KINDS, TaskType

Anchors = Literal["periodic", "events"]
History = Literal["frozen", "rolling"]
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
    anchors: Annotated[Anchors, doc("Anchors one window apart, or each row of entity_table at its own time.")] = (
        "periodic"
    )
    history: Annotated[History | None, doc("Whether methods get the rows that arrive during the test period.")] = None
    metric: Annotated[Name | None, doc("For regression: mae to predict the median, or rmse for the mean.")] = None
    item_table: Annotated[Name | None, doc("For recommendation: the table whose key target_col holds.")] = None
    k: Annotated[
        Annotated[int, Meta(ge=1, le=limits.MAX_RECOMMENDED)] | None, doc("For recommendation: how many items.")
    ] = None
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

    @property
    def per_event(self) -> bool:
        return self.anchors == "events"

    @property
    def rolling(self) -> bool:
        return self.per_event or self.history == "rolling"


@dataclass(frozen=True)
class TaskFile:
    path: Path
    spec: TaskSpec
    database: DatabaseFile
    ask: str | None = None
    """The question in one line that `spec` was made from. Its query may return null labels, which are left out."""

    def refuse(self, key: str, message: str) -> RelboxError:
        return RelboxError(f"{self.path}: {key}: {message}")


def read_task(path: Path) -> TaskFile:
    """For a file with a query. `loading.open_task` also takes one with a question."""
    return task_with_query(read_mapping(path), path)


def task_with_query(document: dict[Any, Any], path: Path) -> TaskFile:
    spec = task_spec(document, path)
    return checked(TaskFile(path, spec, read_task_database(spec.database, path)))


def task_spec(document: dict[Any, Any], path: Path) -> TaskSpec:
    if not document.keys() & {"database", "query", "entity_table"}:
        raise RelboxError(f"{path}: expected a task file, with `database` and `query`. Is this the database file?")
    for key, choices in (
        ("task_type", map(str, TaskType)),
        ("anchors", get_args(Anchors)),
        ("history", get_args(History)),
    ):
        if isinstance(document.get(key), str):
            check_choices(f"{path}: {key}", [document[key]], choices)
    if isinstance(document.get("waive"), dict | list):
        check_choices(f"{path}: waive", document["waive"], get_args(Guard))
    return convert(document, TaskSpec, f"{path}: ")


def read_task_database(written: str, path: Path) -> DatabaseFile:
    """The database file that the task file at `path` names."""
    location = path.parent / with_home(written)
    if not location.is_file():
        beside = (file.name for file in location.parent.glob("*.y*ml"))
        raise RelboxError(f"{path}: database: there is no file {location}. {hint(location.name, beside)}")
    return read_database(location)


def checked(task: TaskFile) -> TaskFile:
    """The task, if its keys agree with each other and with its database file."""
    spec, location = task.spec, task.database.path
    check_choices(f"{task.path}: entity_table", [spec.entity_table], task.database.tables)
    key = task.database.tables[spec.entity_table].key
    if not key:
        raise task.refuse("entity_table", f"{spec.entity_table} has no primary key. Give it a `pkey` in {location}.")
    if len(key) != len(spec.entity_columns):
        raise task.refuse("entity_col", f"expected one column for each of {key}, got {spec.entity_columns}.")
    outputs = [spec.time_col, spec.target_col, *spec.entity_columns]
    if len({name.lower() for name in outputs}) < len(outputs):
        raise task.refuse("time_col, target_col, entity_col", f"expected different names, got {outputs}.")
    if spec.metric:
        check_choices(
            f"{task.path}: metric of a {spec.task_type} task", [spec.metric], KINDS[spec.task_type].selectable
        )
    if spec.per_event and spec.history == "frozen":
        raise task.refuse("history", "a task with `anchors: events` is always rolling. Remove this key.")
    _check_items(task)
    return task


def _check_items(task: TaskFile) -> None:
    spec = task.spec
    for key in "item_table", "k":
        if spec.task_type == TaskType.RECOMMENDATION and getattr(spec, key) is None:
            raise task.refuse("task_type", f"a recommendation needs `item_table` and `k`. Add `{key}`.")
        if spec.task_type != TaskType.RECOMMENDATION and getattr(spec, key) is not None:
            raise task.refuse(key, "only a recommendation has this key. Remove it, or set `task_type: recommendation`.")
    if spec.item_table:
        check_choices(f"{task.path}: item_table", [spec.item_table], task.database.tables)
        if len(task.database.tables[spec.item_table].key) != 1:
            raise task.refuse("item_table", f"{spec.item_table} needs a `pkey` of one column in {task.database.path}.")
