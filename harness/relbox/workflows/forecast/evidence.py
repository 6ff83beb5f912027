"""How a method did on past periods, in figures that a saved predictor can keep. They hold no row of the data."""

import datetime
import itertools
from collections.abc import Sequence

import msgspec
import numpy as np
import pyarrow as pa

from relbox.protocol import scoring
from relbox.tasks.splits import to_time
from relbox.tasks.task_data import TaskData
from relbox.workflows.forecast.correction import Correction, Predicted, headline
from relbox.workflows.forecast.periods import MOST_HELD_OUT_PERIODS
from relbox_sdk import Task
from relbox_sdk.arrays import to_numpy

_MOST_BANDS = 10
_FEWEST_ROWS_IN_BAND = 10
_PERCENTILES = np.arange(0.5, 100)
# A forecast is unusual if two things hold. Its distribution is this far from the held-out one (Kolmogorov-Smirnov),
# beyond what chance explains at the 5% level. And its values have moved by this share of the labels' own spread.
_FAR, _BY_CHANCE, _MOVED = 0.25, 1.36, 0.15


class Period(msgspec.Struct, kw_only=True):
    start: datetime.datetime
    rows: int
    score: float | None
    """None if the labels give none, as those of one class do."""
    predicted_total: float | None = None
    """The sum of the values, or the expected number of rows with label 1."""
    real_total: float | None = None
    coverage: float | None = None
    """The share of labels inside their intervals. The first period has no earlier one to fit intervals on."""


class Band(msgspec.Struct):
    """Rows with neighbouring forecasts: their mean forecast, and their mean label or the share that was right."""

    rows: int
    predicted: float
    real: float


class Evidence(msgspec.Struct, kw_only=True):
    method: str
    periods: list[Period]
    bands: list[Band] = []
    """The highest forecasts first."""
    percentiles: list[float] = []
    """Of the method's own forecasts."""
    spread: float = 0.0
    """The labels' mean distance from their mean."""


def gather(
    method: str, data: TaskData, rows: pa.Table, predictions: np.ndarray, starts: np.ndarray, *, corrected: bool
) -> Evidence:
    """`rows` are sorted by time, and cut into periods at `starts`.

    Each period is corrected by the periods before it only, as a forecast would have been.
    """
    task, times = data.task, to_numpy(rows[data.task.time_col])
    bounds = np.unique([0, *times.searchsorted(starts), len(rows)]).tolist()
    periods, values = [], []
    for number, (first, end) in enumerate(itertools.pairwise(bounds)):
        earlier = slice(bounds[max(number - MOST_HELD_OUT_PERIODS, 0)] if corrected else first, first)
        predicted = Correction.fit(task, rows[earlier], predictions[earlier]).apply(predictions[first:end])
        periods.append(_period(task, to_time(times[first]) + data.anchor_shift, rows[first:end], predicted))
        values.append(predicted.values)
    own = headline(task, predictions)
    if own is None:
        return Evidence(method=method, periods=periods)
    labels, final = to_numpy(rows[task.target_col]), np.concatenate(values)
    real = final.argmax(axis=1) == labels if task.num_classes else labels
    return Evidence(
        method=method,
        periods=periods,
        bands=_bands(final.max(axis=1) if task.num_classes else final, real),
        percentiles=np.percentile(own, _PERCENTILES).tolist(),
        spread=float(np.abs(real - real.mean()).mean()),
    )


def _period(task: Task, start: datetime.datetime, rows: pa.Table, predicted: Predicted) -> Period:
    labels = task.kind.labels(rows[task.target_col])
    score = None if task.kind.why_unscorable(labels) else scoring.score(task, rows, predicted.values)[task.metric]
    period = Period(start=start, rows=len(rows), score=score)
    if predicted.values.ndim == 1:
        period.predicted_total, period.real_total = float(predicted.values.sum()), float(labels.sum())
    if predicted.interval:
        low, high = predicted.interval
        period.coverage = float(np.mean((low <= labels) & (labels <= high)))
    return period


def _bands(forecasts: np.ndarray, real: np.ndarray) -> list[Band]:
    """Equal forecasts share a band, so that the order of the rows cannot pass for skill."""
    count = np.clip(len(forecasts) // _FEWEST_ROWS_IN_BAND, 1, _MOST_BANDS)
    band = np.searchsorted(np.quantile(forecasts, np.arange(1, count) / count), forecasts)
    members = (band == each for each in np.unique(band)[::-1])
    return [Band(int(rows.sum()), float(forecasts[rows].mean()), float(real[rows].mean())) for rows in members]


def is_unusual(evidence: Evidence, forecasts: np.ndarray) -> bool:
    """Whether a method's own forecasts, one number for each row, are far from those that it was judged by."""
    past, now = np.array(evidence.percentiles), np.percentile(forecasts, _PERCENTILES)
    points = np.concatenate([past, now])
    distance = np.abs(past.searchsorted(points, "right") - now.searchsorted(points, "right")).max() / len(past)
    by_chance = _BY_CHANCE * np.sqrt(1 / len(forecasts) + 1 / sum(period.rows for period in evidence.periods))
    return bool(distance > _FAR + by_chance and np.abs(now - past).mean() > _MOVED * evidence.spread)


def scores_of(periods: Sequence[Period]) -> list[float]:
    return [period.score for period in periods if period.score is not None]


def mean_score(periods: Sequence[Period]) -> float | None:
    return float(np.mean(scores)) if (scores := scores_of(periods)) else None
