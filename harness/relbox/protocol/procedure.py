"""The protocol from start to end: trials on the inner split, selection, and the final fits on the outer split."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from relbox.core import files
from relbox.core.errors import RelboxError
from relbox.core.options import Options
from relbox.protocol.final import can_be_sealed, final_fits
from relbox.protocol.fit import FitResult
from relbox.protocol.method import ReadyMethod
from relbox.protocol.plan import plan
from relbox.protocol.runner import Runner
from relbox.protocol.tuning import RUN_ERRORS, Tuning, tune
from relbox.records.journal import Journal
from relbox.tasks.splits import Splits


@dataclass(frozen=True, kw_only=True)
class RunResult(Tuning):
    """What a run produced. One that failed has an `error` and no final fits, and keeps its trials."""

    finals: dict[int | None, FitResult] = field(default_factory=dict)
    """By trial, the selected one first. A system's is under None."""
    sealed: bool = True
    """Whether each test anchor was answered, or would have been, before the method had anything later."""
    steps: int = 1

    @property
    def test_predictions(self) -> np.ndarray:
        return self.finals[self.selected].predictions


def budget(method: ReadyMethod, options: Options) -> int:
    """The number of trials asked for. A method with nothing to tune has none, whatever was asked."""
    return method.declared.trials if options.trials is None or not method.declared.tiers else options.trials


def configurations(method: ReadyMethod, options: Options, splits: Splits, seed: int) -> list[dict[str, Any]]:
    """What a model's trials are given, the default first. Trials that the user's `config` makes equal run once."""
    rows = splits.inner.labels["train"].rows
    planned = plan(method.declared, budget=budget(method, options), train_rows=rows, seed=seed)
    if not options.config:
        return planned
    fixed = [config | dict(options.config) for config in planned]
    return list({files.value_digest(config): config for config in fixed}.values())


def check_scorable(name: str, splits: Splits) -> None:
    task = splits.inner.task
    for part, rows in (("validation", splits.val), ("test", splits.test)):
        labelled = task.target_col in rows.column_names
        if labelled and (reason := task.kind.why_unscorable(task.kind.labels(rows[task.target_col]))):
            raise RelboxError(f"All {part} labels of {name} {reason}.")


def run_protocol(runner: Runner, splits: Splits, journal: Journal) -> RunResult:
    tuning, method, error = Tuning(), runner.method, None
    finals: dict[int | None, FitResult] = {}
    try:
        with runner.time_limit():
            if not method.is_system:
                runner.servers.start_ahead()
                configs = configurations(method, runner.options, splits, runner.seed)
                tuning = tune(runner, splits, dict(enumerate(configs)), journal)
                if tuning.error:
                    raise tuning.error
            chosen = [tuning.trials[index] for index in dict.fromkeys([tuning.selected, 0]) if index in tuning.trials]
            finals = final_fits(runner, splits, [trial for trial in chosen if not trial.error])
    except RUN_ERRORS as raised:
        error = raised
    sealed = all(fit.sealed for fit in finals.values()) and can_be_sealed(method, splits)
    result = RunResult(**vars(tuning), finals=finals, sealed=sealed, steps=len(splits.timeline) if sealed else 1)
    return replace(result, error=error)
