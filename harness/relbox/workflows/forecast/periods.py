"""Holding out the latest periods of the labels that a forecast knows.

A period is one anchor time or, for a per-event task, a run of events.
"""

import dataclasses

import numpy as np
import pyarrow as pa

from relbox.core.errors import RelboxError
from relbox.tasks import labels
from relbox.tasks.censor import read_times
from relbox.tasks.splits import to_time
from relbox.tasks.task_data import TaskData
from relbox_sdk import Task

MOST_HELD_OUT_PERIODS = 3
# Of every so many periods, at most one is held out, and one more is used for validation.
_PERIODS_FOR_EACH_HELD_OUT = 5
_EVENT_PERIODS = 20


class Periods:
    """All known labels in rolling history, in which each period is predicted from the database as of its own time."""

    def __init__(self, forecast: TaskData) -> None:
        task = dataclasses.replace(forecast.task, history="rolling")
        rows = pa.concat_tables(labels.typed(part, task) for part in (forecast.train, forecast.val))
        times = {name: read_times(forecast.tables[name]) for name in filter(None, (task.entity_table, task.item_table))}
        self._data = dataclasses.replace(forecast, task=task)
        self._rows = labels.existing_at_anchor(rows, task, times).sort_by(task.time_col)

    def held_out(self, *, in_steps: bool) -> TaskData:
        """A task whose test labels are the latest few periods. A method that answers only once is given just one."""
        if data := self._task(self._rows, self._count(self.starts(self._rows)) if in_steps else 1):
            return data
        raise self._too_few()

    def one_by_one(self, count: int) -> list[TaskData]:
        """A task for each of the last periods that enough labels precede, the oldest first.

        A period that cannot be scored alone, such as one of a single class, shares the task of the one before it.
        """
        rows, tasks = self._rows, []
        while count > 0 and (data := self._task(rows, 1)):
            tasks.append(data)
            rows, count = rows[: len(rows) - len(data.test)], count - len(self.starts(data.test))
        if not tasks:
            raise self._too_few()
        return tasks[::-1]

    def _too_few(self) -> RelboxError:
        return RelboxError(
            f"{self._data.name}: its {len(self.starts(self._rows))} known period(s) do not give one part each for "
            "training, validation and a held-out score, with both classes in each if the label is yes or no. "
            "Shorten the window, or forecast from a later time."
        )

    def _task(self, rows: pa.Table, test_periods: int) -> TaskData | None:
        earlier, test = self._split(rows, test_periods)
        train, val = self._split(earlier, self._count(self.starts(earlier)))
        if not all(_is_scorable(self._data.task, part) for part in (train, val, test)):
            return None
        val_cutoff, test_cutoff = (to_time(self._times(part)[0]) for part in (val, test))
        parts = {"train": train, "val": val, "test": test}
        return dataclasses.replace(self._data, val_cutoff=val_cutoff, test_cutoff=test_cutoff, **parts)

    def _split(self, rows: pa.Table, count: int) -> tuple[pa.Table, pa.Table]:
        """The rows whose windows close before the last periods start, and those: `count`, or enough to be scored."""
        task, times = self._data.task, self._times(rows)
        for start in self.starts(rows)[-count::-1]:
            if _is_scorable(task, last := rows[int(times.searchsorted(start)) :]):
                return rows.filter((times < start) & (task.window_end(times) <= start)), last
        return rows[:0], rows[:0]

    def starts(self, rows: pa.Table) -> np.ndarray:
        """The first anchor time of each period of these sorted rows, in nanoseconds."""
        times = self._times(rows)
        if self._data.task.per_event and len(times):
            # Counted from the end, so that the latest period is a whole one.
            events = max(len(self._rows) // _EVENT_PERIODS, 1)
            times = np.append(times[-events::-events], times[0])
        return np.unique(times)

    def _times(self, rows: pa.Table) -> np.ndarray:
        return rows[self._data.task.time_col].cast(pa.int64()).to_numpy()

    @staticmethod
    def _count(starts: np.ndarray) -> int:
        return int(np.clip(len(starts) // _PERIODS_FOR_EACH_HELD_OUT, 1, MOST_HELD_OUT_PERIODS))


def _is_scorable(task: Task, rows: pa.Table) -> bool:
    return len(rows) > 0 and not task.kind.why_unscorable(task.kind.labels(rows[task.target_col]))
