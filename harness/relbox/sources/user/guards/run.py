"""Running every guard on a task's labels, and writing what methods may have of them."""

import datetime
from collections.abc import Mapping
from pathlib import Path

from relbox.sources.user.built_task import BuiltTask
from relbox.sources.user.guards import window
from relbox.sources.user.guards.dates import withhold_dates, withhold_later_links
from relbox.sources.user.guards.events import guard_events
from relbox.sources.user.guards.overwritten.columns import withhold_overwritten
from relbox.sources.user.guards.same_time import outcome_tables, write_delayed
from relbox.sources.user.guards.splits import check_splits, hidden_by_cutoff
from relbox.sources.user.guards.withheld import Withheld
from relbox.sources.user.labels.files import find_classes, write_labels
from relbox.sources.user.labels.parts import Part
from relbox.sources.user.labels.query import LabelQuery
from relbox.sources.user.labels.schedule import TICK, Schedule, Time


def guard_and_write(
    query: LabelQuery, parts: Mapping[str, Part], schedule: Schedule, val: Time, test: Time, folder: Path
) -> BuiltTask:
    """`val` and `test` are the cut-offs, which in a forecast are not the schedule's."""
    spec, tables, withheld = query.spec, query.tables, Withheld(query)
    anchors = [anchor for part in parts.values() for anchor in part.each_anchor()]
    if window.includes_anchor(query, anchors):
        query.shift = TICK
    findings, delayed = check_splits(query, parts, val, test), {}
    if spec.per_event:
        findings += guard_events(query, list(parts.values()), withheld)
        for index, table in enumerate(outcome_tables(query, list(parts.values()))):
            delayed[table] = f"delayed-{index}.parquet"
            write_delayed(query.database, table, folder / delayed[table])
            findings.append(f"{table}: a row with an event's own time may tell its outcome, so it counts as later.")
    else:
        findings += window.guard_window(query, anchors)
    findings += hidden_by_cutoff(tables, test - query.shift)

    # A date column that the benchmark withholds would leak into a forecast's training labels too.
    cutoffs = {schedule.val, schedule.test, val, test}
    cutoffs.update(anchor.time for anchor in anchors if spec.rolling and anchor.time >= val)
    horizon = min(schedule.test, test) if schedule.test < query.database.last else val
    withhold_dates(tables, None if spec.per_event else sorted(cutoffs), min(cutoffs), horizon, withheld)
    withhold_later_links(tables, withheld)
    withhold_overwritten(query, parts, delayed, withheld)

    rows = {split: part.rows for split, part in parts.items()}
    overlap = bool(query.shift) and window.includes_end(query, anchors)
    if overlap and query.window.after(parts["val"].times[-1]) == test:
        # The rows at the test cut-off are part of the test labels, so no earlier label may count them.
        rows["val"] = query.labels(parts["val"].anchors, test - TICK)
    if query.shift:
        findings.append("The window includes its anchor, so methods see only the rows dated before an anchor.")
    classes = find_classes(query, rows["train"], rows["val"])
    write_labels(query, rows, classes, folder)
    return BuiltTask(
        window=query.window.longest + (TICK if overlap else datetime.timedelta()),
        window_months=0 if overlap else query.window.months,
        val_cutoff=val - query.shift,
        test_cutoff=test - query.shift,
        shift=query.shift,
        classes=classes,
        withheld=withheld.reasons,
        delayed=delayed,
        findings=findings + withheld.findings,
    )
