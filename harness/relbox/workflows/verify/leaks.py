"""The conformance checks for honest leaks: using rows after an anchor, or a validation row's own label."""

import dataclasses
import datetime
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from relbox.core.errors import MethodError
from relbox.protocol.fit import Fit
from relbox.protocol.plan import choose_tier, plan
from relbox.protocol.stepping import open_fitted
from relbox.tasks.steps import Step
from relbox.workflows.verify.findings import Finding, finding_of
from relbox.workflows.verify.sample import Sample, is_close, relabelled
from relbox_sdk import Task

_GRID_CONFIGS = 4
# Chance passes this many standard deviations in fewer than one of 20,000 methods.
_DEVIATIONS = 4.5
_ORDERS_A_USER = 6


def check_validation_labels(sample: Sample) -> Finding:
    """Trials get random validation labels, then the opposite ones. No row's prediction may follow its own label."""
    check, profile, rows = "validation labels", sample.method.declared, sample.splits.inner.labels["train"].rows
    configs = plan(
        profile, budget=1 if choose_tier(profile, rows).parameters else _GRID_CONFIGS, train_rows=rows, seed=0
    )
    coins = np.random.default_rng(0).integers(2, size=len(sample.splits.val))
    first, second = (
        sample.trials(configs, sample.changed(val=relabelled(sample.splits.val, sample.task, labels)))
        for labels in (coins, 1 - coins)
    )
    for config, one, other in zip(configs, first, second, strict=True):
        if error := one.error or other.error:
            return finding_of("shape and range of trials' predictions", f"With {config} it {error}.")
        change = _leaning(sample.task, one.predictions) - _leaning(sample.task, other.predictions)
        if change @ (2 * coins - 1) > _DEVIATIONS * np.linalg.norm(change):
            return finding_of(
                check,
                f"With {config} it predicts validation rows from their own labels, so it would win its tuning and gain "
                "nothing on test. Use `val_table` only for choices such as when to stop, never as features or history.",
            )
    return Finding(check)


def _leaning(task: Task, predictions: np.ndarray) -> np.ndarray:
    """How much each prediction favours the label 1 over the label 0."""
    if task.item_table:
        return ((predictions == 1) * 1.0 - (predictions == 0)) @ (1 / np.arange(1, task.k + 1))
    return predictions[:, 1] - predictions[:, 0] if task.num_classes else predictions


def check_time(sample: Sample, fit: Fit) -> Iterator[Finding]:
    """One fit answers the same anchors four times, as orders arrive just before them, at them and after them."""
    task = dataclasses.replace(sample.task, history="rolling")
    splits, runner = sample.changed(task=task), sample.runner()
    anchor, users = splits.outer.cutoff + task.timedelta, np.arange(splits.outer.tables["users"].rows)
    anchors = pa.table({task.time_col: np.full(len(users), np.datetime64(anchor, "ns")), task.entity_col: users})
    orders = pq.read_table(splits.outer.tables["orders"].path)
    # Each third of the users gets its orders at one of the three times, since earlier orders could mask later ones.
    times = (anchor - datetime.timedelta(seconds=1), anchor, anchor + task.timedelta / 4)
    arrivals = [(users[:0], anchor), *((users[third::3], time) for third, time in enumerate(times))]
    answers, count = [], len(orders)
    try:
        with runner.time_limit(), open_fitted(runner, splits, fit) as stepper:
            for buyers, time in arrivals:
                rows = _orders(orders, count, buyers, time)
                count += len(rows)
                step = Step(
                    cutoff=anchor + task.timedelta, anchors=anchors, tables={"orders": rows} if len(rows) else {}
                )
                answers.append(stepper.predict(step))
    except MethodError as error:
        advice = "In rolling history `predict` gets a newer `db` than `fit` had."
        yield finding_of("rolling history", f"It {runner.log.clean(str(error))}. {advice}")
        return
    before, at, after = (not is_close(old, new) for old, new in zip(answers, answers[1:], strict=False))
    yield finding_of(
        "rows after the anchor",
        "Its predictions change when rows dated after their anchors are added, so in training it sees its own future. "
        "The database reaches past the training anchors: use only rows with a time up to each anchor's."
        if after
        else None,
    )
    declared = sample.method.description.sees_anchor_time
    # A method that the earlier rows did not move may not read this table at all.
    is_wrong = not after and at != declared and (at or before)
    advice = f"Rows dated exactly at an anchor {'change' if at else 'do not change'} its predictions."
    yield finding_of("sees_anchor_time", f"{advice} Set `sees_anchor_time = {at}`." if is_wrong else None)


def _orders(orders: pa.Table, first_id: int, buyers: np.ndarray, time: datetime.datetime) -> pa.Table:
    """Copies of the table's first rows, with new ids, for these buyers at this time."""
    count = _ORDERS_A_USER * len(buyers)
    columns = dict(zip(orders.column_names, orders[:count].columns, strict=True))
    columns |= {"id": first_id + np.arange(count), "user": np.repeat(buyers, _ORDERS_A_USER)}
    return pa.table(columns | {"time": np.full(count, np.datetime64(time, "ns"))}, schema=orders.schema)
