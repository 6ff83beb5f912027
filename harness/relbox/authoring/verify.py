"""The conformance suite: what every method must do, checked through its real server on a tiny database."""

import contextlib
import dataclasses
import json
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from relbox.data.source import SourceTable, TaskData
from relbox.data.splits import SplitFiles, Splits, label_file, make_splits
from relbox.errors import MethodError
from relbox.options import Options
from relbox.progress import Progress, printable
from relbox.protocol.method import ReadyMethod, describe, ready_method
from relbox.protocol.phase import Fit, Outcome, Phase
from relbox.protocol.plan import plan
from relbox.protocol.servers import Servers
from relbox.protocol.work import Work
from relbox.runtimes.base import Runtime
from relbox_sdk import TaskType
from relbox_sdk.sample import sample_split
from relbox_sdk.wire import method_pb2 as pb

# Sums in another order, as other batches give, differ by about this much in float32.
_TOLERANCE = 1e-4


@dataclass(frozen=True)
class Finding:
    check: str
    verdict: Literal["ok", "FAILED"] = "ok"
    advice: str = ""


def verify(text: str, runtime: Runtime, options: Options) -> Iterator[Finding]:
    """One finding for each check. Raises RelboxError if the method cannot be started here."""
    described = list(_check_description(describe(runtime.resolve(text, options.flavour), runtime, options)))
    yield from described
    if any(finding.verdict == "FAILED" for finding in described):
        return
    method = ready_method(text, runtime, options)
    kinds = [
        kind for kind in TaskType if f"TASK_TYPE_{kind.upper()}" in map(pb.TaskType.Name, method.description.task_types)
    ]
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Servers(method, runtime)) as servers:
        servers.expect(len(kinds) + 1)
        for position, kind in enumerate(kinds):
            yield from _Bench(method, servers, options, kind, Path(folder, kind)).check(thorough=position == 0)


def _finding(check: str, problem: str | None) -> Finding:
    return Finding(check, "FAILED", problem) if problem else Finding(check)


def _check_description(description: pb.Description) -> Iterator[Finding]:
    missing = {"quick", "paper"} - set(description.profiles)
    yield _finding("description", f"Add a `{min(missing)}` profile to `profiles`." if missing else None)
    problems = (
        f"In the profile {name}, {problem}."
        for name, profile in sorted(description.profiles.items())
        for problem in _space_problems(profile)
    )
    yield _finding("search space and default", next(problems, None))


def _space_problems(profile: pb.Profile) -> Iterator[str]:
    if profile.tiers and profile.tiers[-1].HasField("max_train_rows"):
        yield "large tasks have no search space; give the last tier the bound None"
    for tier in profile.tiers:
        try:
            default = plan(pb.Profile(tiers=[tier]), budget=1, train_rows=0, seed=0)[0]
        except MethodError as error:
            yield f"the method {error}"
            continue
        for parameter in tier.parameters:
            if parameter.name in default and not _allows(parameter, default[parameter.name]):
                yield (
                    f"the default has {parameter.name} = {default[parameter.name]!r}, which its space cannot draw; "
                    "widen the space or move the default"
                )


def _allows(parameter: pb.Parameter, value: Any) -> bool:
    if not parameter.HasField("range"):
        return value in json.loads(parameter.choices_json or f"[{parameter.constant_json}]")
    bounds = parameter.range
    return isinstance(value, int if bounds.integer else int | float) and bounds.low <= value <= bounds.high


