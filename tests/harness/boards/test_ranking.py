"""The numbers on a board, against the paper and against bencheval's own."""

import pandas as pd
import pytest
from bencheval.evaluator import BenchmarkEvaluator
from board_records import record, runs, save
from hypothesis import given, settings
from hypothesis import strategies as st

from relbox.boards.assembly import leaderboard
from relbox.records.record import Trial

PAPER_ELO = {
    "rt-plurel": (None, 1861.2),
    "tabpfn-rel-client": (1821.3, 1825.8),
    "tabpfn-rel-local": (1706.1, 1726.5),
    "graphsage": (1658.2, 1655.3),
    "relgt": (1575.2, 1584.1),
    "rdblearn": (1548.1, 1554.2),
    "relgnn-es": (1506.0, 1519.2),
    "lightgbm": (1355.4, 1353.9),
    "constant-per-entity": (1256.0, 1255.5),
    "constant-global": (1000, 1000),
}


def by_method(board):
    return {row.method: row for row in board.rows}


@pytest.fixture(scope="module")
def release(shared, tmp_path_factory):
    return leaderboard(tmp_path_factory.mktemp("none"), imports=[shared / "data/published/release-results.csv"])


def test_release_gives_the_papers_elo_on_both_boards(release):
    for at, board in enumerate((release.models, release.all)):
        expected = {method: elo[at] for method, elo in PAPER_ELO.items() if elo[at]}
        assert {row.method: row.elo for row in board.rows} == pytest.approx(expected, abs=1)
        assert [row.method for row in board.rows] == list(expected)
    top = release.models.rows[0]
    assert (top.elo_high - top.elo, top.elo - top.elo_low) == pytest.approx((105.9, 71.5), abs=1)
    assert release.all.rows[0].marks == ("system", "imported")


def test_release_gives_the_papers_tuning_counts(release):
    counts = {row.method: (row.tuned_better, row.tuned_same, row.tuned_worse) for row in release.all.rows}
    assert (counts["relgnn-es"], counts["graphsage"], counts["relgt"]) == ((15, 2, 4), (14, 1, 6), (7, 11, 3))
    assert counts["constant-global"] == counts["rt-plurel"] == (0, 0, 0)


def test_shipped_table_is_the_release_rounded_and_is_marked(release, tmp_path):
    paper = leaderboard(tmp_path, paper=True)
    assert paper.tasks == release.tasks
    for method, scores in release.scores.items():
        assert [each.score for each in paper.scores[method]] == pytest.approx([each.score for each in scores], rel=4e-3)
    assert all("published" in row.marks for row in paper.all.rows)
    assert any("Prior Labs" in note.text for note in paper.notes)


@settings(max_examples=8)
@given(st.lists(st.lists(st.sampled_from([0.0, 0.25, 1.0, 7.5]), min_size=4, max_size=4), min_size=2, max_size=4))
def test_ranks_wins_and_normalised_scores_are_benchevals(tmp_path_factory, table):
    records = [each for at, scores in enumerate(table) for each in runs(f"m{at}", scores, metric="mae")]
    board = leaderboard(save(tmp_path_factory.mktemp("results"), records)).all
    frame = pd.DataFrame(
        [(r.method, r.task, r.test_score) for r in records], columns=["method", "task", "metric_error"]
    )
    evaluator = BenchmarkEvaluator(columns_to_agg_extra=None)
    names = [row.method for row in board.rows]
    means = evaluator.compute_results_per_task(frame).groupby("method").mean(numeric_only=True).loc[names]
    assert [row.mean_rank for row in board.rows] == pytest.approx(list(means["rank"]), abs=1e-6)
    assert [1 - row.normalised_score for row in board.rows] == pytest.approx(list(means["loss_rescaled"]), abs=1e-6)
    assert [row.win_rate for row in board.rows] == pytest.approx(
        list(evaluator.compute_winrate(frame)[names]), abs=1e-6
    )
    assert board.win_rates == pytest.approx(evaluator.compute_winrate_matrix(frame).loc[names, names].fillna(0).values)
    assert all(above.elo >= below.elo - 0.2 for above, below in zip(board.rows, board.rows[1:], strict=False))


def test_a_task_with_many_seeds_weighs_the_same_as_one_with_one(tmp_path):
    seeds = [record("a", "db/t0", 0.8 + seed / 100, seed=seed) for seed in range(1, 5)]
    board = leaderboard(save(tmp_path, runs("a", [0.8, 0.6]), seeds, runs("b", [0.7, 0.7])))
    assert [(row.elo, row.win_rate, row.position) for row in board.all.rows] == [(1000, 0.5, 1)] * 2
    score = board.scores["a"][0]
    assert (score.score, score.seed_sd) == pytest.approx((0.82, 0.0158114))


def test_equal_scores_tie_whatever_the_number_of_seeds(tmp_path):
    assert (0.1 + 0.1 + 0.1) / 3 != 0.1
    thrice = [record("a", "db/t0", 0.1, metric="mae", seed=seed) for seed in range(3)]
    board = leaderboard(save(tmp_path, thrice, runs("b", [0.1], metric="mae")))
    assert [row.win_rate for row in board.all.rows] == [0.5, 0.5]
    assert board.scores["a"][0].score == 0.1


def test_seed_spread_shows_the_ranks_that_luck_could_give(tmp_path):
    lucky = runs("a", [0.699], test_interval=(0.6, 0.8)) + runs("a", [0.733], seed=1, test_interval=(0.7, 0.9))
    board = leaderboard(save(tmp_path, lucky, runs("b", [0.72])))
    row, (score,) = by_method(board.all)["a"], board.scores["a"]
    assert (row.mean_rank_best_seeds, row.mean_rank, row.mean_rank_worst_seeds) == (1, 1.5, 2)
    assert (score.low, score.high) == pytest.approx((0.65, 0.85))


def test_elo_has_an_interval_from_five_tasks_on(tmp_path):
    save(tmp_path, runs("a", [0.8, 0.6, 0.8, 0.6]), runs("b", [0.7] * 4))
    assert leaderboard(tmp_path).all.rows[0].elo_low is None
    board = leaderboard(save(tmp_path, [record("a", "db/t4", 0.8), record("b", "db/t4", 0.7)])).all
    assert board.rows[0].elo_low < board.rows[0].elo < board.rows[0].elo_high < 1300


def test_rows_carry_total_time_and_marks(tmp_path):
    trials = [Trial(index=0, config={}), Trial(index=1, config={}, error="boom")]
    save(tmp_path, runs("a", [0.8], trials=trials, runtime="local"), runs("s", [0.9], kind="system"))
    board = leaderboard(tmp_path)
    assert [(row.method, row.marks, row.seconds_per_task) for row in board.all.rows] == [
        ("s", ("system",), 10),
        ("a", ("no isolation", "1 failed trial"), 10),
    ]
    assert [(row.method, row.elo) for row in board.models.rows] == [("a", None)]
