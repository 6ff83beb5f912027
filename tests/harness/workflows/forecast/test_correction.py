"""Calibration and intervals, judged on rows that they were not fitted on."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from relbox.workflows.forecast.calibration import Calibration
from relbox.workflows.forecast.intervals import Intervals
from relbox_sdk.metrics import LOG_LOSS

ROWS = 6000


@pytest.mark.parametrize(
    "distort",
    [lambda p: p, lambda p: p**3, lambda p: 0.49 + 0.02 * p, lambda p: 9 * p / (1 + 8 * p), lambda p: p.round()],
    ids=["right", "cubed", "timid", "balanced classes", "zero or one"],
)
def test_calibrated_probabilities_come_true_and_keep_their_order(distort):
    random = np.random.default_rng(0)
    truth = random.beta(1, 3, 2 * ROWS)
    labels, given = (random.random(2 * ROWS) < truth).astype(int), distort(truth)
    fixed = Calibration.fit(labels[:ROWS], given[:ROWS]).apply(given[ROWS:])
    order = np.argsort(given[ROWS:], kind="stable")
    assert (np.diff(fixed[order]) >= 0).all()
    for rows in np.array_split(order, 5):
        assert fixed[rows].mean() == pytest.approx(truth[ROWS:][rows].mean(), abs=0.05)


def test_a_handful_of_rows_changes_probabilities_little():
    fitted = Calibration.fit(np.array([0, 0, 0, 1]), np.array([0.2, 0.3, 0.4, 0.6]))
    assert fitted.apply(np.array([0.3, 0.6])) == pytest.approx([0.3, 0.6], abs=0.06)


def test_overconfident_classes_are_calibrated():
    random = np.random.default_rng(0)
    truth = random.dirichlet([3, 2, 1, 1], 2 * ROWS)
    labels = (truth.cumsum(axis=1) < random.random((2 * ROWS, 1))).sum(axis=1)
    labels[:5] = -1
    given = truth**4 * [1, 5, 1, 1]
    given /= given.sum(axis=1, keepdims=True)
    fixed = Calibration.fit(labels[:ROWS], given[:ROWS]).apply(given[ROWS:])
    assert fixed.sum(axis=1) == pytest.approx(1)
    best, before, after = (LOG_LOSS(labels[ROWS:], each) for each in (truth[ROWS:], given[ROWS:], fixed))
    assert after < best + 0.005 < before - 0.5


LABELS = {
    "growing noise": lambda random, mean: mean + random.normal(size=len(mean)) * mean,
    "counts": lambda random, mean: random.poisson(mean).astype(float),
    "spend": lambda random, mean: (random.random(len(mean)) < 0.4) * random.exponential(mean / 0.4),
    "nearly exact": lambda random, mean: mean + random.normal(0, 1e-3, len(mean)),
}


@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (1e9, 1), (0, 1e-12), (0, -1)])
@pytest.mark.parametrize("kind", LABELS)
def test_intervals_hold_four_labels_in_five_for_small_and_large_forecasts(kind, offset, scale):
    random = np.random.default_rng(0)
    means = random.lognormal(1, 0.8, 2 * ROWS)
    labels, forecasts = offset + scale * LABELS[kind](random, means), offset + scale * means
    low, high = Intervals.fit(labels[:ROWS], forecasts[:ROWS], np.arange(ROWS) % 3).apply(forecasts[ROWS:])
    inside = (low <= labels[ROWS:]) & (labels[ROWS:] <= high)
    for rows in np.array_split(np.argsort(means[ROWS:]), 3):
        assert 0.75 < inside[rows].mean() < 0.85
    if kind == "nearly exact":
        assert np.median(high - low) < 0.005 * abs(scale)
    if kind in ("counts", "spend") and scale > 0:
        assert low.min() == offset


def test_intervals_hold_on_average_where_whole_periods_turn_out_high_or_low():
    random, periods, coverage = np.random.default_rng(0), np.arange(400) // 100, []
    for _ in range(200):
        forecasts = random.normal(50, 10, 400)
        labels = forecasts + random.normal(0, 3, 4)[periods] + random.normal(size=400)
        low, high = Intervals.fit(labels[:300], forecasts[:300], periods[:300]).apply(forecasts[300:])
        coverage.append(np.mean((low <= labels[300:]) & (labels[300:] <= high)))
    assert 0.75 < np.mean(coverage) < 0.87


NUMBERS = st.sampled_from([0.0, 1.0]) | st.floats(-1e9, 1e9, allow_subnormal=False).map(lambda value: round(value, 6))


@given(arrays(float, st.tuples(st.just(3), st.integers(1, 400)), elements=NUMBERS))
def test_any_labels_give_finite_intervals_around_the_forecast(rows):
    labels, past, forecasts = rows
    low, high = Intervals.fit(labels, past, np.arange(len(past)) % 2).apply(forecasts)
    assert np.isfinite([low, high]).all() and (low <= forecasts).all() and (forecasts <= high).all()
