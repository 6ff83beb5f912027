"""Cut-offs, numerical care and the statistics beyond deep feature synthesis, against plain loops."""

import dataclasses
import math
import statistics

import numpy as np
import pyarrow as pa
import pytest
from dfs_schemas import SHAPES, TASK, compute, days, generate
from hypothesis import given
from hypothesis import strategies as st

from relbox_dfs.engine import FeatureEngine
from relbox_dfs.features import LABELS, Aggregate, Attribute, Feature, ForeignKey, GroupKey, Latest
from relbox_dfs.store import ColumnStore
from relbox_dfs.synthesis import synthesise
from relbox_sdk import Table
from relbox_sdk.children import nanoseconds

DAY = 86_400 * 10**9
shapes, seeds = st.sampled_from(list(SHAPES)), st.integers(0, 10**6)


def by_loops(store, feature, row, cutoff, inside=False):
    """One value, by the definition."""

    def visible(table, row):
        return row if row >= 0 and store.times(table)[row] < cutoff else -1

    def children(link, row):
        rows = np.flatnonzero(store.keys(link) == row) if row >= 0 else []
        return sorted((each for each in rows if visible(link.child, each) >= 0), key=store.times(link.child).item)

    row = visible(feature.table, row)
    for hop in feature.hops:
        if isinstance(hop, Latest):
            row = [*children(hop.link, row)[::-1], *[-1] * (hop.skip + 1)][hop.skip]
        elif row >= 0:
            row = visible(hop.parent, store.keys(hop)[row])
    value = feature.value
    if isinstance(value, Attribute) or (inside and row < 0):
        return float(store.values(value)[row]) if row >= 0 else math.nan
    ways, cutoff = [(row, -(2**63))], cutoff - value.delay
    for link in value.route:
        dates = store.times(link.child)
        ways = [(child, max(time, int(dates[child]))) for parent, time in ways for child in children(link, parent)]
    found = [(by_loops(store, value.of, child, cutoff, True) if value.of else 1, time) for child, time in ways]
    found = [(x, time) for x, time in found if not math.isnan(x) and cutoff - time <= (value.window or math.inf)]
    xs = [float(x) for x, _ in found]
    weights = [2 ** ((time - cutoff) / value.half_life) if value.half_life else 1 for _, time in found]
    if value.statistic == "count" and inside and not feature.hops and not xs:
        return math.nan
    if value.statistic in ("count", "sum", "distinct"):
        if row < 0 and value.of:
            return math.nan
        return len(set(xs)) if value.statistic == "distinct" else np.dot(xs, weights)
    if len(xs) < (2 if value.statistic == "std" else 1):
        return math.nan
    if value.statistic == "mean":
        return np.average(xs, weights=weights)
    reduce = {"max": max, "min": min, "std": statistics.stdev, "mode": lambda xs: min(statistics.multimode(xs))}
    return reduce[value.statistic](xs)


def assert_equal_to_loops(db, labels, features, anchors):
    store = ColumnStore(db, TASK, labels)
    pairs = list(zip(anchors["who"].to_pylist(), nanoseconds(anchors["at"]).tolist(), strict=True))
    for feature, values in compute(db, labels, features, anchors).items():
        expected = [by_loops(store, feature, *pair) for pair in pairs]
        tolerance = 1e-14 if feature.kind == "time" else 1e-6
        np.testing.assert_allclose(values, expected, rtol=tolerance, atol=1e-6, err_msg=repr(feature))


def own_times(seed):
    rng = np.random.default_rng(seed)
    return pa.table({"who": rng.integers(0, 6, 14), "at": days(rng.permutation(14))})


@given(shapes, seeds)
def test_nested_aggregates_are_exact_when_every_anchor_has_its_own_time(shape, seed):
    db, labels = generate(shape, seed)
    features = synthesise(ColumnStore(db, TASK, labels), "entity", 4)
    assert_equal_to_loops(db, labels, features[seed % 3 :: 3], own_times(seed))


@given(seeds)
def test_windows_decays_distinct_counts_and_latest_rows_follow_their_definitions(seed):
    db, labels = generate("mixed", seed)
    to_a, to_b, to_p = ForeignKey("a", "e_id", "entity"), ForeignKey("b", "a_id", "a"), ForeignKey("b", "p_id", "p")
    features = [Feature(Attribute("a", "x"), (Latest(to_a, skip),)) for skip in (0, 2)]
    features += [Feature(Aggregate("count", (to_p,)), (Latest(to_a), Latest(to_b), to_p))]
    for route in [(to_a,), (to_a, to_b)]:
        x, table = Feature(Attribute(route[-1].child, "x")), route[-1].child
        kind = Feature(Attribute(table, "kind", measure="identity"))
        timed = any(db.table_dict[link.child].time_col for link in route)
        for span in (
            [{}, {"window": 2 * DAY}, {"window": DAY, "delay": 3 * DAY}, {"half_life": 3 * DAY}] if timed else [{}]
        ):
            features += [Feature(Aggregate(name, route, of, **span)) for name, of in [("count", None), ("sum", x)]]
            features += [Feature(Aggregate("mean", route, x, **span))]
            features += [Feature(Aggregate("distinct", route, kind, window=span.get("window")))]
    assert_equal_to_loops(db, labels, features, own_times(seed))


