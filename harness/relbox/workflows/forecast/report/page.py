"""Filling in the page. It holds no script and loads nothing, and all text from the data is escaped."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2
import pyarrow as pa

import relbox
from relbox.boards.wording import one_line, score_texts
from relbox.sources.user.labels.schedule import show
from relbox.workflows.forecast import summary
from relbox.workflows.forecast.evidence import Evidence
from relbox.workflows.forecast.report import sentences
from relbox.workflows.forecast.result import Result
from relbox.workflows.forecast.table import without_bytes
from relbox_sdk import Task, TaskType

_MOST_DRIVERS = 8


@dataclass(frozen=True)
class Bars:
    """One line of a chart: a forecast above what happened. Each bar is its text, and its start and length in %."""

    title: str
    predicted: tuple[str, float, float]
    real: tuple[str, float, float]
    remark: str = ""


@dataclass(frozen=True)
class TopRow:
    entity: str
    forecast: str
    reasons: Sequence[tuple[str, float]]
    explained: float | None


def page(result: Result) -> str:
    assert result.highlights
    predictor, task = result.predictor, result.wanted.data.task
    evidence = predictor.backtest or predictor.evidence
    scores = summary.score_table(evidence) if evidence else []
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: one_line(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    withheld = result.wanted.withheld
    findings = [line for line in result.wanted.data.findings if not any(why in line for why in withheld.values())]
    return templates.get_template("page.html").render(
        result=result,
        task=task,
        version=relbox.__version__,
        when=show(result.wanted.entities.when),
        answer=sentences.answer(result),
        verdict=sentences.verdict(predictor.metric, evidence),
        warnings=sentences.warnings(result, evidence),
        metric=sentences.METRIC_MEANINGS[predictor.metric],
        scores=[[sentences.CONSTANT_TITLES.get(cell, cell) for cell in row] for row in scores],
        totals=_totals(evidence[0]) if evidence else [],
        bands=_bands(task, evidence[0]) if evidence else [],
        drivers=list(result.highlights.drivers.items())[:_MOST_DRIVERS],
        top=_top_rows(task, without_bytes(result.highlights.top)),
        withheld=withheld,
        remarks=[*result.question.assumptions, *findings],
    )


def _totals(evidence: Evidence) -> list[Bars]:
    if not summary.totals(evidence.periods):
        return []
    lines = [
        (show(each.start), each.predicted_total or 0, each.real_total or 0, sentences.coverage(each.coverage))
        for each in evidence.periods
    ]
    return _chart(lines, as_shares=False)


def _bands(task: Task, evidence: Evidence) -> list[Bars]:
    if len(evidence.bands) < 2:
        return []
    rows = sum(band.rows for band in evidence.bands)
    mean = sum(band.rows * band.real for band in evidence.bands) / rows
    has_lift = not task.num_classes and mean > 0 and all(band.real >= 0 for band in evidence.bands)
    lines, above = [], 0
    for band in evidence.bands:
        title = f"{above / rows:.0%} to {(above + band.rows) / rows:.0%}" if above else f"Top {band.rows / rows:.0%}"
        lines.append((title, band.predicted, band.real, f"{band.real / mean:.1f} × the average" if has_lift else ""))
        above += band.rows
    return _chart(lines, as_shares=task.task_type != TaskType.REGRESSION)


def _chart(lines: Sequence[tuple[str, float, float, str]], *, as_shares: bool) -> list[Bars]:
    """Every bar starts at zero."""
    values = [0, *(value for _, predicted, real, _ in lines for value in (predicted, real))]
    least, span = min(values), (max(values) - min(values)) or 1

    def bar(value: float, other: float) -> tuple[str, float, float]:
        text = sentences.chance(value) if as_shares else score_texts([value, other])[value]
        return text, 100 * (min(value, 0) - least) / span, 100 * abs(value) / span

    return [Bars(title, bar(predicted, real), bar(real, predicted), remark) for title, predicted, real, remark in lines]


def _top_rows(task: Task, table: pa.Table) -> list[TopRow]:
    keys = table.column_names[: table.column_names.index(task.time_col)]
    by_entity: dict[str, list[dict]] = {}
    for row in table.to_pylist():
        own = {name.removeprefix(f"{task.target_col}_"): row[name] for name in table.column_names[len(keys) + 1 :]}
        by_entity.setdefault(", ".join(str(row[key]) for key in keys), []).append(own)
    return [
        TopRow(entity, sentences.forecast(task, rows), _reasons(rows[0]), rows[0].get("explained"))
        for entity, rows in by_entity.items()
    ]


def _reasons(row: dict) -> list[tuple[str, float]]:
    numbers = (number for number in range(1, len(row)) if row.get(f"reason_{number}"))
    return [(row[f"reason_{number}"], row[f"effect_{number}"]) for number in numbers]
