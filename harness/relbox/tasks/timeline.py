"""Cutting the test period into steps: which rows each one asks for, and up to which time it shows the database."""

from dataclasses import dataclass

import numpy as np

from relbox_sdk import Task

# More stretches give fresher data, and each costs a call.
_STRETCHES_IN_VALIDATION = 32


@dataclass(frozen=True)
class Timeline:
    """Step `s` asks for the test rows from `bounds[s]` to `bounds[s + 1]`. Times are in nanoseconds."""

    bounds: np.ndarray
    starts: np.ndarray
    """Each step's first anchor time. In rolling history the database is as of then."""
    ends: np.ndarray
    """Each step's last anchor time. Only a stretch of events has more than one."""

    def __len__(self) -> int:
        return len(self.starts)


def make_timeline(task: Task, val_times: np.ndarray, test_times: np.ndarray) -> Timeline:
    """One step for each anchor time, or for each stretch of events. Both arrays are sorted."""
    groups = test_times
    if task.per_event:
        # The length comes from the validation period, so that it tells nothing about the test period.
        length = max((val_times[-1] - val_times[0]) // _STRETCHES_IN_VALIDATION, 1)
        # Rounding up leaves the first time alone in its step, which the final fit may then see.
        groups = -((test_times[0] - test_times) // length)
    bounds = np.concatenate([[0], np.flatnonzero(np.diff(groups)) + 1, [len(groups)]])
    return Timeline(bounds, test_times[bounds[:-1]], test_times[bounds[1:] - 1])
