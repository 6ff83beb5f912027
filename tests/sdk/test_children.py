import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from relbox_sdk.children import Children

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
