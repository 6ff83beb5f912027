"""A finished forecast, and turning a method's answer into one."""

import collections
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from relbox.core.errors import RelboxError
from relbox.protocol.fit import FitResult
from relbox.protocol.method import ReadyMethod
from relbox.sources.user import Forecast
from relbox.workflows.forecast.correction import Correction, headline
from relbox.workflows.forecast.evidence import is_unusual
from relbox.workflows.forecast.predictor import Predictor
from relbox.workflows.forecast.question import Question
from relbox.workflows.forecast.request import Request
from relbox.workflows.forecast.table import forecast_table
from relbox_sdk import Explanation

_TOP_ROWS = 10
_ROWS_FOR_DRIVERS = 500

Explain = Callable[[pa.Table], Sequence[Explanation]]
"""From anchors to an explanation for each."""


@dataclass(frozen=True)
class Highlights:
    """What a report shows of the rows."""

    top: pa.Table
    """The entities with the highest forecasts, in the columns of the whole table."""
    drivers: dict[str, float] = field(default_factory=dict)
    """From a feature in words to its share of all reasons' effects, the largest first."""


@dataclass(frozen=True, kw_only=True)
class Result:
    question: Question
    wanted: Forecast
    predictor: Predictor
    table: pa.Table
    notes: dict[str, Any]
    """The method's own."""
    is_unusual: bool
    """Whether the forecasts are far from the held-out ones."""
    highlights: Highlights | None = None


def check_can_explain(method: ReadyMethod) -> None:
    if not can_explain(method):
        raise RelboxError(f"{method.name} gives no reasons. Leave out --explain, or use relboost or dfs-lightgbm.")


def can_explain(method: ReadyMethod) -> bool:
    return method.description.can_explain and method.description.can_save


def make_result(
    request: Request,
    question: Question,
    wanted: Forecast,
    predictor: Predictor,
    answer: FitResult,
    explain: Explain | None,
) -> Result:
    """`answer` is for the rows of the test table, which are in order of position."""
    positions = wanted.data.test[wanted.data.task.entity_col].to_numpy()
    order = positions.searchsorted(wanted.requested.to_numpy())
    correction = Correction() if request.raw else predictor.correction
    everyone = explain(wanted.anchors(positions)) if explain and request.explain else None
    forecasts = headline(wanted.data.task, answer.predictions)

    def explained(rows: np.ndarray) -> Sequence[Explanation] | None:
        if everyone is not None:
            return [everyone[row] for row in rows]
        return explain(wanted.anchors(positions[rows])) if explain else None

    def table(rows: np.ndarray, explanations: Sequence[Explanation] | None) -> pa.Table:
        return forecast_table(wanted, positions[rows], answer.predictions[rows], correction, explanations)

    highlights = None
    if request.report:
        top = (np.arange(len(positions)) if forecasts is None else np.argsort(-forecasts, kind="stable"))[:_TOP_ROWS]
        sample = np.arange(0, len(positions), -(-len(positions) // _ROWS_FOR_DRIVERS))
        highlights = Highlights(table(top, explained(top)), _drivers(explained(sample) or ()))
    # Entities that the user has picked may well differ from the rest.
    is_picked = request.ids is not None or request.ids_file or isinstance(question.task.spec.entities, list)
    comparable = predictor.evidence and not is_picked
    return Result(
        question=question,
        wanted=wanted,
        predictor=predictor,
        table=table(order, explained(order) if request.explain else None),
        notes=answer.notes,
        is_unusual=bool(comparable and forecasts is not None and is_unusual(predictor.evidence[0], forecasts)),
        highlights=highlights,
    )


def _drivers(explanations: Sequence[Explanation]) -> dict[str, float]:
    effects: dict[str, float] = collections.defaultdict(float)
    for reason in (reason for each in explanations for reason in each.reasons if reason.effect):
        effects[reason.feature] += abs(reason.effect)
    total = sum(effects.values())
    return {feature: effects[feature] / total for feature in sorted(effects, key=effects.__getitem__, reverse=True)}
