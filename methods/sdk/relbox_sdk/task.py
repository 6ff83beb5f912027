"""What a method is told about a task. It holds no labels and no name, so nothing can be keyed on a data set."""

import datetime
from dataclasses import dataclass
from typing import Literal

import numpy as np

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
    """What the task is tuned and ranked by. Left out, it is the default of the task's kind.

    For regression, `mae` asks for the median and `rmse` for the mean.
    """
    history: Literal["frozen", "rolling"] = "frozen"
    """Whether the database stays at the test cut-off, or grows with each step of the test period."""
    per_event: bool = False
    """Whether each row of `entity_table` is predicted at its own time."""
    num_classes: int = 0
    """Multiclass labels count from 0 to this, exclusive."""
    item_table: str | None = None
    """A recommendation's label is a list of positions in this table."""
    k: int = 0
    """The most items in one recommendation."""
    window_months: int = 0
    """The label window in calendar months, or 0 if it has a fixed length."""

    def __post_init__(self) -> None:
        if self.metric not in self.kind.selectable:
            object.__setattr__(self, "metric", self.kind.selectable[0])

    @property
    def kind(self) -> TaskKind:
        return KINDS[self.task_type]

    @property
    def is_binary(self) -> bool:
        return self.task_type == TaskType.BINARY_CLASSIFICATION

    def window_end(self, anchors: np.ndarray) -> np.ndarray:
        """When the labels of these anchors become known. Both are int64 nanoseconds."""
        if not self.window_months:
            return anchors + self.timedelta // datetime.timedelta(microseconds=1) * 1000
        # An anchor may be a microsecond before midnight, and then stands for the next day.
        times = (anchors + 1000).astype("datetime64[ns]")
        days, months = times.astype("datetime64[D]"), times.astype("datetime64[M]")
        later = months + self.window_months
        same_day = np.minimum(later + (days - months), (later + 1).astype("datetime64[D]") - 1)
        return (same_day + (times - days)).astype(np.int64) - 1000
