import itertools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from relbox_sdk.children import Children, appended

PARENTS = 5
children = st.lists(st.tuples(st.integers(-1, PARENTS - 1), st.integers(0, 6)), max_size=40)


def arrays(pairs):
    return np.array(pairs, np.int64).reshape(-1, 2).T


def assert_matches_loops(index, keys, times):
    parents = np.arange(len(index.starts))
    expected = [sorted(np.flatnonzero(keys == parent), key=times.item) for parent in parents]
    rows, counts = index.below(parents)
    assert (rows.tolist(), counts.tolist()) == (sum(expected, []), list(map(len, expected)))
    for cutoff in range(8):
        before = index.count_before(parents, np.full(len(parents), cutoff), times)
        assert before.tolist() == [np.sum(times[each] < cutoff) for each in expected]


@given(children)
def test_children_come_by_time_then_position(pairs):
    keys, times = arrays(pairs)
    assert_matches_loops(Children.of(keys, times, PARENTS), keys, times)


@given(st.lists(children, min_size=2, max_size=5))
def test_an_extended_index_equals_one_built_at_once(steps):
    """Each step brings more parents, and children of any age."""
    keys, times = arrays(steps[0])
    index = Children.of(keys, times, PARENTS)
    for step, pairs in enumerate(steps[1:], 1):
        first_new, (new_keys, new_times) = len(keys), arrays(pairs)
        keys, times = appended(keys, np.where(new_keys < 0, -1, new_keys + step)), appended(times, new_times)
        index.extend(keys, times, PARENTS + step, first_new)
        assert_matches_loops(index, keys, times)


def test_appending_seldom_copies():
    grown = [np.arange(100)]
    for number in range(100, 1000):
        grown.append(appended(grown[-1], np.array([number])))
    assert all(np.array_equal(array, np.arange(len(array))) for array in grown)
    assert sum(not np.shares_memory(*pair) for pair in itertools.pairwise(grown)) < 10
