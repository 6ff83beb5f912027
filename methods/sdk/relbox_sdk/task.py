"""What a method is told about a task. It holds no labels and no name, so nothing can be keyed on a data set."""

import datetime
from dataclasses import dataclass

from relbox_sdk.kinds import KINDS, TaskKind, TaskType


@dataclass(frozen=True, kw_only=True)
class Task:
    task_type: TaskType
    entity_table: str
    entity_col: str
    time_col: str
    target_col: str
    timedelta: datetime.timedelta
    """The label window. For a window in calendar months, its longest possible length."""
    metric: str = ""
    """What the task is tuned and ranked by. Left out, it is the default of the task's kind."""

    def __post_init__(self) -> None:
        if self.metric not in self.kind.selectable:
            object.__setattr__(self, "metric", self.kind.selectable[0])

    @property
    def kind(self) -> TaskKind:
        return KINDS[self.task_type]

    @property
    def is_binary(self) -> bool:
        return self.task_type == TaskType.BINARY_CLASSIFICATION
