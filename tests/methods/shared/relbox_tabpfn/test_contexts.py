import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from relbox_tabpfn.contexts import from_recent_pool, from_uniform_sample

seeds = st.integers(0, 1000)


@given(st.lists(st.integers(-3, 3), min_size=21, max_size=80), seeds)
def test_each_estimator_draws_distinct_rows_from_the_newest_with_ties_in_table_order(days, seed):
    times = np.array(days, "datetime64[D]").astype("datetime64[ns]")
    contexts = from_recent_pool(times, size=5, pool_size=20, estimators=8, seed=seed)
    pool = sorted(range(len(days)), key=lambda row: (-days[row], row))[:20]
    rng = np.random.default_rng(seed)
    draws = [[pool[position] for position in rng.choice(20, 5, replace=False)] for _ in range(8)]
    assert [contexts.rows[positions].tolist() for positions in contexts.per_estimator] == draws
    assert contexts.rows.tolist() == sorted(set().union(*draws))
    assert contexts.size == 5


@given(st.integers(1, 20))
def test_rows_that_fit_in_the_pool_are_all_kept_for_tabpfn_to_draw_from(count):
    contexts = from_recent_pool(np.arange(count), size=5, pool_size=20, estimators=8, seed=0)
    assert (contexts.rows.tolist(), contexts.per_estimator, contexts.size) == (list(range(count)), 5, min(count, 5))


@given(st.integers(0, 499), seeds)
def test_a_uniform_sample_keeps_the_only_positive_row(positive, seed):
    rows = from_uniform_sample(np.arange(500) == positive, size=10, keep_classes=True, seed=seed).rows
    assert len(set(rows)) == len(rows) == 10
    assert positive in rows


def test_a_regression_sample_is_numpys_and_a_small_table_stays_whole():
    sample = from_uniform_sample(np.arange(500.0), size=10, keep_classes=False, seed=3)
    assert sample.rows.tolist() == np.random.default_rng(3).choice(500, 10, replace=False).tolist()
    assert from_uniform_sample(np.arange(4.0), size=10, keep_classes=False, seed=3).rows.tolist() == [0, 1, 2, 3]
