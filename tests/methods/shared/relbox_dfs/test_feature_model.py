"""What models get from `FeatureModel`: the right label history, row selection, and stable columns."""

import dataclasses
import pickle

import numpy as np
import pyarrow as pa
import pytest
from dfs_schemas import TASK, days, generate, split_of

from relbox_dfs import FeatureModel
from relbox_sdk import Context, Refit, Table

PAST_LABELS = "entity.COUNT((labels)(who))"


class Plain(FeatureModel):
    fit = predict = None


class TrainOnly(Plain):
    refit = Refit.TRAIN_ONLY


def prepared(kind, split, folder, task=TASK):
    folder.mkdir(exist_ok=True)
    context = Context(settings={"prepared_depth": 3}, split=dataclasses.replace(split, prepared=folder))
    kind(context=context).prepare(task, split, folder)
    return kind(context=context)


@pytest.mark.parametrize(
    ("kind", "outer", "sees_val"), [(Plain, False, False), (Plain, True, True), (TrainOnly, True, False)]
)
def test_validation_labels_are_history_only_in_a_refit_on_the_union(kind, outer, sees_val, tmp_path):
    split = split_of(*generate("diamond", 3, anchors=90), outer=outer)
    part = "test" if outer else "val"
    anchors = split.anchors(TASK, part)
    history = (split.train_and_val if sees_val else split.train).df
    expected = [
        ((history["who"] == who) & (history["at"] + TASK.timedelta <= at)).sum() for at, who in anchors.df.to_numpy()
    ]
    assert prepared(kind, split, tmp_path).features(anchors, 2)[PAST_LABELS].to_pylist() == expected


def test_rows_are_picked_by_position_and_depths_are_nested(tmp_path):
    split = split_of(*generate("diamond", 3, anchors=90))
    model, table = prepared(Plain, split, tmp_path), split.train_and_val
    deep, rows = model.features(table, 3), [len(table) - 1, 0, 5, 5]
    shallow = model.features(table, 2, rows)
    assert shallow.num_columns < deep.num_columns
    assert shallow.to_pylist() == deep.select(shallow.column_names).take(rows).to_pylist()
    with pytest.raises(ValueError, match="prepares less"):
        model.features(table, 4)


def test_finishing_adds_the_calendar_and_the_key_and_turns_times_into_ages(tmp_path):
    split = split_of(*generate("diamond", 3, anchors=90))
    first = prepared(Plain, split, tmp_path).features(split.anchors(TASK, "test"), 2).to_pylist()[0]
    who, history = split.test.df["who"][0], split.train_and_val.df
    assert split.test.arrow["at"][0] == days([9])[0]
    assert [first[f"at.{part}"] for part in ("year", "month", "day", "weekday")] == [2020, 1, 10, 4]
    assert first["who"] == str(who) and "label" not in first
    age = split.test.df["at"][0] - history["at"][history["who"] == who].max()
    assert first["entity.MAX((labels)(who).at)"] == age.value


def test_a_saved_model_gets_its_columns_on_newer_data(tmp_path):
    db, labels = generate("diamond", 3, anchors=90)
    split = split_of(db, labels)
    model = prepared(Plain, split, tmp_path / "old")
    before = model.features(split.anchors(TASK, "test"), 3)

    table = db.table_dict["a"]
    kinds = [
        kind if position % 2 else f"new {position}" for position, kind in enumerate(table.df["kind"].fillna("red"))
    ]
    table.source = table.source.drop_columns("kind").append_column("kind", pa.array(kinds))
    table.source = table.source.append_column("extra", pa.array(np.ones(len(table))))
    del table.schema
    saved = pickle.loads(pickle.dumps(model))
    saved.context = prepared(Plain, split, tmp_path / "new").context
    after = saved.features(split.anchors(TASK, "test"), 3)
    assert after.schema == before.schema
    assert after["entity.MEAN(a(e_id).x)"] == before["entity.MEAN(a(e_id).x)"]
    modes = set(after["entity.MODE(a(e_id).kind)"].drop_null().to_pylist())
    assert modes and modes <= {"red", "green", "blue"}


def test_a_label_counts_only_once_its_window_has_closed(tmp_path):
    task, split = dataclasses.replace(TASK, timedelta=5 * TASK.timedelta), split_of(*generate("diamond", 3, anchors=90))
    history = split.train_and_val.df
    own = history["who"].to_numpy()[:, None] == history["who"].to_numpy()
    ages = (history["at"].to_numpy()[:, None] - history["at"].to_numpy()) / np.timedelta64(1, "D")
    counted = prepared(Plain, split, tmp_path, task).features(split.train_and_val, 2)[PAST_LABELS].to_pylist()
    assert counted == (own & (ages >= 5)).sum(axis=1).tolist() != (own & (ages > 0)).sum(axis=1).tolist()


def test_names_are_distinct_and_hold_nothing_that_xgboost_or_lightgbm_refuses(tmp_path):
    db, labels = generate("diamond", 3, anchors=90)
    for name in ("a[1]", "a(1)", 'a<{"b":1,}'):
        db.table_dict["a"] = with_column(db.table_dict["a"], name)
    split = split_of(db, labels)
    names = prepared(Plain, split, tmp_path).features(split.train, 3).column_names
    assert len(set(names)) == len(names) and not set("".join(names)) & set('[]<{}",:')
    assert sum(name.startswith("entity.MEAN(a(e_id).a(") for name in names) == 3


def with_column(table, name):
    rows = table.arrow.append_column(name, table.arrow["x"])
    return Table(rows, pkey_col="id", time_col=table.time_col, fkey_col_to_pkey_table=table.fkey_col_to_pkey_table)
