"""Forecasts and backtests in words and small tables, for the terminal, a notebook and the report."""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
from tabulate import tabulate

from relbox.boards.wording import MISSING, count, one_line, score_texts
from relbox.sources.user.labels.schedule import show
from relbox.workflows.forecast.backtest import Backtest
from relbox.workflows.forecast.evidence import Evidence, Period, mean_score, scores_of
from relbox.workflows.forecast.held_out import CONSTANTS
from relbox.workflows.forecast.predictor import Predictor
from relbox.workflows.forecast.result import Result
from relbox_sdk.metrics import METRICS

_MOST_FEATURES = 10
ALL_ALIKE = "In each past period all rows had the same outcome, so nothing shows that the rows can be told apart."
UNUSUAL = (
    "These forecasts are far from those for the held-out periods, so the scores may not hold for them. Look for a "
    "change in the business or the season, for missing recent rows, and for a column that is filled in later."
)


def metric_words(metric: str) -> str:
    return f"{METRICS[metric].title} ({'higher' if METRICS[metric].higher_is_better else 'lower'} is better)"


def is_better(metric: str, score: float, other: float) -> bool:
    return METRICS[metric].error(score) < METRICS[metric].error(other)


def statistic_words(predictor: Predictor) -> str | None:
    """What a regression forecast is, and why, if the method could not give what the task asks for."""
    if not predictor.statistic:
        return None
    words = {
        "mean": "Each forecast is an expected value, so forecasts add up to the expected total.",
        "median": "Each forecast is a median, not an expected value: do not add them up.",
    }[predictor.statistic]
    is_own = predictor.asked_metric not in (None, predictor.metric)
    return f"{predictor.method} can give only the {predictor.statistic}. {words}" if is_own else words


def totals(periods: Sequence[Period]) -> tuple[float, float] | None:
    """Predicted and real, over all periods."""
    if not periods or periods[0].real_total is None:
        return None
    return sum(each.predicted_total or 0 for each in periods), sum(each.real_total or 0 for each in periods)


def forecast_facts(result: Result) -> dict[str, Any]:
    """JSON values, for `--json` and for a frame's `attrs`."""
    predictor = result.predictor
    periods = predictor.evidence[0].periods if predictor.evidence else []
    predicted, real = totals(periods) or (None, None)
    return {
        "question": result.question.words,
        "method": predictor.method,
        "metric": predictor.metric,
        "statistic": predictor.statistic,
        "held_out": predictor.held_out,
        "predicted_total": predicted,
        "real_total": real,
        "periods": msgspec.to_builtins(periods),
        "unusual": result.is_unusual,
        "assumptions": list(result.question.assumptions),
        "withheld": dict(result.wanted.withheld),
        "findings": list(result.wanted.data.findings),
        "notes": result.notes,
    }


def forecast_text(result: Result) -> str:
    predictor = result.predictor
    scores, periods = predictor.held_out, predictor.evidence[0].periods if predictor.evidence else []
    texts = score_texts(scores.values())
    since = f", over {count(len(periods), 'period')} from {show(periods[0].start)}" if periods else ""
    lines = [result.question.words, f"Held-out {metric_words(predictor.metric)}{since}:"]
    lines += [f"  {texts[score]:>{max(map(len, texts.values()))}}  {name}" for name, score in scores.items()]
    if periods and not scores_of(periods):
        lines.append(ALL_ALIKE)
    if found := totals(periods):
        texts = score_texts(found)
        lines.append(f"Held-out total: {texts[found[0]]} predicted, {texts[found[1]]} real.")
    lines += filter(None, [statistic_words(predictor)])
    if predictor.method not in CONSTANTS:
        unbeaten = (
            name for name in CONSTANTS if not is_better(predictor.metric, scores[predictor.method], scores[name])
        )
        lines += [f"{predictor.method} did no better than {name} on the held-out labels." for name in unbeaten]
    if withheld := result.wanted.withheld:
        lines.append(f"Withheld from the method, because they could give away the future: {', '.join(withheld)}.")
    lines += [UNUSUAL] * result.is_unusual
    if features := list(_top_features(result.notes))[:_MOST_FEATURES]:
        lines += ["Most useful features:", *(f"  {share:6.0%}  {words}" for words, share in features)]
    return "\n".join(map(one_line, lines))


def _top_features(notes: dict[str, Any]) -> Iterable[tuple[object, float]]:
    match notes:
        case {"top_features": [*features]}:
            for feature in features:
                match feature:
                    case {"feature": words, "share": float(share)}:
                        yield words, share


def backtest_rows(backtest: Backtest) -> list[dict[str, Any]]:
    """One for each method and period."""
    return [
        {"method": each.method, "metric": backtest.metric, **msgspec.structs.asdict(period)}
        for each in backtest.evidence
        for period in each.periods
    ]


def backtest_text(backtest: Backtest) -> str:
    chosen, constants = backtest.evidence[: backtest.chosen], backtest.evidence[backtest.chosen :]
    lines = [one_line(backtest.question.words), "", f"{metric_words(backtest.metric)}:"]
    lines.append(_aligned(score_table(backtest.evidence)))
    if totals(chosen[0].periods):
        lines += ["", "Totals:", _aligned(total_table(chosen))]
    lines.append("")
    for each in chosen if constants else ():
        wins, scored = periods_won(backtest.metric, each, constants), len(scores_of(each.periods))
        lines.append(
            f"{each.method} beat every constant in {wins} of {count(scored, 'period')}." if scored else ALL_ALIKE
        )
    other = "median" if backtest.metric == "rmse" else "mean"
    lines += [f"{name} can give only the {other}, which this metric does not ask for." for name in backtest.off_metric]
    return "\n".join(lines).rstrip()


def periods_won(metric: str, method: Evidence, others: Sequence[Evidence]) -> int:
    return sum(
        own.score is not None and all(is_better(metric, own.score, rival.score or 0) for rival in rivals)
        for own, *rivals in zip(method.periods, *(each.periods for each in others), strict=True)
    )


def score_table(evidence: Sequence[Evidence]) -> list[list[str]]:
    """A heading, a row for each period, and their mean."""
    rows = [["period from", "rows", *(each.method for each in evidence)]]
    for periods in zip(*(each.periods for each in evidence), strict=True):
        rows.append([show(periods[0].start), f"{periods[0].rows:,}", *_told_apart([each.score for each in periods])])
    return [*rows, ["mean", "", *_told_apart([mean_score(each.periods) for each in evidence])]]


def total_table(evidence: Sequence[Evidence]) -> list[list[str]]:
    covering = [number for number, each in enumerate(evidence) if any(p.coverage is not None for p in each.periods)]
    heads = [f"in the interval of {evidence[number].method}" for number in covering]
    rows = [["period from", "real", *(each.method for each in evidence), *heads]]
    for periods in zip(*(each.periods for each in evidence), strict=True):
        sums = _told_apart([periods[0].real_total, *(each.predicted_total for each in periods)])
        rows.append([show(periods[0].start), *sums, *(percent(periods[number].coverage) for number in covering)])
    return rows


def percent(share: float | None) -> str:
    return MISSING if share is None else f"{share:.0%}"


def _told_apart(numbers: Sequence[float | None]) -> list[str]:
    texts = score_texts(numbers)
    return [texts[number] for number in numbers]


def _aligned(rows: list[list[str]]) -> str:
    return tabulate(rows[1:], rows[0], colalign=["left", *["right"] * (len(rows[0]) - 1)], disable_numparse=True)
