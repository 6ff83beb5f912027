"""The label window, the cut-offs and the anchors of each split."""

import contextlib
import datetime
import itertools
import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from relbox.core.errors import RelboxError
from relbox.sources.user.spec import limits
from relbox.sources.user.spec.task import TaskFile

Time = datetime.datetime
TICK = datetime.timedelta(microseconds=1)
"""The smallest difference between two times."""
_MONTHS = {"mo": 1, "month": 1, "quarter": 3, "y": 12, "yr": 12, "year": 12}
_CENTURY = datetime.timedelta(days=36525)


@dataclass(frozen=True)
class Window:
    """Calendar months, or a fixed length."""

    months: int = 0
    length: datetime.timedelta = datetime.timedelta()

    def after(self, time: Time, count: int = 1) -> Time:
        if self.months:
            return (pd.Timestamp(time) + pd.DateOffset(months=self.months * count)).to_pydatetime()
        return time + self.length * count

    @property
    def longest(self) -> datetime.timedelta:
        starts = (Time(year, month, 1) for year in range(2000, 2004) for month in range(1, 13))
        return max(self.after(start) - start for start in starts)

    def __str__(self) -> str:
        """As an SQL interval."""
        return f"{self.months} months" if self.months else str(pd.Timedelta(self.length))


@dataclass(frozen=True)
class Span:
    """The events from one time to another, both included."""

    first: Time
    last: Time


@dataclass(frozen=True)
class Schedule:
    task: TaskFile
    window: Window
    val: Time
    test: Time
    start: Time
    """No anchor is earlier."""

    def train_anchors(self) -> list[Time]:
        earlier = (self.window.after(self.val, -count) for count in itertools.count(1))
        return self._limited(itertools.takewhile(self.start.__le__, earlier))[::-1]

    def closed(self, first: Time, end: Time, at_most: int | None = None) -> list[Time]:
        """The anchors from `first` on whose windows end by `end`."""
        later = (self.window.after(first, count) for count in itertools.count())
        return self._limited(
            itertools.islice(itertools.takewhile(lambda t: self.window.after(t) <= end, later), at_most)
        )

    def closed_events(self, first: Time, end: Time) -> Span:
        """The events from `first` on whose windows end by `end`."""
        return Span(first, self.window.after(end, -1))

    def splits(self, last: Time) -> dict[str, list[Time] | Span]:
        """The benchmark's anchors, oldest first, for data that end at `last`."""
        if self.window.after(self.test) > last:
            raise self.task.refuse(
                "test_timestamp",
                f"the test window ends at {show(self.window.after(self.test))}, but the data end at {show(last)}. "
                f"Set it to {show(self.window.after(last, -1))} or earlier.",
            )
        if self.task.spec.per_event:
            ends = {"train": (self.start, self.val), "val": (self.val, self.test), "test": (self.test, last)}
            return {split: self.closed_events(*times) for split, times in ends.items()}
        count = min(self.task.spec.num_eval_timestamps, limits.MAX_ANCHORS + 1)
        train = self.train_anchors()
        if len(train) < limits.MIN_TRAIN_ANCHORS:
            raise self.task.refuse(
                "val_timestamp",
                f"{len(train)} training window(s) fit between {show(self.start)} and {show(self.val)}, and "
                f"{limits.MIN_TRAIN_ANCHORS} are needed. Set a later time or a shorter `timedelta`.",
            )
        return {
            "train": train,
            "val": self.closed(self.val, self.test, count),
            "test": self.closed(self.test, last, count),
        }

    def known_by(self, at: Time, last: Time) -> list[Time] | Span:
        """The anchors whose windows have closed by `at` in data that end at `last`: the benchmark's, and more."""
        end = min(at, last)
        if self.task.spec.per_event:
            return self.closed_events(self.start, end)
        count = min(self.task.spec.num_eval_timestamps, limits.MAX_ANCHORS + 1) if at == self.test else None
        anchors = [
            *self.train_anchors(),
            *self.closed(self.val, min(self.test, end), count),
            *self.closed(self.test, end),
        ]
        anchors = [anchor for anchor in anchors if self.start <= anchor and self.window.after(anchor) <= end]
        if len(anchors) <= limits.MIN_TRAIN_ANCHORS:
            raise self.task.refuse(
                "timedelta",
                f"{len(anchors)} window(s) close between {show(self.start)} and {show(end)}, and a forecast needs "
                f"{limits.MIN_TRAIN_ANCHORS + 1}. Forecast from a later time, or shorten it.",
            )
        return anchors

    def _limited(self, anchors: Iterable[Time]) -> list[Time]:
        if len(found := list(itertools.islice(anchors, limits.MAX_ANCHORS + 1))) > limits.MAX_ANCHORS:
            raise self.task.refuse(
                "timedelta",
                f"a window of {self.window} on data from {show(self.start)} gives more than the limit of "
                f"{limits.MAX_ANCHORS:,} anchors in a split. Lengthen it, or set `train_timestamp` to start later.",
            )
        return found


def read_schedule(task: TaskFile, first: Time) -> Schedule:
    spec, window = task.spec, read_window(task.spec.timedelta, f"{task.path}: timedelta")
    val, test = read_time(task, "val_timestamp"), read_time(task, "test_timestamp")
    if window.after(val) > test:
        raise task.refuse(
            "test_timestamp",
            f"it is {show(test)}, but the validation window ends at {show(window.after(val))}. "
            "Set it at least one `timedelta` after `val_timestamp`.",
        )
    start = max(first, read_time(task, "train_timestamp")) if spec.train_timestamp else first
    return Schedule(task, window, val, test, start)


def read_time(task: TaskFile, key: str) -> Time:
    text: str = getattr(task.spec, key)
    # The year must be stated, and day and month must not be left to a guess.
    if re.match(r"\s*\d{4}", text) or (re.search(r"\d{4}", text) and re.search(r"^[^:]*[A-Za-z]{3}", text)):
        with contextlib.suppress(ValueError, OverflowError), warnings.catch_warnings(action="ignore"):
            return in_utc(pd.Timestamp(text).to_pydatetime())
    raise task.refuse(key, f"expected a time such as 2024-01-31 or '2024-01-31 08:00+01:00', got {text!r}.")


def in_utc(time: Time) -> Time:
    """Raises ValueError outside the years that nanoseconds span, as written or in UTC."""
    if not 1678 <= time.year < 2262:
        raise ValueError(time)
    return in_utc(time.astimezone(datetime.UTC).replace(tzinfo=None)) if time.tzinfo else time


def show(time: Time) -> str:
    return time.isoformat(" ").removesuffix(" 00:00:00")


def read_window(written: str, where: str) -> Window:
    text = " ".join(written.split())
    if re.fullmatch(r"[-+\d.,]+", text):
        raise RelboxError(f"{where}: {text!r} has no unit. Write it as '{text} days', '{text} hours' or the like.")
    calendar = re.fullmatch(r"(\d{1,4}) *([a-z]+?)s?", text.lower())
    if calendar and calendar[2] in _MONTHS:
        if 0 < (months := int(calendar[1]) * _MONTHS[calendar[2]]) <= 1200:
            return Window(months=months)
    else:
        with contextlib.suppress(ValueError, OverflowError), warnings.catch_warnings(action="ignore"):
            length = pd.Timedelta(re.sub(r"(?i)weeks?", "W", text))
            if datetime.timedelta(seconds=1) <= length <= _CENTURY:
                return Window(length=length.to_pytimedelta())
    raise RelboxError(
        f"{where}: expected a length from a second to a century, such as 30 days, 12h or 1 month; got {text!r}."
    )
