"""Repeating a record's trials and final fits, and comparing what they give with what was stored."""

import tempfile
from pathlib import Path

import msgspec

from relbox.core.options import Options
from relbox.core.scratch import scratch_folder
from relbox.protocol import scoring
from relbox.protocol.final import final_fits
from relbox.protocol.hardware import hardware
from relbox.protocol.method import ReadyMethod
from relbox.protocol.runner import open_runner
from relbox.protocol.tuning import Tuning, tune
from relbox.records.folder import StoredRun
from relbox.records.journal import Journal
from relbox.records.predictions import predictions_fingerprint
from relbox.records.record import Record, Seconds
from relbox.runtimes.base import Runtime
from relbox.tasks.splits import Splits
from relbox.workflows.replay.comparison import Comparison


def rerun(
    stored: StoredRun,
    splits: Splits,
    method: ReadyMethod,
    runtime: Runtime,
    options: Options,
    *,
    tolerance: float,
    with_trials: bool,
) -> Comparison:
    record, task, tuning = stored.record, splits.outer.task, Tuning()
    comparison, title = Comparison(record, task, tolerance, refitted=True), f"{record.name} on {record.task}"
    with (
        tempfile.TemporaryDirectory(dir=scratch_folder(runtime.settings)) as scratch,
        # Preprocessing is part of the result, so its cache is not used.
        open_runner(method, runtime, options, title=title, seed=record.seed, prepared=Path(scratch)) as runner,
    ):
        if with_trials and record.trials:
            configs = {trial.index: trial.config for trial in record.trials if not trial.error}
            tuning = tune(runner, splits, configs, Journal(Path(scratch, "trials")))
            if tuning.error:
                raise tuning.error
            _compare_tuning(comparison, stored, tuning)
        trials = {trial.index: trial for trial in record.trials} | tuning.trials
        chosen = [trials[fit.trial] for fit in record.final_fits if fit.trial is not None]
        finals = final_fits(runner, splits, chosen, sealed=record.sealed)
    test = None if stored.is_bare else stored.predictions("test")
    for fit in record.final_fits:
        is_selected = fit.trial == record.selected_trial
        name = "test" if is_selected else "default's test"
        if fit.trial not in finals:
            comparison.add_scores(name, fit.test_metrics, {})
            continue
        found = finals[fit.trial].predictions
        comparison.add_fact("sealed", record.sealed, finals[fit.trial].sealed)
        if test and (predictions := test.selected if is_selected else test.default) is not None:
            comparison.add_predictions(name, predictions, found)
        elif predictions_fingerprint(found) != fit.predictions_fingerprint:
            comparison.differences.append(f"{name}: the predictions do not have the recorded fingerprint")
        comparison.add_scores(name, fit.test_metrics, scoring.score(task, splits.test, found))
    if comparison.differences:
        comparison.differences.append(f"hardware: {_hardware_changes(record, method, runtime) or 'as recorded'}")
    if with_trials:
        seconds = Seconds.of(sum(runner.prepare_seconds.values()), tuning.trials.values(), finals.values())
        comparison.remarks.append(f"time: {seconds.total:.1f} s, recorded {record.seconds.total:.1f} s")
    return comparison


def _compare_tuning(comparison: Comparison, stored: StoredRun, tuning: Tuning) -> None:
    record = stored.record
    for trial in record.trials:
        if trial.index in tuning.trials:
            comparison.add_scores(f"trial {trial.index}", trial.val_metrics, tuning.trials[trial.index].val_metrics)
    if tuning.selected != record.selected_trial:
        comparison.differences.append(f"trial {tuning.selected} would now be selected, not {record.selected_trial}")
    elif not stored.is_bare:
        found = tuning.val_predictions[tuning.selected]
        comparison.add_predictions("validation", stored.predictions("val").selected, found)


def _hardware_changes(record: Record, method: ReadyMethod, runtime: Runtime) -> str:
    then = {**msgspec.structs.asdict(record.hardware), "runtime": record.runtime}
    now = {**msgspec.structs.asdict(hardware(method)), "runtime": runtime.name}
    return "; ".join(f"{name} {then[name]} then, {now[name]} now" for name in now if then[name] != now[name])
