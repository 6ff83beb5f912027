"""The tests of significance, against SciPy's."""

import math

import pytest
from scipy import stats

from relbox.boards.significance import critical_difference, rank_groups, sign_test, sign_test_in_words


def test_critical_difference_and_groups():
    # Demšar (2006), section 3.2.2: four classifiers on 14 data sets.
    assert critical_difference(4, 14) == pytest.approx(1.25, abs=0.01)
    assert rank_groups([1, 1.5, 2.2, 2.4, 5], 1.25) == [(0, 2), (1, 3)]
    for size in (2, 20, 100):
        expected = stats.studentized_range.ppf(0.95, size, math.inf) * math.sqrt(size * (size + 1) / 120)
        assert critical_difference(size, 10) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("won", "lost", "words"), [(5, 0, "needs 6"), (6, 0, "unlikely"), (4, 4, "could"), (600, 700, "unlikely")]
)
def test_sign_test(won, lost, words):
    assert sign_test(won, lost) == pytest.approx(stats.binomtest(won, won + lost).pvalue)
    assert words in sign_test_in_words(won, lost)
