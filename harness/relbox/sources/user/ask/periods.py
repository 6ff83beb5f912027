"""Choosing a question's label window, and its cut-offs from the times in the data."""

import datetime
import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from relbox.sources.user.ask.question import Question, QuestionError, aggregates
from relbox.sources.user.labels.schedule import Time, Window, show
from relbox.sources.user.spec import limits

_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_SECONDS = {"minute": 60, "hour": 3600, "day": 86400, "week": 7 * 86400}
_DAY = datetime.timedelta(days=1)
_CENTURY_IN_MONTHS = 1200
# Rows beyond an unusually long gap are strays, if they are no more than this share of all rows.
_STRAY_SHARE = 0.02
_UNUSUAL_GAP = 3
# Validation and test each get one window in this many, up to the largest count.
_WINDOWS_FOR_EACH_HELD_OUT, _MOST_HELD_OUT = 8, 4
_HELD_OUT_EVENTS = 0.15
# Training starts late enough to give at most this many rows, unless that leaves too few anchors.
_TRAINING_ROWS, _FEWEST_ANCHORS = 3_000_000, 12


@dataclass(frozen=True, kw_only=True)
class Periods:
    train: Time
    val: Time
    test: Time
    anchors: int
    """In each of validation and test."""
    end: Time | None
    """Where the data end, if stray rows are dated later."""


def label_window(question: Question) -> Window | None:
    """Up to the end of the target's latest window. None for a target without an aggregate."""
    if not (named := aggregates(question.target)):
        return None
    if not (future := [each for each in named if each.end > 0]):
        raise QuestionError(named[0].word, "The target must look into the future, with a window such as 0, 30.")
    if len({each.unit in _MONTHS for each in future}) > 1:
        raise QuestionError(future[-1].word, "Give all of the target's windows in months, or none of them.")
    size = max(each.end * (_MONTHS | _SECONDS)[each.unit] for each in future)
    for each in (*named, *aggregates(question.where)):
        months = _MONTHS.get(each.unit) or _SECONDS[each.unit] / (31 * _SECONDS["day"])
        if max(abs(each.start or 0), abs(each.end)) * months > _CENTURY_IN_MONTHS:
            raise QuestionError(each.word, "A window reaches at most a century. For all of the past, start at -INF.")
    return Window(months=size) if future[0].unit in _MONTHS else Window(length=datetime.timedelta(seconds=size))


def event_window(longest_delay: float | None) -> Window:
    """The whole days, one at least, within which every event's label is known."""
    return Window(length=_DAY * max(1, math.ceil((longest_delay or 0) / _SECONDS["day"])))


def in_words(window: Window) -> str:
    """As `timedelta` spells it."""
    count, unit = window.months, "month"
    if not window.months:
        seconds = int(window.length.total_seconds())
        unit = next((unit for unit in ("day", "hour", "minute") if seconds % _SECONDS[unit] == 0), "second")
        count = seconds // _SECONDS.get(unit, 1)
    return f"{count} {unit}{'s' * (count != 1)}"


def choose_periods(question: Question, window: Window, times: np.ndarray, entities: int) -> Periods:
    """`times` are those of the rows that the label is read from, in order."""
    if not len(times):
        raise QuestionError(question.target.word, "These rows have no times, so there is nothing to learn from.")
    kept = _without_strays(times, window)
    first, last = kept[0].item(), kept[-1].item()
    end = last if kept[-1] < times[-1] else None
    if question.per_event:
        test = _held_out_start(kept, window.after(last, -1))
        val = test and _held_out_start(kept, window.after(test, -1))
        if val and test and window.after(first) < val:
            return Periods(train=first, val=val, test=test, anchors=1, end=end)
    else:
        top = _rounded_down(last, window)
        most = min(max(_FEWEST_ANCHORS, _TRAINING_ROWS // max(1, entities)), limits.MAX_ANCHORS)
        count = next((count for count in range(most) if window.after(top, -count - 1) < first), most)
        held_out = min(max(1, count // _WINDOWS_FOR_EACH_HELD_OUT), _MOST_HELD_OUT)
        if count >= limits.MIN_TRAIN_ANCHORS + 2:
            train, val, test = (window.after(top, -back) for back in (count, 2 * held_out, held_out))
            return Periods(train=train, val=val, test=test, anchors=held_out, end=end)
    raise QuestionError(
        question.target.word,
        f"The data from {show(first)} to {show(last)} are too short to learn and test labels that take "
        f"{in_words(window)} to be known. They must span {limits.MIN_TRAIN_ANCHORS + 2} such windows; shorten it.",
    )


def _without_strays(times: np.ndarray, window: Window) -> np.ndarray:
    gaps, edge = np.diff(times) / np.timedelta64(1, "s"), int(len(times) * _STRAY_SHARE)
    usual = gaps[edge : len(gaps) - edge].max(initial=0)
    breaks = np.flatnonzero(gaps > max(_UNUSUAL_GAP * usual, window.longest.total_seconds())) + 1
    return times[breaks[breaks <= edge].max(initial=0) : breaks[breaks > edge].min(initial=len(times))]


def _rounded_down(time: Time, window: Window) -> Time:
    if window.months:
        return Time(time.year, time.month, 1)
    unit = "D" if window.length >= _DAY else "h" if window.length >= datetime.timedelta(hours=1) else "min"
    return pd.Timestamp(time).floor(unit).to_pydatetime()


def _held_out_start(times: np.ndarray, end: Time) -> Time | None:
    """The start of the day of the first of the latest events up to `end`."""
    count = int(times.searchsorted(np.datetime64(end), "right"))
    return _rounded_down(times[int(count * (1 - _HELD_OUT_EVENTS))].item(), Window(length=_DAY)) if count else None
