"""What a method is sent at each step of the test period, and the whole split that some steps add up to."""

import contextlib
import datetime
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from relbox.tasks.growth import SteppedRows
from relbox.tasks.splits import SplitFiles, Splits, anchors_of, to_time
from relbox.tasks.table_file import TableFile, TableWriter
from relbox_sdk import Table
from relbox_sdk.arrays import from_numpy, to_numpy


@dataclass(frozen=True, kw_only=True)
class Step:
    cutoff: datetime.datetime
    anchors: pa.Table | None
    """None: the step's rows are added, and nothing is asked."""
    tables: Mapping[str, pa.Table] = field(default_factory=dict)
    late_links: Mapping[str, pa.Table] = field(default_factory=dict)
    labels: pa.Table | None = None


def later_steps(splits: Splits) -> Iterator[Step]:
    """The steps after the first, which is `splits.first`."""
    task, timeline, growth = splits.outer.task, splits.timeline, splits.growth
    anchors = anchors_of(splits.test, task)
    asked = (anchors[timeline.bounds[step] : timeline.bounds[step + 1]] for step in range(1, len(timeline)))
    if growth is None:
        yield from (Step(cutoff=splits.outer.cutoff, anchors=each) for each in asked)
        return
    opened = {rows.file: growth.open(rows) for rows in (*growth.tables.values(), *growth.late_links.values())}

    def due(tables: Mapping[str, SteppedRows], step: int) -> dict[str, pa.Table]:
        found = {name: opened[rows.file][rows.bounds[step] : rows.bounds[step + 1]] for name, rows in tables.items()}
        return {name: rows for name, rows in found.items() if len(rows)}

    known_from = np.searchsorted(timeline.starts, task.window_end(to_numpy(anchors[task.time_col])))
    if task.num_classes:  # A label outside the classes has no code that a method could be sent.
        known_from[to_numpy(splits.test[task.target_col]) < 0] = len(timeline)
    for step, each in enumerate(asked, 1):
        closed = np.flatnonzero(known_from == step)
        yield Step(
            cutoff=to_time(timeline.ends[step]),
            anchors=each,
            tables=due(growth.tables, step),
            late_links=due(growth.late_links, step),
            labels=splits.test.take(from_numpy(closed)) if len(closed) else None,
        )


def cut_stretch(step: Step, split: SplitFiles, time: int) -> tuple[Step, Step]:
    """A stretch of events as two steps: its part up to `time`, with its anchors, and its other rows."""

    def count(rows: pa.Table, time_col: str | None) -> int:
        return int(np.searchsorted(to_numpy(rows[time_col]), time, "right"))

    assert step.anchors is not None
    counts = {name: count(rows, split.tables[name].time_col) for name, rows in step.tables.items()}
    early = replace(
        step,
        cutoff=to_time(time),
        anchors=step.anchors[: count(step.anchors, split.task.time_col)],
        tables={name: rows[: counts[name]] for name, rows in step.tables.items() if counts[name]},
    )
    rest = {name: rows[counts[name] :] for name, rows in step.tables.items() if counts[name] < len(rows)}
    return early, Step(cutoff=step.cutoff, anchors=None, tables=rest)


def split_after(split: SplitFiles, steps: Iterable[Step], folder: Path) -> SplitFiles:
    """For a method that takes no steps. The tables that the steps change are written whole into the empty `folder`."""
    grown: dict[tuple[str, str], Table] = {}
    groups = {"tables": dict(split.tables), "labels": dict(split.labels)}

    def grow(group: str, name: str, rows: pa.Table | None, links: pa.Table | None = None) -> None:
        table = grown[group, name] if (group, name) in grown else Table([Path(groups[group][name].path)])
        grown[group, name] = table.grown(rows, links)

    cutoff = split.cutoff
    for step in steps:
        cutoff = step.cutoff
        for name in {*step.tables, *step.late_links}:
            grow("tables", name, step.tables.get(name), step.late_links.get(name))
        if step.labels is not None:
            grow("labels", "val", step.labels)
        if step.anchors is not None:
            grown["labels", "test"] = Table(step.anchors)
    for number, ((group, name), table) in enumerate(grown.items()):
        groups[group][name] = _write(table.read(), groups[group][name], folder / f"{number}.parquet")
    return replace(split, cutoff=cutoff, tables=groups["tables"], labels=groups["labels"])


def _write(rows: pa.Table, like: TableFile, target: Path) -> TableFile:
    with contextlib.closing(TableWriter(rows.schema, target)) as writer:
        writer.add(rows)
        return writer.finish(pkey_col=like.pkey_col, time_col=like.time_col, fkeys=like.fkeys).inside(target.parent)
