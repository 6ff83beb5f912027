"""Our own Elo fit, with bencheval as the oracle wherever no group of methods is swept or nearly so."""

import itertools

import numpy as np
import pandas as pd
import pytest
from bencheval.evaluator import BenchmarkEvaluator
from board_records import record, runs, save
from hypothesis import given
from hypothesis import strategies as st

from relbox.boards import elo
from relbox.boards.assembly import leaderboard


def board_of(folder, errors):
    """`errors` is methods by tasks by seeds."""
    cells = np.ndenumerate(errors)
    made = [record(f"m{m}", f"db/t{t:02}", float(error), metric="mae", seed=s) for (m, t, s), error in cells]
    return leaderboard(save(folder, made)).all


@pytest.mark.parametrize(("methods", "tasks"), [(2, 30), (6, 25)])
def test_ratings_and_intervals_are_benchevals(tmp_path, methods, tasks):
    errors = np.random.default_rng(0).integers(8, size=(methods, tasks, 1)) + np.arange(methods)[:, None, None] // 2
    lines = [(f"m{m}", f"t{t:02}", float(error)) for (m, t, _), error in np.ndenumerate(errors)]
    theirs = BenchmarkEvaluator().compute_elo(pd.DataFrame(lines, columns=["method", "task", "metric_error"]))
    for row in board_of(tmp_path, errors).rows:
        expected = list(theirs.loc[row.method, ["elo", "elo-", "elo+"]])
        assert [row.elo, row.elo - row.elo_low, row.elo_high - row.elo] == pytest.approx(expected, abs=0.21)


def test_seeds_play_as_if_every_combination_of_them_had_been_run(tmp_path):
    errors = np.random.default_rng(1).integers(6, size=(3, 8, 2))
    lines = [
        (f"m{m}", t, split, float(errors[m, t, seed]))
        for t in range(8)
        for split, seeds in enumerate(itertools.product(range(2), repeat=3))
        for m, seed in enumerate(seeds)
    ]
    frame = pd.DataFrame(lines, columns=["method", "task", "seed", "metric_error"])
    theirs = BenchmarkEvaluator(seed_column="seed").compute_elo(frame, include_quantiles=False)["elo"]
    assert {row.method: row.elo for row in board_of(tmp_path, errors).rows} == pytest.approx(dict(theirs), abs=0.11)


def test_a_method_that_wins_on_three_seeds_of_five_wins_60_percent(shared, tmp_path):
    a, b = leaderboard(tmp_path, imports=[shared / "exports/elo-seed-average/elo.csv"]).all.rows
    assert (a.win_rate, round(a.elo), round(b.elo)) == (0.6, 1035, 965)
    assert a.elo_low < 1000 < a.elo_high


def test_a_sweep_is_rated_as_if_all_had_tied_on_one_more_task(tmp_path):
    board = leaderboard(save(tmp_path, runs("a", [0.8] * 5), runs("constant-global", [0.5] * 5)))
    top, bottom = board.all.rows
    assert (top.elo, bottom.elo) == pytest.approx((1000 + 400 * np.log10(5.5 / 0.5), 1000), abs=0.1)
    assert 0 < bottom.elo_low < bottom.elo < bottom.elo_high < top.elo_low < top.elo < top.elo_high < 2000
    assert any("above constant-global is a cautious guess" in note.text for note in board.notes)


@pytest.mark.parametrize("methods", [2, 10])
def test_winning_more_never_lowers_a_rating(methods):
    """The last method takes more and more of its 5 games against each of the others, who tie among themselves."""
    gaps = []
    for won in np.linspace(0, 2.5, 26):
        wins = np.array([2.5 * (methods - 2) + 5 - won] * (methods - 1) + [won * (methods - 1)])
        gaps.append(np.ptp(elo.ratings(wins, 5)))
    assert (np.diff(gaps) < 0).all() and gaps[-1] == pytest.approx(0)


@given(st.integers(2, 30), st.integers(1, 300), st.floats(0, 3))
def test_any_board_gets_finite_ratings_in_the_order_of_its_wins(methods, tasks, noise):
    errors = np.arange(methods) + noise * np.random.default_rng(0).normal(size=(tasks, methods))
    wins = (errors[:, :, None] < errors[:, None, :]).sum(axis=(0, 2)).astype(float)
    ratings = elo.ratings(wins, tasks)
    assert ratings.mean() == pytest.approx(1000)
    assert (np.diff(ratings[np.argsort(wins)]) > -1e-6).all()
    assert np.diff(np.sort(ratings)).max() <= 400 * np.log10(2 * tasks + 1) + 1e-6
