"""A forecast from a method that is tuned, judged on held-out periods and fitted now."""

import contextlib
import dataclasses
from pathlib import Path

from relbox.core.console import say
from relbox.core.errors import RelboxError
from relbox.core.settings import Settings
from relbox.packaging.manifest import find_folder
from relbox.protocol.final import final_fits
from relbox.protocol.method import ReadyMethod
from relbox.protocol.runner import open_runner
from relbox.protocol.stepping import open_saved
from relbox.runtimes.registry import open_runtime
from relbox.sources.user import load_forecast, load_task
from relbox.sources.user.labels.schedule import read_time
from relbox.sources.user.spec.task import TaskFile
from relbox.tasks.splits import make_splits
from relbox.tasks.task_data import TaskData
from relbox.workflows.forecast import predictor as saved
from relbox.workflows.forecast.backtest import walk_forward
from relbox.workflows.forecast.correction import Correction
from relbox.workflows.forecast.evidence import gather
from relbox.workflows.forecast.fitness import definitions, layout
from relbox.workflows.forecast.held_out import naming_failure, open_contestants, ready_for
from relbox.workflows.forecast.periods import Periods
from relbox.workflows.forecast.question import Question, with_metric
from relbox.workflows.forecast.request import DEFAULT_METHOD, Request
from relbox.workflows.forecast.result import Result, can_explain, check_can_explain, make_result

_PERIODS_IN_REPORT = 4


def fit_forecast(
    request: Request, question: Question, folder: Path, save_to: Path | None, settings: Settings
) -> Result:
    """`folder` is empty, and takes the fitted state."""
    text, options = request.method or DEFAULT_METHOD, request.options
    find_folder(text)  # A mistyped name is refused before the data are read.
    # A predictor for events is worth saving even when no event is open.
    only_saves = bool(save_to and not request.report)
    wanted = load_forecast(question.task, settings, at=request.at, ids=request.read_ids(), may_be_empty=only_saves)
    for finding in wanted.data.findings:
        say(finding)
    with open_runtime(options.runtime, settings) as runtime, contextlib.ExitStack() as stack:
        asked = with_metric(wanted.data, question.metric)
        method = ready_for(text, question, asked, runtime, options)
        if save_to and not method.description.can_save:
            raise RelboxError(f"{method.name} is a system without `predict`, so it cannot be saved.")
        if request.explain:
            check_can_explain(method)
        data = _as_followed(asked, method)
        periods, splits = Periods(data), make_splits(data, settings)
        contestants = stack.enter_context(open_contestants([method], runtime, options, request.seed))
        runs = contestants.run(periods.held_out(in_steps=method.description.can_step or method.description.can_save))
        benchmark = _benchmark_at(question.task, data, settings)
        judged = contestants.run(benchmark) if benchmark else runs
        record, starts = judged[0].record, periods.starts(judged[0].rows)
        predictor = saved.Predictor(
            format_version=saved.FORMAT_VERSION,
            method=method.name,
            profile=method.profile,
            seed=request.seed,
            image=method.program.image,
            weights=dict(method.weight_digests),
            fitted_at=splits.outer.cutoff,
            metric=data.task.metric,
            asked_metric=asked.task.metric,
            held_out={run.record.method: run.record.test_score or 0.0 for run in judged},
            evidence=[
                gather(run.record.method, data, run.rows, run.predictions, starts, corrected=run is judged[0])
                for run in judged
            ],
            backtest=walk_forward(contestants, periods, _PERIODS_IN_REPORT) if request.report else [],
            # Never from the benchmark, whose test labels are later than the forecast.
            correction=Correction.fit(data.task, runs[0].rows, runs[0].predictions),
            classes=list(data.classes),
            layout=layout(splits.outer),
            definitions=dict(definitions(question.task)),
        )
        stack.enter_context(naming_failure(method))
        title = f"{method.name}, forecast"
        runner = stack.enter_context(open_runner(method, runtime, options, title=title, seed=request.seed, runs=0))
        explains = can_explain(method) and bool(request.explain or request.report)
        state = folder / saved.STATE_FILE
        selected = [trial for trial in record.trials if trial.index == record.selected_trial]
        (answer,) = final_fits(runner, splits, selected, state if save_to or explains else None).values()
        explain = stack.enter_context(open_saved(runner, splits, state, "reasons")).explain if explains else None
        if save_to:
            saved.save(save_to, folder, predictor, wanted, method, runtime)
        return make_result(request, question, dataclasses.replace(wanted, data=data), predictor, answer, explain)


def _as_followed(data: TaskData, method: ReadyMethod) -> TaskData:
    """A regressor that knows only the median, or only the mean, is tuned and judged by the metric of that."""
    return data if method.follows(data.task) else with_metric(data, "mae" if data.task.metric == "rmse" else "rmse")


def _benchmark_at(task: TaskFile, forecast: TaskData, settings: Settings) -> TaskData | None:
    """A forecast from the task's test time is tuned as its benchmark is, so that both give the same predictions."""
    if read_time(task, "test_timestamp") != forecast.test_cutoff + forecast.anchor_shift:
        return None
    try:
        return with_metric(load_task(task, settings), forecast.task.metric)
    except RelboxError:  # The test window is still open, so there is no benchmark.
        return None
