"""The SDK's sample database as tasks, and fits on them whose failures are returned, not raised."""

import dataclasses
import datetime
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from relbox.core.console import Progress
from relbox.core.errors import MethodError
from relbox.core.options import Options
from relbox.protocol.final import predict_test
from relbox.protocol.fit import Fit, FitResult
from relbox.protocol.loaded import LoadedServer
from relbox.protocol.runner import Runner
from relbox.protocol.scheduling import run_fits
from relbox.protocol.servers import Servers
from relbox.tasks.splits import Splits, anchors_of, label_file, make_splits
from relbox.tasks.task_data import SourceTable, TaskData
from relbox_sdk import Task, TaskType
from relbox_sdk.sample import sample_labels, sample_split
from relbox_sdk.wire import method_pb2 as pb

# Sums in another order, as other batches give, differ by about this much in float32.
TOLERANCE = 1e-4


class Sample:
    """One task type of the sample, with the method that is being verified."""

    def __init__(self, servers: Servers, options: Options, kind: TaskType, folder: Path) -> None:
        self.method = servers.method
        self._servers, self._options, self._folder = servers, options, folder
        self._settings = dataclasses.replace(servers.runtime.settings, cache=folder / "cache")
        self.data = _sample_data(kind, folder)
        self.task = self.data.task
        self.splits = self.changed()

    def changed(self, **changes: object) -> Splits:
        """The splits with some fields of the task's data replaced."""
        return make_splits(dataclasses.replace(self.data, **changes), self._settings)  # type: ignore[arg-type]

    def per_event(self) -> Splits:
        """Each order is an event, whose label is drawn from the task's own."""
        orders = pq.read_table(self.data.tables["orders"].path)
        task = dataclasses.replace(
            self.task, entity_table="orders", history="rolling", per_event=True, timedelta=datetime.timedelta(days=1)
        )
        labels = self.data.train[task.target_col].take(np.arange(len(orders)) % len(self.data.train))
        rows = pa.table({task.time_col: orders["time"], task.entity_col: orders["id"], task.target_col: labels})
        # The long validation period makes stretches of several days.
        days = (orders["time"].to_numpy() - orders["time"].to_numpy()[0]).astype("timedelta64[D]").astype(int)
        train, val, test = (
            rows.filter((days >= first) & (days < end)) for first, end in ((0, 69), (70, 149), (150, 160))
        )
        return self.changed(task=task, train=train, val=val, test=test)

    def runner(self) -> Runner:
        # Preprocessing is done afresh each time, since it must be repeatable too.
        prepared = Path(tempfile.mkdtemp(dir=self._folder))
        return Runner(self._servers, self._options, Progress("", bars=False), seed=0, prepared=prepared)

    def trials(self, configs: Sequence[dict[str, object]], splits: Splits) -> list[FitResult]:
        runner, fits = self.runner(), [Fit(title="trial", config=config) for config in configs]
        try:
            with runner.time_limit(), LoadedServer(runner, {pb.PHASE_INNER: splits.inner}) as server:
                results = dict(run_fits(server, fits, lambda: runner.seconds_left))
        except MethodError as error:
            return [FitResult(error=runner.log.clean(str(error)))] * len(fits)
        return [results[position] for position in range(len(fits))]

    def final(self, fit: Fit, splits: Splits, *, sealed: bool = True) -> FitResult:
        runner = self.runner()
        try:
            with runner.time_limit():
                return predict_test(runner, splits, [fit], sealed=sealed)[0]
        except MethodError as error:
            return FitResult(error=runner.log.clean(str(error)).removesuffix(f" (in the {fit.title})"))

    def final_at_once(self, fit: Fit, rows: np.ndarray) -> FitResult:
        """Only these test rows are asked, in this order, in one call."""
        anchors, outer = anchors_of(self.splits.test, self.task).take(rows), self.splits.outer
        outer = dataclasses.replace(
            outer, labels={**outer.labels, "test": label_file(anchors, self.task, self._settings)}
        )
        return self.final(fit, dataclasses.replace(self.splits, outer=outer, test=anchors), sealed=False)


def relabelled(rows: pa.Table, task: Task, values: np.ndarray) -> pa.Table:
    """A label table with small whole numbers as its labels: classes, values, or one item for each row."""
    labels = pa.array(list(values[:, None]) if task.item_table else values).cast(task.kind.label_type)
    return rows.set_column(2, task.target_col, labels)


def is_close(first: np.ndarray, second: np.ndarray) -> bool:
    return np.allclose(first, second, TOLERANCE, TOLERANCE)


def _sample_data(kind: TaskType, folder: Path) -> TaskData:
    task, split, _ = sample_split(kind)
    folder.mkdir()
    tables = {}
    for name, table in split.db.table_dict.items():
        path = folder / f"{name}.parquet"
        pq.write_table(table.arrow, path)
        tables[name] = SourceTable(
            path=path, pkey_col=table.pkey_col, time_col=table.time_col, fkeys=table.fkey_col_to_pkey_table
        )
    return TaskData(
        name="sample",
        data_state="sample",
        task=task,
        tables=tables,
        val_cutoff=split.val.arrow[task.time_col].cast(pa.timestamp("us"))[0].as_py(),
        test_cutoff=split.db.cutoff,
        train=split.train.arrow,
        val=split.val.arrow,
        test=sample_labels(kind),
    )
