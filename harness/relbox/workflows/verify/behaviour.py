"""The conformance checks that run a method, on the SDK's sample database."""

import dataclasses
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from relbox.core.console import Progress
from relbox.core.errors import MethodError
from relbox.core.options import Options
from relbox.protocol.fit import Fit, FitResult
from relbox.protocol.loaded import LoadedServer
from relbox.protocol.method import ReadyMethod
from relbox.protocol.plan import plan
from relbox.protocol.runner import Runner
from relbox.protocol.scheduling import run_fits
from relbox.protocol.servers import Servers
from relbox.tasks.splits import SplitFiles, Splits, label_file, make_splits
from relbox.tasks.task_data import SourceTable, TaskData
from relbox.workflows.verify.findings import Finding, finding_of
from relbox_sdk import TaskType
from relbox_sdk.sample import sample_split
from relbox_sdk.wire import method_pb2 as pb

# Sums in another order, as other batches give, differ by about this much in float32.
_TOLERANCE = 1e-4


class Behaviour:
    """The checks that run the method, on one task type."""

    def __init__(self, method: ReadyMethod, servers: Servers, options: Options, kind: TaskType, folder: Path) -> None:
        self.method, self.servers, self.options, self.folder = method, servers, options, folder
        self.settings = dataclasses.replace(servers.runtime.settings, cache=folder / "cache")
        self.data = _sample_data(kind, folder)
        self.splits: Splits = make_splits(self.data, self.settings)
        self.fit = Fit(title="final fit")

    def check(self, *, thorough: bool) -> Iterator[Finding]:
        kind = self.data.task.task_type.replace("_", " ")
        drop = f"Fix that, or take {kind} out of `task_types`."
        if not self.method.is_system:
            rows = self.splits.inner.labels["train"].rows
            configs = plan(self.method.declared, budget=2, train_rows=rows, seed=0)[: 2 if thorough else 1]
            trials = self._run(
                {pb.PHASE_INNER: self.splits.inner}, [Fit(title="trial", config=each) for each in configs]
            )
            errors = [
                f"With {config} it {trial.error}. {drop}"
                for config, trial in zip(configs, trials, strict=True)
                if trial.error
            ]
            yield finding_of(f"{kind}: shape and range of trials' predictions", errors[0] if errors else None)
            if errors:
                return
            self.fit = Fit(title="final fit", config=configs[0], carry=trials[0].carry)
        first = self._final(self.splits.outer)
        if first.error:
            yield self._explain(kind, first.error)
            return
        yield Finding(f"{kind}: final fit, with unseen entities")
        if thorough:
            yield from self._check_independence(first.predictions)
            if not self.method.is_system and self.method.description.refit == pb.Description.REFIT_UNION:
                yield self._check_union(first.predictions)

    def _explain(self, kind: str, error: str) -> Finding:
        entity = self.data.task.entity_col
        seen = np.isin(self.splits.test[entity].to_numpy(), self.data.train[entity].to_numpy())
        if not self._final(self._with_test_rows(np.flatnonzero(seen))).error:
            advice = "Give entities without labels or history a fallback, such as the overall mean."
            return Finding(f"{kind}: unseen entities", "FAILED", f"It {error}. {advice}")
        if self.method.is_system:
            return Finding(f"{kind}: shape and range of predictions", "FAILED", f"It {error}.")
        advice = "With `Refit.UNION`, `val_table` is None in the final fit: handle that, or set `Refit.TRAIN_ONLY`."
        return Finding(f"{kind}: refit regime", "FAILED", f"Its trial passed, but its final fit {error}. {advice}")

    def _check_independence(self, expected: np.ndarray) -> Iterator[Finding]:
        rows = np.random.default_rng(0).permutation(len(expected))[: len(expected) * 2 // 3]
        shuffled = self._final(self._with_test_rows(rows))
        # Equal answers in another order, from another server, show both properties at once.
        exact = not shuffled.error and np.array_equal(shuffled.predictions, expected[rows])
        again = FitResult(predictions=expected) if exact else self._final(self.splits.outer)
        if again.error or not np.array_equal(again.predictions, expected):
            advice = "Take all randomness from `seed`, and make threaded code deterministic."
            yield finding_of("repeatability", f"A second fit with the same seed {_differs(again, expected)}. {advice}")
            return
        yield Finding("repeatability")
        close = not shuffled.error and np.allclose(shuffled.predictions, expected[rows], _TOLERANCE, _TOLERANCE)
        advice = "Answer in the order of `table`, and let no prediction depend on the other rows in the call."
        problem = (
            None if close else f"On some of the anchors, shuffled, it {_differs(shuffled, expected[rows])}. {advice}"
        )
        yield finding_of("independence of row order", problem)

    def _check_union(self, expected: np.ndarray) -> Finding:
        def learns_from(part: str) -> bool:
            rows, task = getattr(self.data, part), self.data.task
            labels = rows[task.target_col].to_numpy()
            changed = rows.set_column(2, task.target_col, pa.array(1 - labels if task.is_binary else labels + 5))
            splits = make_splits(dataclasses.replace(self.data, **{part: changed}), self.settings)
            return not np.array_equal(self._final(splits.outer).predictions, expected)

        ignores = not learns_from("val") and learns_from("train")
        advice = "Its final fit ignores the validation labels. Fit on all of `train_table`, or set `Refit.TRAIN_ONLY`."
        return finding_of("refit regime", advice if ignores else None)

    def _with_test_rows(self, rows: np.ndarray) -> SplitFiles:
        task, outer = self.data.task, self.splits.outer
        anchors = self.splits.test.select([task.time_col, task.entity_col]).take(rows)
        return dataclasses.replace(outer, labels={**outer.labels, "test": label_file(anchors, task, self.settings)})

    def _final(self, outer: SplitFiles) -> FitResult:
        inner = {pb.PHASE_INNER: self.splits.inner} if self.method.is_system else {}
        return self._run({**inner, pb.PHASE_OUTER: outer}, [self.fit])[0]

    def _run(self, splits: dict[pb.Phase, SplitFiles], fits: list[Fit]) -> list[FitResult]:
        # Preprocessing is done afresh each time, since it must be repeatable too.
        prepared = Path(tempfile.mkdtemp(dir=self.folder))
        runner = Runner(self.servers, self.options, Progress("", bars=False), seed=0, prepared=prepared)
        try:
            with LoadedServer(runner, splits) as server:
                outcomes = dict(run_fits(server, fits, lambda: runner.seconds_left))
        except (MethodError, TimeoutError) as error:
            return [FitResult(error=runner.log.clean(str(error)) or "exceeded the time limit")] * len(fits)
        return [outcomes[position] for position in range(len(fits))]


def _differs(outcome: FitResult, expected: np.ndarray) -> str:
    return outcome.error or f"gave predictions that differ by up to {np.abs(outcome.predictions - expected).max():.3g}"


def _sample_data(kind: TaskType, folder: Path) -> TaskData:
    task, split, labels = sample_split(kind)
    assert split.test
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
        test=split.test.arrow.append_column(task.target_col, pa.array(labels)),
    )
