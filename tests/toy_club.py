"""A small database of a club's members and visits, as SDK splits, for tests that run in a method's environment."""

import dataclasses
import datetime
import pickle

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from relbox_sdk import Context, Database, Split, Table, Task, TaskType

MEMBERS = 12
WINDOW = datetime.timedelta(days=10)
VAL_DAY, TEST_DAY = 50, 70


def day(number):
    return datetime.datetime(2020, 1, 1) + datetime.timedelta(days=int(number))


def _times(days):
    return pa.array(map(day, days), pa.timestamp("ns"))


def club_task(binary=True):
    return Task(
        task_type=TaskType.BINARY_CLASSIFICATION if binary else TaskType.REGRESSION,
        entity_table="members",
        entity_col="member",
        time_col="at",
        target_col="outcome",
        timedelta=WINDOW,
    )


def label_table(rows, part):
    return Table(rows, fkey_col_to_pkey_table={"member": "members"}, time_col="at", parts=(part,))


def club_split(task, *, outer):
    """The first validation and test anchors are dated on their cut-offs, and later ones follow."""
    rng = np.random.default_rng(0)
    cutoff = day(TEST_DAY if outer else VAL_DAY)
    members = {
        "id": np.arange(MEMBERS),
        "age": pa.array(rng.uniform(18, 80, MEMBERS), mask=np.arange(MEMBERS) == 3),
        "plan": ["basic", "plus", None] * (MEMBERS // 3),
        "motto": [f"motto number {member}" for member in range(MEMBERS)],
    }
    days = np.arange(0, TEST_DAY + 1).repeat(2)
    visits = pa.table(
        {"member": rng.integers(MEMBERS, size=len(days)), "at": _times(days), "spent": rng.gamma(2, 5, len(days))}
    )
    tables = {
        "members": Table(pa.table(members), pkey_col="id"),
        "visits": Table(
            visits.filter(pc.field("at") <= cutoff), fkey_col_to_pkey_table={"member": "members"}, time_col="at"
        ),
    }

    def rows(part, days):
        columns = {"at": _times(np.repeat(days, MEMBERS)), "member": np.tile(np.arange(MEMBERS), len(days))}
        values = rng.normal(size=MEMBERS * len(days))
        if part != "test":
            columns["outcome"] = (values > 0).astype(int) if task.is_binary else 100 + 20 * values
        return label_table(pa.table(columns), part)

    return Split(
        db=Database(table_dict=tables, cutoff=cutoff),
        train=rows("train", [10, 20, 30, 40]),
        val=rows("val", [VAL_DAY, VAL_DAY + 10]),
        test=rows("test", [TEST_DAY, TEST_DAY + 10]) if outer else None,
    )


def with_table(split, name, table):
    tables = {**split.db.table_dict, name: table}
    return dataclasses.replace(split, db=dataclasses.replace(split.db, table_dict=tables))


def prepared(method, task, split, folder):
    """The split after `method.prepare` has filled a new `folder`."""
    folder.mkdir()
    method.prepare(task, split, folder)
    return dataclasses.replace(split, prepared=folder)


def fitted(model_class, task, folder, *, config, split=None, seed=0, weights=None, **settings):
    """A model in its quick profile, changed by `settings`, after prepare and fit on the inner split."""
    settings = {**model_class.profiles["quick"].settings, **settings}
    context = Context(settings=settings, weights=weights or {})
    split = prepared(model_class(context=context), task, split or club_split(task, outer=False), folder)
    model = model_class(config, dataclasses.replace(context, split=split))
    model.fit(task, split.db, split.train, split.val, seed=seed)
    return model


def reopened(model, task, split, folder):
    """The model as a saved predictor is opened: unpickled, with a new context on another split."""
    split = prepared(type(model)(context=model.context), task, split, folder)
    copy = pickle.loads(pickle.dumps(model))
    copy.context = dataclasses.replace(model.context, split=split)
    return copy


def predicted(model, task, part="val"):
    split = model.context.split
    return model.predict(task, split.db, split.anchors(task, part))
