import math
from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from relbox_graph.draws import at_most, derive, subsets, uniform


def keys(count, seed=0):
    return derive(np.full(count, seed, np.uint64), np.arange(count))


@given(st.integers(0, 2**32), st.integers(1, 40), st.sampled_from([0, 1, 3, 50, 2 * 10**9]))
def test_subsets_are_those_of_floyds_algorithm_step_by_step(seed, count, spare):
    some = keys(20, seed)
    for numbers, subset in zip(uniform(some, count), subsets(some, np.full(20, count + spare), count), strict=True):
        expected = []
        for top, number in enumerate(numbers, start=spare):
            drawn = int(number * (top + 1))
            expected.append(top if drawn in expected else drawn)
        assert subset.tolist() == expected


def test_every_subset_is_equally_likely():
    counts = Counter(frozenset(row) for row in subsets(keys(35_000), np.full(35_000, 7), 4).tolist())
    assert len(counts) == math.comb(7, 4)
    assert sum((count - 1000) ** 2 / 1000 for count in counts.values()) < 65  # Chi-squared, 34 degrees, p = 0.001.


def test_small_groups_are_taken_whole_and_large_ones_cut_to_the_limit():
    groups, positions = at_most(keys(4), np.array([2, 0, 10**9, 3]), 3)
    assert groups.tolist() == [0, 0, 2, 2, 2, 3, 3, 3]
    assert positions[groups != 2].tolist() == [0, 1, 0, 1, 2]
    assert len(set(positions[groups == 2])) == 3
