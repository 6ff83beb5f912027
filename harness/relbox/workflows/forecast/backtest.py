"""A backtest: at each of the last periods, tune and fit on what was known then, and score that period."""

import dataclasses
import datetime
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
import numpy as np
import pyarrow as pa

from relbox.core.console import say
from relbox.core.errors import RelboxError
from relbox.core.options import Options
from relbox.core.settings import Settings
from relbox.packaging.manifest import find_folder
from relbox.runtimes.registry import open_runtime
from relbox.sources.user import load_forecast
from relbox.sources.user.labels.schedule import show
from relbox.workflows.bench.job import check_seeds
from relbox.workflows.forecast.evidence import Evidence, gather
from relbox.workflows.forecast.held_out import Contestants, open_contestants, ready_for
from relbox.workflows.forecast.periods import Periods
from relbox.workflows.forecast.question import Question, Source, read_question, with_metric
from relbox.workflows.forecast.request import DEFAULT_METHOD

DEFAULT_PERIODS = 4


@dataclass(frozen=True, kw_only=True)
class BacktestRequest:
    source: Source
    ask: str | None = None
    methods: Sequence[str] = ()
    periods: int = DEFAULT_PERIODS
    at: datetime.datetime | None = None
    seed: int = 0
    options: Options


@dataclass(frozen=True, kw_only=True)
class Backtest:
    question: Question
    metric: str
    evidence: Sequence[Evidence]
    """Of the chosen methods, and then of the constants."""
    chosen: int
    off_metric: Sequence[str]
    """The regressors that give the median although the mean was asked for, or the reverse."""


def backtest(request: BacktestRequest, settings: Settings) -> Backtest:
    if request.periods < 1:
        raise RelboxError(f"A backtest needs at least 1 period, not {request.periods}.")
    check_seeds([request.seed])
    texts = list(dict.fromkeys(request.methods or [DEFAULT_METHOD]))
    for text in texts:
        find_folder(text)  # A mistyped name is refused before the data are read.
    settings = dataclasses.replace(settings, label_seconds=request.options.time_limit)
    question = read_question(request.source, request.ask, settings)
    known = load_forecast(question.task, settings, at=request.at, ids=(), may_be_empty=True)
    data = with_metric(known.data, question.metric)
    for finding in data.findings[:-1]:  # The last one says whom a forecast would be for.
        say(finding)
    with open_runtime(request.options.runtime, settings) as runtime:
        methods = [ready_for(text, question, data, runtime, request.options) for text in texts]
        with open_contestants(methods, runtime, request.options, request.seed) as contestants:
            evidence = walk_forward(contestants, Periods(data), request.periods)
    if (found := len(evidence[0].periods)) < request.periods:
        say(f"Only {found} of the {request.periods} periods have enough labels before them.")
    off_metric = [method.name for method in methods if not method.follows(data.task)]
    return Backtest(
        question=question, metric=data.task.metric, evidence=evidence, chosen=len(methods), off_metric=off_metric
    )


def walk_forward(contestants: Contestants, periods: Periods, count: int) -> list[Evidence]:
    """For each contestant, over the last `count` periods or as many as the labels allow."""
    tasks = periods.one_by_one(count)
    by_period = [
        contestants.run(
            dataclasses.replace(data, name=f"{data.name} from {show(data.test_cutoff + data.anchor_shift)}")
        )
        for data in tasks
    ]
    rows = pa.concat_tables(runs[0].rows for runs in by_period)
    starts = np.concatenate([periods.starts(runs[0].rows) for runs in by_period])
    evidence = [
        gather(
            runs[0].record.method,
            tasks[0],
            rows,
            np.concatenate([run.predictions for run in runs]),
            starts,
            corrected=number < contestants.chosen,
        )
        for number, runs in enumerate(zip(*by_period, strict=True))
    ]
    return [msgspec.structs.replace(each, periods=each.periods[-count:]) for each in evidence]
