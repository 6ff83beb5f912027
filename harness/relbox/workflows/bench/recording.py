"""Doing a run, and turning what it produced into its record and folder."""

import datetime
import os
from pathlib import Path

import pyarrow as pa

import relbox
from relbox.core import files
from relbox.core.console import say
from relbox.core.errors import InfrastructureError, MethodError
from relbox.protocol import scoring
from relbox.protocol.hardware import hardware
from relbox.protocol.procedure import RunResult, budget, run_protocol
from relbox.protocol.runner import Runner
from relbox.records.folder import Part, write_run
from relbox.records.predictions import prediction_table, predictions_fingerprint
from relbox.records.record import FORMAT_VERSION, FinalFit, Record, Rows, Seconds
from relbox.tasks.splits import Splits
from relbox.workflows.bench.run import Run
from relbox_sdk import TaskType
from relbox_sdk.wire import method_pb2 as pb
from relbox_sdk.wire.messages import task_type_name


def execute(run: Run, runner: Runner) -> Record:
    """Do the run and store its record, also when it fails. The caller holds the run's lock."""
    result = run_protocol(runner, run.splits, run.journal)
    error = result.error
    if isinstance(error, MethodError):
        try:
            runner.servers.runtime.check_program(run.method.program)
        except (InfrastructureError, OSError) as raised:
            error = raised
    record = _record(run, runner, result, error)
    try:
        if error and run.succeeded():
            say(f"{run.title}: the earlier result is kept, although its predictions are damaged")
        else:
            write_run(run.folder, record, _prediction_tables(run, result), runner.log.clean(runner.log.steps))
    except OSError as raised:
        return record if error else _record(run, runner, result, raised)
    if error is None:
        files.remove(run.journal.folder)
    elif isinstance(error, MethodError):
        # Repeating the command tries these again, and keeps the trials that succeeded.
        for trial in record.trials:
            if trial.error:
                run.journal.drop(trial.index)
    return record


def _record(run: Run, runner: Runner, result: RunResult, error: Exception | None) -> Record:
    method, splits, task = run.method, run.splits, run.splits.outer.task
    metric = task.metric
    trials = [result.trials[index] for index in sorted(result.trials)]
    finals = {
        index: FinalFit(
            trial=index,
            test_metrics=scoring.score(task, splits.test, fit.predictions),
            fit_seconds=fit.fit_seconds,
            predict_seconds=fit.predict_seconds,
            peak_memory_bytes=fit.peak_memory_bytes,
            notes=fit.notes,
            predictions_fingerprint=predictions_fingerprint(fit.predictions),
        )
        for index, fit in result.finals.items()
        if error is None
    }
    default = finals.get(None if method.is_system else 0)
    peaks = [each.peak_memory_bytes for each in trials] + [each.peak_memory_bytes for each in finals.values()]
    taken = set(map(pb.TaskType.Name, method.description.task_types))
    own_fault = isinstance(error, MethodError)
    return Record(
        format_version=FORMAT_VERSION,
        run_id=run.id,
        created=datetime.datetime.now(datetime.UTC).isoformat(timespec="milliseconds"),
        method=method.name,
        built_in=method.program.built_in,
        label=run.options.label,
        config=dict(run.options.config),
        kind="system" if method.is_system else "model",
        task_types=[kind.value for kind in TaskType if task_type_name(kind) in taken],
        takes_events=not method.description.refuses_events,
        code_digest=method.program.code_digest,
        task=run.data.name,
        task_type=task.task_type.value,
        history=task.history,
        per_event=task.per_event,
        classes=list(run.data.classes),
        task_file=_task_path(run),
        data_state=run.data.data_state,
        data_fingerprint=files.value_digest(splits.fingerprints),
        fingerprints=splits.fingerprints,
        rows=count_rows(splits),
        seed=run.seed,
        profile=method.profile,
        trial_budget=budget(method, run.options),
        custom_budget=budget(method, run.options) != method.declared.trials,
        limits=run.limits,
        sealed=result.sealed,
        steps=result.steps,
        status="failed" if error else "ok",
        error=runner.log.clean(f"{method.name} {error}" if own_fault else str(error)) if error else None,
        fault=("method" if own_fault else "infrastructure") if error else None,
        metric=metric,
        val_score=None if result.selected is None else result.trials[result.selected].val_metrics[metric],
        test_score=finals[result.selected].test_metrics[metric] if finals else None,
        default_test_score=default.test_metrics[metric] if default else None,
        test_interval=scoring.interval(task, splits.test, result.test_predictions) if finals else None,
        trials=trials,
        selected_trial=result.selected,
        final_fits=list(finals.values()),
        seconds=Seconds.of(sum(runner.prepare_seconds.values()), trials, finals.values()),
        peak_memory_bytes=max([runner.prepare_memory_bytes, *peaks]),
        runtime=runner.servers.runtime.name,
        image=method.program.image,
        harness_image=run.harness_image,
        harness_version=relbox.__version__,
        protocol_version=method.description.protocol_version,
        weights=dict(method.weight_digests),
        hardware=hardware(method),
    )


def count_rows(splits: Splits) -> Rows:
    return Rows(**{part: table.rows for part, table in splits.outer.labels.items()})


def _task_path(run: Run) -> str | None:
    """From the results folder, unless that path would spell out the user's home."""
    if run.data.file is None:
        return None
    file, home = run.data.file.resolve(), Path.home()
    if file.is_relative_to(home) and not run.results.resolve().is_relative_to(home):
        return f"~/{file.relative_to(home)}"
    return os.path.relpath(file, run.results.resolve())


def _prediction_tables(run: Run, result: RunResult) -> dict[Part, pa.Table]:
    tests = {index: fit.predictions for index, fit in result.finals.items()}
    tables: dict[Part, pa.Table] = {}
    parts: dict[Part, dict] = {"val": result.val_predictions, "test": tests}
    for part, by_trial in parts.items():
        if by_trial:
            rows = getattr(run.splits, part)
            tables[part] = prediction_table(run.splits.outer.task, rows, by_trial[result.selected], by_trial.get(0))
    return tables
