"""Two methods' differences as text, in each format of `relbox compare`."""

from collections.abc import Callable
from typing import Any

from relbox.boards import documents
from relbox.boards.documents import Best, Section
from relbox.boards.pair import Pair, TaskDifference
from relbox.boards.wording import MISSING, count, score_texts
from relbox_sdk.metrics import METRICS

WRITERS: dict[str, Callable[[Pair], str]] = {
    "table": lambda pair: documents.terminal(pair.verdict, _sections(pair), pair.notes),
    "markdown": lambda pair: documents.markdown(pair.verdict, _sections(pair), pair.notes),
    "latex": lambda pair: documents.latex(pair.verdict, _sections(pair)),
    "csv": lambda pair: documents.csv_table(list(map(_values, pair.tasks))),
    "json": lambda pair: documents.json_lines(list(map(_values, pair.tasks))),
}


def _sections(pair: Pair) -> list[Section]:
    several = any(len(score.runs) > 1 for each in pair.tasks for score in (each.a, each.b))
    spread = " (mean ± standard deviation over seeds)" if several else ""
    return [(f"Test scores{spread}", list(map(_cells, pair.tasks)))]


def _cells(task: TaskDifference) -> dict[str, str]:
    texts, sides = score_texts([task.a.score, task.b.score]), {"A": task.a, "B": task.b}
    best = min(task.a.error, task.b.error)
    cells = {"Task": task.task, "Metric": METRICS[task.a.metric].title}
    for side, score in sides.items():
        cells[f"{side}: {score.method}"] = (Best if score.error == best else str)(
            texts[score.score] + score.spread_text
        )
    failures = [(side, score.failed_trials) for side, score in sides.items() if score.failed_trials]
    return cells | {
        "A - B": _signed(task.difference),
        "95% interval": MISSING if task.low is None else f"{_signed(task.low)} to {_signed(task.high)}",
        "Clearly better": MISSING if task.low is None else task.clearly_better or "neither",
        "Marks": ", ".join(f"{side}: {count(failed, 'failed trial')}" for side, failed in failures),
    }


def _signed(value: float | None) -> str:
    return "0" if not value else f"{value:+,.0f}" if abs(value) >= 99.95 else f"{value:+#.3g}"


def _values(task: TaskDifference) -> dict[str, Any]:
    values: dict[str, Any] = {"task": task.task, "metric": task.a.metric}
    for side, score in (("a", task.a), ("b", task.b)):
        values |= {side: score.method, f"{side}_score": score.score, f"{side}_seeds": len(score.runs)}
        values[f"{side}_failed_trials"] = score.failed_trials
    return values | {name: getattr(task, name) for name in ("difference", "low", "high", "clearly_better")}
