"""Small generated databases of awkward shapes, and the engine's features on them."""

import datetime

import numpy as np
import pyarrow as pa

from relbox_dfs.engine import FeatureEngine
from relbox_dfs.store import ColumnStore
from relbox_sdk import Database, Split, Table, Task, TaskType
from relbox_sdk.children import nanoseconds

TASK = Task(
    task_type=TaskType.REGRESSION,
    entity_table="entity",
    entity_col="who",
    time_col="at",
    target_col="label",
    timedelta=datetime.timedelta(days=1),
)
# Each table's foreign keys, as column to parent.
SHAPES = {
    "chain": {"entity": {}, "a": {"e": "entity"}, "b": {"a": "a"}, "c": {"b": "b"}},
    "diamond": {"entity": {}, "a": {"e": "entity", "p": "p"}, "b": {"e": "entity", "p": "p"}, "p": {}},
    "two keys": {"entity": {}, "a": {"sender": "entity", "receiver": "entity"}, "b": {"first": "a", "second": "a"}},
    "parents": {"entity": {"p": "p"}, "p": {"q": "q"}, "q": {}, "a": {"p": "p", "r": "r"}, "b": {"a": "a"}, "r": {}},
    "mixed": {"entity": {"boss": "entity"}, "a": {"e": "entity"}, "b": {"a": "a", "p": "p"}, "p": {}},
    "shared": {"entity": {}, "a": {"e": "entity", "p": "p"}, "p": {"q": "q"}, "q": {}, "b": {"p": "p"}},
}


def days(numbers):
    return pa.array(np.datetime64("2020-01-01", "ns") + np.asarray(numbers) * np.timedelta64(1, "D"))


def with_nulls(rng, values, share=0.15):
    return pa.array(values, mask=rng.random(len(values)) < share)


def generate(shape, seed, anchors=24):
    """Times are few, so that many rows tie with a cut-off, and independent, so that children may precede parents."""
    rng = np.random.default_rng(seed)
    keys = SHAPES[shape]
    parents = {parent for links in keys.values() for parent in links.values()}
    sizes = {name: 6 if name in ("entity", "p", "q", "r") else 20 if name in parents else 45 for name in keys}
    tables = {}
    for name, size in sizes.items():
        columns = {
            "id": np.arange(size),
            "x": with_nulls(rng, rng.integers(-40, 40, size) / 4),
            "kind": with_nulls(rng, rng.choice(["red", "green", "blue"], size)),
        }
        columns |= {f"{key}_id": with_nulls(rng, rng.integers(0, sizes[to], size)) for key, to in keys[name].items()}
        if rng.random() < 0.7:
            columns["time"] = days(rng.integers(0, 3 if size == 6 else 8, size))
        tables[name] = Table(
            pa.table(columns),
            pkey_col="id",
            time_col="time" if "time" in columns else None,
            fkey_col_to_pkey_table={f"{key}_id": parent for key, parent in keys[name].items()},
        )
    labels = {"at": days(rng.choice([1, 4, 6, 9], anchors)), "who": rng.integers(0, 6, anchors)}
    labels = pa.table(labels | {"label": rng.integers(0, 9, anchors) / 2})
    return Database(table_dict=tables, cutoff=datetime.datetime(2021, 1, 1)), Table(labels, parts=("train",))


def compute(db, labels, features, anchors=None, threads=1):
    anchors = labels.arrow if anchors is None else anchors
    engine = FeatureEngine(ColumnStore(db, TASK, labels), threads)
    return dict(engine.compute(features, anchors["who"].to_numpy(), nanoseconds(anchors["at"])))


def split_of(db, labels, outer=True):
    """The last two times of the labels become the validation and test parts."""
    rows = labels.arrow.sort_by([(TASK.time_col, "ascending"), (TASK.entity_col, "ascending")])
    times = rows[TASK.time_col].to_numpy()
    val, test = np.unique(times)[-2:]
    parts = {"train": rows.filter(times < val), "val": rows.filter(times == val)}
    if outer:
        parts["test"] = rows.filter(times == test).drop_columns(TASK.target_col)
    return Split(db=db, **{name: Table(part, time_col=TASK.time_col, parts=(name,)) for name, part in parts.items()})
