"""Tasks and times, to and from their form on the wire."""

import datetime

from relbox_sdk.task import Task, TaskType
from relbox_sdk.wire import method_pb2 as pb

_EPOCH = datetime.datetime(1970, 1, 1)
_MICROSECOND = datetime.timedelta(microseconds=1)
_SAME_NAME = ("entity_table", "entity_col", "time_col", "target_col", "metric", "per_event", "num_classes", "k")


def to_micros(time: datetime.datetime) -> int:
    return (time - _EPOCH) // _MICROSECOND


def from_micros(micros: int) -> datetime.datetime:
    return _EPOCH + micros * _MICROSECOND


def task_type_name(task_type: TaskType) -> str:
    return f"TASK_TYPE_{task_type.upper()}"


def task_message(task: Task) -> pb.Task:
    return pb.Task(
        task_type=task_type_name(task.task_type),
        window_micros=task.timedelta // _MICROSECOND,
        window_months=task.window_months,
        rolling=task.history == "rolling",
        item_table=task.item_table,
        **{name: getattr(task, name) for name in _SAME_NAME},
    )


def open_task(message: pb.Task) -> Task:
    return Task(
        task_type={task_type_name(each): each for each in TaskType}[pb.TaskType.Name(message.task_type)],
        timedelta=message.window_micros * _MICROSECOND,
        window_months=message.window_months,
        history="rolling" if message.rolling else "frozen",
        item_table=message.item_table or None,
        **{name: getattr(message, name) for name in _SAME_NAME},
    )
