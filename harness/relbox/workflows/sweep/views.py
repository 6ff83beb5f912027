"""A sweep's state on the screen."""

import collections
import json
from collections.abc import Sequence

from tabulate import tabulate

from relbox.core.console import printable
from relbox.workflows.sweep.survey import RunStatus, State


def json_lines(statuses: Sequence[RunStatus], *, retry_failed: bool) -> str:
    def fields(run: RunStatus) -> dict[str, object]:
        cell = run.cell
        own = {"method": cell.method, "task": cell.task.text, "seed": cell.seed, "state": run.state}
        own |= {"due": run.is_due(retry_failed=retry_failed), "detail": run.detail}
        recorded = ("run_id", "metric", "val_score", "test_score", "default_test_score")
        return own | {name: getattr(run.record, name, None) for name in recorded}

    return "\n".join(json.dumps(fields(run)) for run in statuses)


def plan(statuses: Sequence[RunStatus], *, retry_failed: bool) -> str:
    """Every run, and what the sweep would do with it."""
    due = [run.is_due(retry_failed=retry_failed) for run in statuses]
    rows = [
        [each.cell.method, each.cell.task.text, each.cell.seed, each.state, "run" if is_due else "skip"]
        for each, is_due in zip(statuses, due, strict=True)
    ]
    table = tabulate(rows, ["method", "task", "seed", "state", "action"], disable_numparse=True)
    return printable(f"{table}\n\n{sum(due)} of {len(due)} runs would start.")


def status(statuses: Sequence[RunStatus]) -> str:
    """How many runs of each method are in each state, then the runs of which there is more to say."""
    counts = collections.Counter((each.cell.method, each.state) for each in statuses)
    states = [state for state in State if state == State.DONE or any(each.state == state for each in statuses)]
    methods = dict.fromkeys(each.cell.method for each in statuses)
    rows = [[method, *(counts[method, state] for state in states)] for method in methods]
    lines = [tabulate(rows, ["method", *states], disable_numparse=[0]), ""]
    for each in statuses:
        if each.state not in (State.DONE, State.NEW, State.QUEUED) or (each.record and each.detail):
            lines.append(f"{each.cell.title}: {each.state}" + (f": {each.detail}" if each.detail else ""))
    lines.append(f"{sum(each.state == State.DONE for each in statuses)} of {len(statuses)} runs are done.")
    if State.METHOD_FAULT in states:
        lines.append("A method's fault is not retried by itself: fix its cause, or pass `--retry-failed`.")
    if {State.INTERRUPTED, State.INFRASTRUCTURE_FAULT} & set(states):
        lines.append("Repeat the sweep to resume what was broken off.")
    return printable("\n".join(lines))
