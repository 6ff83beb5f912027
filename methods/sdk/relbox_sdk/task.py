"""What a method is told about a task. It holds no labels and no name, so nothing can be keyed on a data set."""

import datetime
import enum
from dataclasses import dataclass


class TaskType(enum.StrEnum):
    BINARY_CLASSIFICATION = "binary_classification"
    REGRESSION = "regression"


@dataclass(frozen=True, kw_only=True)
class Task:
    task_type: TaskType
    entity_table: str
    entity_col: str
    time_col: str
    target_col: str
    timedelta: datetime.timedelta
    """The label window. For a window in calendar months, its longest possible length."""

    @property
    def is_binary(self) -> bool:
        return self.task_type == TaskType.BINARY_CLASSIFICATION
