"""A saved predictor, opened on today's data. It answers for as long as it stays open."""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from relbox.core import archive
from relbox.core.console import Progress, say
from relbox.core.errors import RelboxError
from relbox.core.settings import Settings
from relbox.protocol.method import ReadyMethod
from relbox.protocol.runner import Runner
from relbox.protocol.servers import Servers
from relbox.protocol.stepping import SavedMethod, open_saved
from relbox.runtimes.registry import open_runtime_for
from relbox.sources.user import Forecast, load_forecast
from relbox.tasks.splits import make_splits
from relbox.workflows.forecast import predictor as saved
from relbox.workflows.forecast.correction import Correction
from relbox.workflows.forecast.fitness import check_fitness
from relbox.workflows.forecast.held_out import naming_failure
from relbox.workflows.forecast.question import Question, with_metric
from relbox.workflows.forecast.request import Request
from relbox.workflows.forecast.result import Result, can_explain, check_can_explain, make_result
from relbox.workflows.forecast.table import forecast_table


@dataclass(frozen=True)
class Opened:
    request: Request
    question: Question
    wanted: Forecast
    predictor: saved.Predictor
    method: ReadyMethod
    fitted: SavedMethod

    def result(self) -> Result:
        """The whole forecast that the request asks for."""
        explain = self.fitted.explain if can_explain(self.method) else None
        with naming_failure(self.method):
            return make_result(self.request, self.question, self.wanted, self.predictor, self.fitted.predict(), explain)

    def table(self, ids: Sequence[object] | None, *, explain: bool) -> pa.Table:
        """For these ids, or else for the entities that the request asks for."""
        if explain:
            check_can_explain(self.method)
        requested = (
            self.wanted.requested.to_numpy() if ids is None else self.wanted.positions[self.wanted.entities.find(ids)]
        )
        if not len(requested):
            raise RelboxError("There is nobody to forecast for: the list of ids, or the task's own choice, is empty.")
        positions, order = np.unique(requested, return_inverse=True)
        with naming_failure(self.method):
            predictions = self.fitted.predict(self.wanted.anchors(positions)).predictions
            explanations = self.fitted.explain() if explain else None
        correction = Correction() if self.request.raw else self.predictor.correction
        in_order = explanations and [explanations[row] for row in order]
        return forecast_table(self.wanted, requested, predictions[order], correction, in_order)


@contextlib.contextmanager
def open_predictor(
    request: Request, question: Question, source: Path, settings: Settings, *, may_be_empty: bool = False
) -> Iterator[Opened]:
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(archive.unpacked(source, "a saved predictor", settings))
        predictor, entities, items = saved.read(folder, source)
        wanted = load_forecast(
            question.task,
            settings,
            at=request.at,
            ids=request.read_ids(),
            known_ids=entities,
            known_items=items,
            known_classes=predictor.classes,
            may_be_empty=may_be_empty,
        )
        wanted = dataclasses.replace(wanted, data=with_metric(wanted.data, predictor.metric))
        for finding in wanted.data.findings:
            say(finding)
        splits = make_splits(wanted.data, settings)
        check_fitness(predictor, question.task, splits.outer, source)
        options = dataclasses.replace(request.options, profile=predictor.profile)
        runtime = stack.enter_context(open_runtime_for(predictor.image, options.runtime, settings))
        method = saved.fitted_method(predictor, folder, source, runtime, options)
        if request.explain:
            check_can_explain(method)
        servers = stack.enter_context(contextlib.closing(Servers(method, runtime, runs=0)))
        runner = Runner(servers, options, Progress(method.name, bars=False), seed=predictor.seed)
        with naming_failure(method), runner.time_limit():
            fitted = stack.enter_context(open_saved(runner, splits, folder / saved.STATE_FILE))
        yield Opened(request, question, wanted, predictor, method, fitted)