class _Bench:
    """The checks that run the method, on one task type."""

    def __init__(self, method: ReadyMethod, servers: Servers, options: Options, kind: TaskType, folder: Path) -> None:
        self.method, self.servers, self.options, self.folder = method, servers, options, folder
        self.settings = dataclasses.replace(servers.runtime.settings, cache=folder / "cache")
        self.data = _sample_data(kind, folder)
        self.splits: Splits = make_splits(self.data, self.settings)
        self.fit = Fit(step="final fit")

    def check(self, *, thorough: bool) -> Iterator[Finding]:
        kind = self.data.task.task_type.replace("_", " ")
        drop = f"Fix that, or take {kind} out of `task_types`."
        if not self.method.is_system:
            rows = self.splits.inner.labels["train"].rows
            configs = plan(self.method.declared, budget=2, train_rows=rows, seed=0)[: 2 if thorough else 1]
            trials = self._run(
                {pb.PHASE_INNER: self.splits.inner}, [Fit(step="trial", config=each) for each in configs]
            )
            errors = [
                f"With {config} it {trial.error}. {drop}"
                for config, trial in zip(configs, trials, strict=True)
                if trial.error
            ]
            yield _finding(f"{kind}: shape and range of trials' predictions", errors[0] if errors else None)
            if errors:
                return
            self.fit = Fit(step="final fit", config=configs[0], carry=trials[0].carry)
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
        again = Outcome(predictions=expected) if exact else self._final(self.splits.outer)
        if again.error or not np.array_equal(again.predictions, expected):
            advice = "Take all randomness from `seed`, and make threaded code deterministic."
            yield _finding("repeatability", f"A second fit with the same seed {_differs(again, expected)}. {advice}")
            return
        yield Finding("repeatability")
        close = not shuffled.error and np.allclose(shuffled.predictions, expected[rows], _TOLERANCE, _TOLERANCE)
        advice = "Answer in the order of `table`, and let no prediction depend on the other rows in the call."
        problem = (
            None if close else f"On some of the anchors, shuffled, it {_differs(shuffled, expected[rows])}. {advice}"
        )
        yield _finding("independence of row order", problem)

    def _check_union(self, expected: np.ndarray) -> Finding:
        def learns_from(part: str) -> bool:
            rows, task = getattr(self.data, part), self.data.task
            labels = rows[task.target_col].to_numpy()
            changed = rows.set_column(2, task.target_col, pa.array(1 - labels if task.is_binary else labels + 5))
            splits = make_splits(dataclasses.replace(self.data, **{part: changed}), self.settings)
            return not np.array_equal(self._final(splits.outer).predictions, expected)

        ignores = not learns_from("val") and learns_from("train")
        advice = "Its final fit ignores the validation labels. Fit on all of `train_table`, or set `Refit.TRAIN_ONLY`."
        return _finding("refit regime", advice if ignores else None)

    def _with_test_rows(self, rows: np.ndarray) -> SplitFiles:
        task, outer = self.data.task, self.splits.outer
        anchors = self.splits.test.select([task.time_col, task.entity_col]).take(rows)
        return dataclasses.replace(outer, labels={**outer.labels, "test": label_file(anchors, task, self.settings)})

    def _final(self, outer: SplitFiles) -> Outcome:
        inner = {pb.PHASE_INNER: self.splits.inner} if self.method.is_system else {}
        return self._run({**inner, pb.PHASE_OUTER: outer}, [self.fit])[0]

    def _run(self, splits: dict[pb.Phase, SplitFiles], fits: list[Fit]) -> list[Outcome]:
        # Preprocessing is done afresh each time, since it must be repeatable too.
        prepared = Path(tempfile.mkdtemp(dir=self.folder))
        work = Work(self.servers, self.options, Progress("", bars=False), seed=0, prepared=prepared)
        try:
            with Phase(work, splits) as phase:
                outcomes = dict(phase.run(fits))
        except (MethodError, TimeoutError) as error:
            return [Outcome(error=work.log.clean(str(error)) or "exceeded the time limit")] * len(fits)
        return [outcomes[position] for position in range(len(fits))]


def _differs(outcome: Outcome, expected: np.ndarray) -> str:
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


def report_findings(findings: Iterator[Finding], file: TextIO) -> bool:
    """Print each finding as it comes. True if none is a failure."""
    passed = True
    for finding in findings:
        advice = f"\n       {finding.advice}" if finding.advice else ""
        print(printable(f"{finding.verdict:7}{finding.check}{advice}"), file=file, flush=True)
        passed &= finding.verdict != "FAILED"
    return passed
