"""What the page says in words."""

from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow.compute as pc

from relbox.boards.wording import count, score_texts
from relbox.workflows.forecast import summary
from relbox.workflows.forecast.evidence import Evidence, mean_score, scores_of
from relbox.workflows.forecast.held_out import CONSTANTS
from relbox.workflows.forecast.result import Result
from relbox.workflows.forecast.table import without_bytes
from relbox_sdk import Task

CONSTANT_TITLES = dict(zip(CONSTANTS, ("each one's own past", "the same for all"), strict=True))
METRIC_MEANINGS = {
    "roc_auc": "ROC AUC: how often a “yes” was ranked above a “no”. 0.5 is a coin toss, and 1 is perfect.",
    "rmse": "RMSE: the typical error of one forecast, with large errors counting more. Lower is better.",
    "mae": "MAE: the average error of one forecast. Lower is better.",
    "log_loss": "Log loss: how surprised the forecast was by what happened. Lower is better, and 0 is perfect.",
    "map": "MAP: how many of the right items were listed, and how near the top. Higher is better, and 1 is perfect.",
}


def answer(result: Result) -> str:
    """The whole forecast in one sentence."""
    task, table = result.wanted.data.task, without_bytes(result.table)
    values, everyone = table[f"{task.target_col}_pred"], f"{len(result.wanted.requested):,} {task.entity_table}"
    if task.item_table or task.num_classes:
        if not len(values):
            return f"Nothing is recommended for the {everyone}."
        top = max(pc.value_counts(values).to_pylist(), key=lambda each: each["counts"])
        role = "is recommended most often:" if task.item_table else "is the likeliest"
        return f"“{top['values']}” {role} for {top['counts']:,} of the {everyone}."
    total = pc.sum(values).as_py()
    if task.is_binary:
        return f"About {total:,.0f} of the {everyone} are expected to be a “yes” ({chance(total / len(values))})."
    if result.predictor.statistic == "median":
        return f"The middle forecast among the {everyone} is {_number(pc.quantile(values)[0].as_py())}."
    return f"The expected total over the {everyone} is {_number(total)}."


def verdict(metric: str, evidence: Sequence[Evidence]) -> list[str]:
    if not evidence:
        return []
    own, *constants = evidence
    periods = count(len(own.periods), "past period")
    lines = []
    if own.method not in CONSTANTS and (scored := len(scores_of(own.periods))):
        wins = summary.periods_won(metric, own, constants)
        lines.append(f"It beat both simple rules in {wins} of {count(scored, 'past period')}.")
    if metric != "mae" and (totals := summary.totals(own.periods)):
        texts = score_texts(totals)
        lines.append(f"Its forecasts for {periods} added up to {texts[totals[0]]}, against a real {texts[totals[1]]}.")
    return lines


def warnings(result: Result, evidence: Sequence[Evidence]) -> list[str]:
    predictor = result.predictor
    lines = [summary.UNUSUAL] * result.is_unusual
    if evidence and not scores_of(evidence[0].periods):
        lines.append(summary.ALL_ALIKE)
    elif evidence and predictor.method not in CONSTANTS:
        own, *others = (mean_score(each.periods) or 0 for each in evidence)
        if not all(summary.is_better(predictor.metric, own, other) for other in others):
            lines.append(
                "On past periods a simple rule did at least as well, so do not rely on the differences between rows."
            )
    if predictor.statistic == "median":
        lines += filter(None, [summary.statistic_words(predictor)])
    return lines


def forecast(task: Task, rows: Sequence[Mapping[str, Any]]) -> str:
    """One entity's forecast, from its rows of the table. Their names lack the target's."""
    if task.item_table:
        return ", ".join(str(row["pred"]) for row in rows)
    (row,) = rows
    if task.num_classes:
        return f"{row['pred']} ({chance(row['prob_' + row['pred']])})"
    if task.is_binary:
        return chance(row["pred"])
    texts = score_texts(row.get(name) for name in ("pred", "low", "high")) | {0: "0"}
    return texts[row["pred"]] + (f" ({texts[row['low']]} to {texts[row['high']]})" if "low" in row else "")


def chance(share: float) -> str:
    """A rare event keeps two digits."""
    return f"{100 * share:.2g}%" if 1e-6 < share < 0.01 else f"{share:.1%}"


def coverage(share: float | None) -> str:
    return "" if share is None else f"{share:.0%} fell in their range"


def _number(value: float) -> str:
    return score_texts([value])[value]