@given(shapes, seeds, st.sampled_from([1, 4, 6]))
def test_rows_at_or_after_an_anchor_change_none_of_its_features(shape, seed, day):
    db, labels = generate(shape, seed)
    other_db, other_labels = generate(shape, seed + 1)
    cutoff = days([day])[0].as_py()

    def rewritten(table, other, time_col):
        if time_col is None:
            return table
        frame, late = table.df.copy(), table.df[time_col] >= cutoff
        changed = [name for name in frame if name not in ("id", time_col)]
        frame.loc[late, changed] = other.df.loc[late, changed]
        frame.loc[late, time_col] += np.timedelta64(seed % 3, "D")
        frame.loc[late, frame.columns.intersection(["x", "label"])] = 1e30
        keys = {"fkey_col_to_pkey_table": table.fkey_col_to_pkey_table, "time_col": table.time_col}
        return Table(pa.Table.from_pandas(frame, table.schema), pkey_col=table.pkey_col, **keys)

    tables = {name: rewritten(each, other_db.table_dict[name], each.time_col) for name, each in db.table_dict.items()}
    features = synthesise(ColumnStore(db, TASK, labels), "entity", 4)
    before = compute(db, labels, features)
    changed = dataclasses.replace(db, table_dict=tables), rewritten(labels, other_labels, "at")
    after, early = compute(*changed, features, labels.arrow), (labels.df["at"] <= cutoff).to_numpy()
    for feature in features:
        tolerance = 1e-15 if feature.kind == "time" else 2e-7
        np.testing.assert_allclose(after[feature][early], before[feature][early], tolerance, 1e-12)
    assert any(not np.array_equal(after[each], before[each], equal_nan=True) for each in features)


def one_child_table(**columns):
    db, labels = generate("chain", 0)
    size = len(next(iter(columns.values())))
    rows = pa.table({"e_id": [0] * size, "time": days(np.arange(size)), **columns})
    child = Table(rows, fkey_col_to_pkey_table={"e_id": "entity"}, time_col="time")
    entity = Table(pa.table({"id": np.arange(6)}), pkey_col="id")
    db = dataclasses.replace(db, table_dict={"entity": entity, "a": child})
    anchors = pa.table({"who": [0] * size, "at": days(np.arange(size) + 1)})
    values = compute(db, labels, synthesise(ColumnStore(db, TASK, labels), "entity", 2), anchors)
    return {feature.name.replace("a(e_id).", ""): column for feature, column in values.items()}


def test_a_small_spread_around_a_large_mean_keeps_its_deviation():
    x = 16_000_000.0 + np.arange(3000) % 2
    values = one_child_table(x=x, same=np.full(3000, 0.1))
    assert values["STD(x)"][-1] == pytest.approx(np.std(x, ddof=1), rel=1e-6)
    assert not values["STD(same)"][1:].any()


def test_times_stay_exact_and_missing_times_stay_missing():
    second = np.datetime64("2021-03-04T05:06:07", "ns")
    values = one_child_table(seen=pa.array([None, second, None], pa.timestamp("ns")))
    np.testing.assert_array_equal(values["MIN(seen)"], [np.nan, second.astype("int64"), second.astype("int64")])


def test_columns_are_typed_by_what_they_hold():
    values = one_child_table(
        flag=[True, None] * 5,
        endless=[np.inf, 2.0] * 5,
        nine=[*"abcdefghi", None],
        ten=list("abcdefghij"),
        tags=[[1]] * 10,
    )
    assert {"MEAN(flag)", "MODE(nine)"} <= values.keys()
    assert values["MEAN(endless)"][-1] == 2
    assert not any("ten" in name or "tags" in name for name in values)


@pytest.mark.parametrize("shape", SHAPES)
def test_empty_tables_give_zero_counts_and_missing_statistics(shape):
    db, labels = generate(shape, 1)
    for name in {"a", "b", "c"} & db.table_dict.keys():
        db.table_dict[name].source = db.table_dict[name].source.slice(0, 0)
    features = synthesise(ColumnStore(db, TASK, labels), "entity", 4)
    assert_equal_to_loops(db, labels, features, own_times(0))


@given(seeds, st.sets(st.sampled_from(["own", "parent"])))
def test_a_group_holds_the_closed_labels_of_the_entities_that_agree_in_its_traits(seed, chosen):
    db, labels = generate("parents", seed, anchors=60)
    entities, parents, up = db.table_dict["entity"].df, db.table_dict["p"].df, ForeignKey("entity", "p_id", "p")
    own, inherited = (Attribute(table, "kind", measure="identity") for table in ("entity", "p"))
    traits = tuple({"own": Feature(own), "parent": Feature(inherited, (up,))}[name] for name in sorted(chosen))
    store = ColumnStore(db, TASK, labels)

    def kinds(who):
        parent = store.keys(up)[who]
        is_known = parent >= 0 and store.times("p")[parent] <= store.times("entity")[who]
        found = {"own": entities["kind"][who], "parent": parents["kind"][parent] if is_known else None}
        return [found[name] for name in sorted(chosen)]

    total = Aggregate("sum", (GroupKey.of(LABELS, traits),), Feature(Attribute(LABELS, "label")))
    feature, cutoff = Feature(total, (GroupKey.of("entity", traits),)), nanoseconds(days([7])).item() + 1
    ((_, values),) = FeatureEngine(store).compute([feature], np.arange(6), np.full(6, cutoff))
    closed = labels.df[labels.df["at"] <= days([6])[0].as_py()]
    for who, value in enumerate(values):
        assert value == sum(row.label for row in closed.itertuples() if kinds(row.who) == kinds(who))
