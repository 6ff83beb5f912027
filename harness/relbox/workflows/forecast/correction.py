"""What held-out periods add to a method's own predictions: calibration for probabilities, intervals for values."""

from dataclasses import dataclass
from typing import Self

import msgspec
import numpy as np
import pyarrow as pa

from relbox.workflows.forecast.calibration import Calibration
from relbox.workflows.forecast.intervals import Intervals
from relbox.workflows.forecast.periods import MOST_HELD_OUT_PERIODS
from relbox_sdk import Task, TaskType
from relbox_sdk.arrays import to_numpy


@dataclass(frozen=True)
class Predicted:
    values: np.ndarray
    """In the shape of the method's own predictions."""
    interval: tuple[np.ndarray, np.ndarray] | None = None


class Correction(msgspec.Struct):
    """Without either part, it leaves the predictions as they are."""

    calibration: Calibration | None = None
    intervals: Intervals | None = None

    @classmethod
    def fit(cls, task: Task, rows: pa.Table, predictions: np.ndarray) -> Self:
        """`rows` are labels in order of time."""
        if task.item_table or not len(rows):
            return cls()
        labels = task.kind.labels(rows[task.target_col])
        if task.task_type == TaskType.REGRESSION:
            equal_runs = np.arange(len(rows)) * MOST_HELD_OUT_PERIODS // len(rows)
            periods = equal_runs if task.per_event else to_numpy(rows[task.time_col])
            return cls(intervals=Intervals.fit(labels, predictions, periods))
        return cls(calibration=Calibration.fit(labels, predictions))

    def apply(self, predictions: np.ndarray) -> Predicted:
        return Predicted(
            self.calibration.apply(predictions) if self.calibration else predictions,
            self.intervals.apply(predictions) if self.intervals else None,
        )


def headline(task: Task, predictions: np.ndarray) -> np.ndarray | None:
    """One number for each row: the probability, the value, or the likeliest class's probability. Items have none."""
    if task.item_table:
        return None
    return predictions.max(axis=1) if task.num_classes else predictions
