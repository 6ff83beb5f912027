"""The engine makes the features that featuretools makes, with the same values."""

import featuretools as ft
import numpy as np
import pandas as pd
import pytest
from dfs_schemas import SHAPES, TASK, compute, generate
from featuretools.primitives import Count

from relbox_dfs import engine
from relbox_dfs.features import LABELS, NULL, Aggregate, Feature
from relbox_dfs.store import ColumnStore
from relbox_dfs.synthesis import synthesise

pytestmark = pytest.mark.filterwarnings("ignore")


class CountOrMissing(Count):
    name = "count_or_missing"
    default_value = np.nan


def entity_set(store, labels):
    entities = ft.EntitySet()
    for name, table in store.tables.items():
        frame, types = table.df.assign(id=np.arange(len(table))), {}
        if "kind" in frame:
            frame["kind"], types["kind"] = frame["kind"].fillna(NULL), "Categorical"
        if table.time_col:
            frame["epoch"] = frame["at" if name == LABELS else table.time_col].astype("int64").astype(float)
        types |= dict.fromkeys({"x", "label", "epoch"} & set(frame), "Double")
        for key, parent in table.fkey_col_to_pkey_table.items():
            frame = frame.drop(columns=key) if parent == name else frame.fillna({key: -1}).astype({key: int})
        entities.add_dataframe(frame, name, index="id", time_index=table.time_col, logical_types=types)
    entities.add_dataframe(labels.df[["who"]].assign(id=np.arange(len(labels))), "anchors", index="id")
    for link in store.links:
        if link.parent != link.child:
            entities.add_relationship(link.parent, "id", link.child, link.column)
    return entities.add_relationship("entity", "id", "anchors", "who")


def chain(feature):
    """A featuretools feature as its steps, outermost first, and its column."""
    if isinstance(feature, ft.IdentityFeature):
        return (feature.column_name,)
    links = [(link._child_dataframe_name, link._child_column_name) for _, link in feature.relationship_path]
    step = "copy" if isinstance(feature, ft.DirectFeature) else feature.primitive.name
    return ((step, *links), *chain(feature.base_features[0]))


def our_chain(feature):
    steps = tuple(("copy", (hop.child, hop.column)) for hop in feature.hops)
    value = feature.value
    if not isinstance(value, Aggregate):
        return (*steps, "epoch" if value.kind == "time" else value.name)
    step = (value.statistic, *((link.child, link.column) for link in value.route))
    return (*steps, step, *(our_chain(value.of) if value.of else ("id",)))


def is_relarenas(feature):
    """RelArena discards some of what featuretools enumerates."""
    *steps, column = chain(feature)
    statistics = [step[0] for step in steps]
    return (
        bool(steps)
        and not any(len(step) > 2 or step[1][0] == "anchors" for step in steps[1:])
        and (column in ("x", "kind", "label", "epoch") or statistics[-1] == "count")
        and not (column == "epoch" and "std" in statistics)
    )


def with_relarenas_counts(feature, outer=()):
    """Inside an aggregate featuretools counts 0 where RelArena has no count: for no children, or no parent."""
    if isinstance(feature, ft.IdentityFeature):
        return feature
    base = with_relarenas_counts(feature.base_features[0], (*outer, feature))
    if isinstance(feature, ft.DirectFeature):
        return ft.DirectFeature(base, feature.dataframe_name, relationship=feature.relationship_path[0][1])
    nested = isinstance(feature.primitive, Count) and any(isinstance(each, ft.AggregationFeature) for each in outer)
    copied = nested and isinstance(outer[-1], ft.DirectFeature)
    primitive = CountOrMissing() if nested and not copied else feature.primitive
    rebuilt = ft.AggregationFeature(base, feature.dataframe_name, primitive, feature.relationship_path)
    return rebuilt + 0 if copied else rebuilt


@pytest.mark.parametrize(("seed", "shape"), list(enumerate(SHAPES)))
def test_features_and_values_equal_featuretools(seed, shape, monkeypatch):
    db, labels = generate(shape, seed)
    store = ColumnStore(db, TASK, labels)
    entities = entity_set(store, labels)
    primitives = {"agg_primitives": ["max", "min", "mean", "count", "mode", "std"], "trans_primitives": []}
    listed = ft.dfs(entityset=entities, target_dataframe_name="anchors", max_depth=4, features_only=True, **primitives)
    theirs = {chain(each)[1:]: with_relarenas_counts(each) for each in listed if is_relarenas(each)}
    ours = {our_chain(feature): feature for feature in synthesise(store, "entity", 4)}
    assert ours.keys() == theirs.keys()
    assert max(map(len, ours)) >= 3 and any(LABELS in str(key) for key in ours)

    cutoffs = pd.DataFrame({"instance_id": np.arange(len(labels)), "time": labels.df["at"]})
    expected = ft.calculate_feature_matrix(list(theirs.values()), entities, cutoffs, include_cutoff_time=False)
    for chunk_rows, batch_values in [(engine.CHUNK_ROWS, engine.BATCH_VALUES), (16, 2**20), (16, 120), (16, 1)]:
        monkeypatch.setattr(engine, "CHUNK_ROWS", chunk_rows)
        monkeypatch.setattr(engine, "BATCH_VALUES", batch_values)
        values: dict[Feature, np.ndarray] = compute(db, labels, list(ours.values()), threads=2)
        for key, feature in ours.items():
            column = expected[theirs[key].get_name()]
            if feature.kind == "category":
                column = column.astype(object).map({name: code for code, name in enumerate(feature.column.categories)})
            tolerance = {"rtol": 1e-14} if feature.kind == "time" else {"rtol": 1e-6, "atol": 1e-6}
            np.testing.assert_allclose(values[feature], column.astype(float), err_msg=feature.name, **tolerance)
