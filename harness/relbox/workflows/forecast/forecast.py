"""Making a forecast: with a method that is tuned and fitted now, or with a saved predictor."""

import contextlib
import dataclasses
import datetime
import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from relbox.core import archive
from relbox.core.console import say
from relbox.core.errors import MethodError, RelboxError
from relbox.core.options import Options, PathText
from relbox.core.scratch import scratch_folder
from relbox.core.settings import Settings
from relbox.packaging.manifest import find_folder
from relbox.protocol.final import final_fits, predict_test
from relbox.protocol.fit import Fit, FitResult
from relbox.protocol.method import ReadyMethod, ready_method
from relbox.protocol.runner import Runner, open_runner
from relbox.runtimes.base import Runtime
from relbox.runtimes.registry import open_runtime, open_runtime_for
from relbox.sources.user import Forecast, load_forecast
from relbox.sources.user.labels.schedule import in_utc
from relbox.tasks.splits import Splits, make_splits
from relbox.workflows.bench.job import check_seeds
from relbox.workflows.forecast import predictor as saved
from relbox.workflows.forecast.held_out import held_out_task, run_held_out
from relbox.workflows.forecast.output import check_targets, forecast_table, write_forecast

DEFAULT_METHOD = "relboost"


@dataclass(frozen=True, kw_only=True)
class Request:
    task: Path
    method: str | None = None
    predictor: Path | None = None
    at: datetime.datetime | None = None
    ids: Sequence[str] | None = None
    out: Path | None = None
    save: Path | None = None
    seed: int = 0
    options: Options


@dataclass(frozen=True)
class Result:
    table: pa.Table
    facts: saved.Predictor
    notes: dict[str, Any]


def predict(
    task: PathText,
    method: PathText | None = None,
    *,
    predictor: PathText | None = None,
    at: datetime.datetime | str | None = None,
    ids: Sequence[object] | None = None,
    out: PathText | None = None,
    save: PathText | None = None,
    seed: int = 0,
    **options: Any,
) -> pd.DataFrame:
    """What `relbox predict` does. The frame's `attrs` hold `metric`, the `held_out` scores and the method's `notes`."""
    if isinstance(ids, str):
        raise RelboxError(f"`ids` must be a list of ids, such as [{ids!r}].")
    request = Request(
        task=Path(task),
        method=os.fspath(method) if method else None,
        predictor=Path(predictor) if predictor else None,
        at=None if at is None else read_time(str(at)),
        ids=None if ids is None else [str(each) for each in ids],
        out=Path(out) if out else None,
        save=Path(save) if save else None,
        seed=seed,
        options=Options(**options),
    )
    result = forecast(request, Settings.from_environment())
    frame = result.table.to_pandas()
    frame.attrs = {"metric": result.facts.metric, "held_out": result.facts.held_out, "notes": result.notes}
    return frame


def read_time(text: str) -> datetime.datetime:
    with contextlib.suppress(ValueError):
        return in_utc(datetime.datetime.fromisoformat(text))
    raise RelboxError(f"`{text}` is not a time from 1678 to 2261, such as 2024-01-31 or '2024-01-31 08:00+01:00'.")


def forecast(request: Request, settings: Settings) -> Result:
    if not request.task.is_file():
        raise RelboxError(f"{request.task} is not a file. Give a task's YAML file; `relbox init FOLDER` drafts one.")
    if request.predictor and (request.method or request.save):
        raise RelboxError("A saved predictor is used as it is: give it without a method to fit or a file to save to.")
    check_seeds([request.seed])
    check_targets(request.task, request.out, request.save)
    result = _reuse(request, request.predictor, settings) if request.predictor else _fit(request, settings)
    if request.out:
        write_forecast(result.table, request.out)
    return result


def _fit(request: Request, settings: Settings) -> Result:
    text, options = request.method or DEFAULT_METHOD, request.options
    find_folder(text)
    wanted, splits = _load(request, settings, None)
    task = held_out_task(request.task, wanted.data, settings)
    with (
        open_runtime(options.runtime, settings) as runtime,
        tempfile.TemporaryDirectory(dir=scratch_folder(settings)) as folder,
    ):
        method = ready_method(text, runtime, options)
        if not method.supports(wanted.data.task):
            raise RelboxError(f"{method.name} does not take {wanted.data.task.task_type} tasks.")
        if request.save and not method.description.can_save:
            raise RelboxError(f"{method.name} is a system without `predict`, so it cannot be saved.")
        records = run_held_out(method, task, runtime, options, seed=request.seed, bars=sys.stderr.isatty())
        state = Path(folder, saved.STATE_FILE) if request.save else None
        selected = [trial for trial in records[0].trials if trial.index == records[0].selected_trial]
        with _runner(method, runtime, options, request.seed) as runner:
            (outcome,) = final_fits(runner, splits, selected, state).values()
        facts = saved.Predictor(
            format_version=saved.FORMAT_VERSION,
            method=method.name,
            profile=method.profile,
            seed=request.seed,
            runtime=runtime.name,
            image=method.program.image,
            weights=dict(method.weight_digests),
            fitted_at=splits.outer.cutoff,
            metric=records[0].metric,
            held_out={record.method: record.test_score or 0.0 for record in records},
            layout=saved.layout(splits.outer),
        )
        if request.save:
            saved.save(request.save, Path(folder), facts, wanted.entity_ids, method, runtime)
    return _result(wanted, outcome, facts)


def _reuse(request: Request, source: Path, settings: Settings) -> Result:
    with archive.unpacked(source, "a saved predictor", settings) as folder:
        facts, known_ids = saved.read(folder, source)
        wanted, splits = _load(request, settings, known_ids)
        saved.check_layout(facts, splits.outer, source)
        options = dataclasses.replace(request.options, profile=facts.profile)
        with open_runtime_for(facts.image, options.runtime, settings) as runtime:
            method = saved.author(facts, folder, source, runtime, options)
            with _runner(method, runtime, options, facts.seed) as runner:
                fit = Fit(title="prediction", restore_from=folder / saved.STATE_FILE)
                return _result(wanted, predict_test(runner, splits, [fit])[0], facts)


def _load(request: Request, settings: Settings, known_ids: pa.Array | None) -> tuple[Forecast, Splits]:
    wanted = load_forecast(request.task, settings, at=request.at, ids=request.ids, known_ids=known_ids)
    for finding in wanted.data.findings:
        say(finding)
    return wanted, make_splits(wanted.data, settings)


@contextlib.contextmanager
def _runner(method: ReadyMethod, runtime: Runtime, options: Options, seed: int) -> Iterator[Runner]:
    try:
        with open_runner(method, runtime, options, title=f"{method.name}, forecast", seed=seed, runs=0) as runner:
            yield runner
    except MethodError as error:
        raise RelboxError(f"No forecast was made: {method.name} {error}") from None


def _result(wanted: Forecast, outcome: FitResult, facts: saved.Predictor) -> Result:
    return Result(forecast_table(wanted, outcome.predictions), facts, outcome.notes)
