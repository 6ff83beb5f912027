"""Building a forecast's tables: every label that is known by some time, and the rows to predict then."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from relbox.sources.user.built import BuiltDatabase
from relbox.sources.user.built_task import BuiltForecast
from relbox.sources.user.guards import events, window
from relbox.sources.user.guards.run import guard_and_write
from relbox.sources.user.guards.splits import why_unscorable
from relbox.sources.user.labels.parts import Part, read_part, without_idle_start
from relbox.sources.user.labels.query import LabelQuery, open_query
from relbox.sources.user.labels.schedule import TICK, Schedule, Span, Time, read_schedule, read_time, show
from relbox.sources.user.spec import limits
from relbox.sources.user.spec.task import TaskFile

_EVENTS_PER_VALIDATION_EVENT = 5


def build_forecast(
    task: TaskFile, database: BuiltDatabase, at: Time | None, folder: Path, time_limit: float | None
) -> BuiltForecast:
    """The test table lists the entities that the query selects at the forecast's time, or else every entity."""
    with open_query(task, database, folder, time_limit) as query:
        schedule = read_schedule(task, query.first)
        at = at or _declared_time(schedule) or _end_of_data(query, schedule)
        known = read_part(query, schedule.known_by(at, query.end), at)
        known = without_idle_start(query, known, limits.MIN_TRAIN_ANCHORS + 1)
        val = _validation_start(query, schedule, known, at)
        last_train = query.window.after(val, -1) if task.spec.per_event else val - TICK
        parts = {"train": known.within(last=last_train), "val": known.within(val)}
        built = guard_and_write(query, parts, schedule, val, at, folder)
        existing = query.entities(built.test_cutoff)
        if task.spec.per_event:
            first_open = query.entities(query.window.after(at, -1))
            chosen = _open_events(query, known, built.withheld, at)
        else:
            first_open, chosen = 0, None
            if window.population_is_known(query, known.each_anchor()):
                chosen = query.population([at], at, at)
    entities = np.arange(first_open, existing) if chosen is None else chosen[chosen < existing]
    times = np.full(len(entities), np.datetime64(built.test_cutoff, "ns"))
    pq.write_table(pa.table({"time": times, "entity": entities}), folder / "test.parquet")
    if at - query.last > query.window.longest / 10:
        built.findings.append(f"The tables that the query reads have no rows from {show(query.last)} to {show(at)}.")
    if at < database.last:
        built.findings.append(f"Rows after {show(at)} are not used; the last is dated {show(database.last)}.")
    return BuiltForecast(task=built, entities=existing, first_open=first_open, query_chooses=chosen is not None)


def _declared_time(schedule: Schedule) -> Time | None:
    if not (declared := schedule.task.spec.at_timestamp):
        return None
    return schedule.test if declared == "test_timestamp" else read_time(schedule.task, "at_timestamp")


def _end_of_data(query: LabelQuery, schedule: Schedule) -> Time:
    """The last time in the database, unless only a timetable or a mistyped date reaches that far."""

    def rows_before(time: Time) -> int:
        start = schedule.window.after(time, -3)
        return sum(query.tables.count(table, time) - query.tables.count(table, start) for table in query.used)

    if (recent := rows_before(query.end)) * 50 < (usual := rows_before(schedule.val)):
        raise query.task.refuse(
            "at_timestamp",
            f"the last row is dated {show(query.end)}, but the three windows up to it hold {recent:,} row(s), against "
            f"{usual:,} up to `val_timestamp`, so it may be a stray. Say when to forecast from, here or with --at.",
        )
    return query.end


def _validation_start(query: LabelQuery, schedule: Schedule, known: Part, at: Time) -> Time:
    """The benchmark's at the test cut-off. Otherwise late, but early enough for labels that can be scored."""
    rows = known.rows
    if at == schedule.test and (query.spec.per_event or schedule.val in known.times):
        return schedule.val
    if query.spec.per_event:
        return rows.time_of(-1 - len(rows) // _EVENTS_PER_VALIDATION_EVENT) if len(rows) else at
    times = [anchor.time for anchor in known.each_anchor() if len(anchor.rows)] or known.times[-1:]
    first = len(times) - max(1, min(query.spec.num_eval_timestamps, len(times) // 2))
    usable = (
        time
        for time in times[first:0:-1]
        if not why_unscorable(query, rows[rows.index(time) :].existing(query.entities(time)), "val")
    )
    return next(usable, times[first])


def _open_events(query: LabelQuery, known: Part, withheld: dict[str, dict[str, str]], at: Time) -> np.ndarray | None:
    """The events that the query selects and whose outcome is not known yet. None if its choice needs the outcome."""
    if not events.population_is_known(query, known, withheld):
        return None
    chosen = query.population(Span(query.window.after(at, -1) + TICK, at), at, at)
    if query.task.ask:
        return np.union1d(chosen, query.population(known.anchors, at, at, unlabelled=True))
    return chosen
