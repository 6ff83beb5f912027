"""Tuning curves."""

import pytest
from board_records import record, save

from relbox.boards.assembly import leaderboard
from relbox.boards.tuning import method_curve
from relbox.records.record import Trial


def tuned(task, metric, scores, **fields):
    trials = [Trial(index=at, config={}, val_metrics={metric: each} if each else {}) for at, each in enumerate(scores)]
    return record("m", task, 0.5, metric=metric, trials=trials, **fields)


def test_a_curve_is_the_best_so_far_with_every_task_weighing_the_same(tmp_path):
    rising = tuned("db/a", "roc_auc", [0.8, 0.9, 0.7, 0.95])  # 0, 50, 50, 75
    failed_first = tuned("db/b", "mae", [None, 10, 8])  # 0, 0, 20, and then it stays there
    flat = tuned("db/b", "mae", [10, 12, None], seed=1)
    scores = leaderboard(save(tmp_path, [rising, failed_first, flat])).scores["m"]
    assert method_curve(scores) == pytest.approx([0, 25, 30, 42.5])
    assert method_curve(leaderboard(save(tmp_path / "one", [tuned("db/a", "mae", [3])])).scores["m"]) == []
