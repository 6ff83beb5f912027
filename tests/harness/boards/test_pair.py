"""Pairing two rows' scores."""

import pytest
from board_records import record, runs, save

from relbox.boards.choices import Choices
from relbox.boards.pair import pair
from relbox.core.errors import RelboxError


def paired(a, b, *inputs, **choices):
    return [(each.a.score, each.b.score) for each in pair(a, b, Choices(*inputs, **choices)).tasks]


def test_rows_are_paired_by_name_or_label_on_the_tasks_that_both_have(tmp_path):
    save(tmp_path, runs("m", [0.6, 0.7, 0.8]), runs("m", [0.5, 0.9], label="small"), runs("other", [0.9] * 4))
    assert paired("m", "small", tmp_path) == paired("m", "m (small)", tmp_path) == [(0.6, 0.5), (0.7, 0.9)]
    with pytest.raises(RelboxError, match=r"`big` must name one row .* m, m \(small\), other"):
        paired("m", "big", tmp_path)


def test_only_scores_that_may_share_a_board_are_paired(tmp_path):
    save(tmp_path, [record("lightgbm", "rel-f1/driver-dnf", 0.9, profile="paper")], runs("m", [0.6], profile="paper"))
    with pytest.raises(RelboxError, match="--mix sealed"):
        paired("lightgbm", "lightgbm (published)", tmp_path, paper=True)
    assert paired("lightgbm", "lightgbm (published)", tmp_path, paper=True, mix=["sealed"]) == [(0.9, 0.7303)]
    with pytest.raises(RelboxError, match=r"(?s)no finished task in common.*bench lightgbm --task db/t0"):
        paired("lightgbm", "m", tmp_path)
