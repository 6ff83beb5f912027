"""Building the three label tables of a benchmark or a forecast, with every check and guard."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from relbox.sources.user.built import BuiltDatabase
from relbox.sources.user.built_task import BuiltForecast, BuiltTask
from relbox.sources.user.guards.columns import name_suspects, withhold_dates
from relbox.sources.user.guards.window import Anchor, guard_window, population_is_known
from relbox.sources.user.labels.query import LabelQuery, open_query, too_many_rows
from relbox.sources.user.labels.rows import LabelRows
from relbox.sources.user.labels.schedule import Schedule, Time, read_schedule, read_time, show
from relbox.sources.user.spec import limits
from relbox.sources.user.spec.task import TaskFile
from relbox.sources.user.sql.engine import literal, name
from relbox_sdk.kinds import KINDS

_SPLIT_KEYS = {"train": "val_timestamp", "val": "val_timestamp", "test": "test_timestamp"}
_SPLIT_WORDS = {"train": "training", "val": "validation", "test": "test"}


def build_benchmark(task: TaskFile, database: BuiltDatabase, folder: Path) -> BuiltTask:
    schedule = read_schedule(task, database.first)
    times = schedule.splits(database.last)
    findings = [
        f"Only {len(times[split])} of the {task.spec.num_eval_timestamps} {_SPLIT_WORDS[split]} windows end by {end}."
        for split, end in (("val", "the test cut-off"), ("test", "the end of the data"))
        if len(times[split]) < task.spec.num_eval_timestamps
    ]
    with open_query(task, database, schedule.window, folder) as query:
        splits, anchors = {}, []
        for split, split_times in times.items():
            cutoff = database.last if split == "test" else schedule.test
            splits[split] = _labels(query, split_times, cutoff)
            anchors += [Anchor(time, cutoff, splits[split].at(time)) for time in split_times]
        findings += _check_splits(query, splits, anchors, schedule.val, schedule.test)
        if query.last < schedule.window.after(times["test"][-1]):
            findings.append(
                f"The tables that the query reads end at {show(query.last)}, before the last test window does."
            )
        withheld, dates = withhold_dates(query, [schedule.val, schedule.test], schedule.test)
        findings += dates + name_suspects(query, _samples_to_judge(splits["train"], anchors, schedule.val), withheld)
    for split, rows in splits.items():
        rows.write(folder / f"{split}.parquet")
    return BuiltTask(
        window=schedule.window.longest,
        val_cutoff=schedule.val,
        test_cutoff=schedule.test,
        withheld=withheld,
        findings=findings,
    )


def build_forecast(task: TaskFile, database: BuiltDatabase, at: Time | None, folder: Path) -> BuiltForecast:
    """The test table lists the entities that the query selects at the forecast's time, or else every entity."""
    schedule = read_schedule(task, database.first)
    with open_query(task, database, schedule.window, folder) as query:
        at = _forecast_time(schedule, at) or _end_of_data(query, schedule)
        times = schedule.known_by(at, database.last)
        rows = _labels(query, times, at)
        anchors = [Anchor(time, at, rows.at(time)) for time in times]
        val = schedule.val if at == schedule.test and schedule.val in times else _validation_start(query, rows, anchors)
        splits = {"train": rows[: rows.index(val)], "val": rows[rows.index(val) :]}
        findings = _check_splits(query, splits, anchors, val, at)
        # A date column that the benchmark withholds would leak into the training labels here too, so withhold it.
        horizon = min(schedule.test, at) if schedule.test < database.last else val
        withheld, dates = withhold_dates(query, sorted({schedule.val, schedule.test, val, at}), horizon)
        findings += dates + name_suspects(
            query, _samples_to_judge(splits["train"], anchors, min(val, schedule.val)), withheld
        )
        existing = query.count(task.spec.entity_table, at)
        known = population_is_known(query, anchors)
        entities = np.unique(query.probe(at, at, at).existing(existing).entity) if known else np.arange(existing)
        if at - query.last > schedule.window.longest / 10:
            findings.append(f"The tables that the query reads have no rows from {show(query.last)} to {show(at)}.")
        if at < database.last:
            findings.append(f"Rows after {show(at)} are not used; the last is dated {show(database.last)}.")
    for split, part in splits.items():
        part.write(folder / f"{split}.parquet")
    test = LabelRows(np.full(len(entities), np.datetime64(at, "ns")), entities, entities)
    test.write(folder / "test.parquet", labelled=False)
    return BuiltForecast(
        window=schedule.window.longest,
        val_cutoff=val,
        test_cutoff=at,
        withheld=withheld,
        findings=findings,
        entities=existing,
        query_chooses=known,
    )


def _forecast_time(schedule: Schedule, at: Time | None) -> Time | None:
    if at or not (declared := schedule.task.spec.at_timestamp):
        return at
    return schedule.test if declared == "test_timestamp" else read_time(schedule.task, "at_timestamp")


def _end_of_data(query: LabelQuery, schedule: Schedule) -> Time:
    """The last time in the database, unless only a timetable or a mistyped date reaches that far."""
    end = query.database.last if query.database.last <= schedule.window.after(query.last) else query.last

    def rows_before(time: Time) -> int:
        return sum(np.diff(query.counts(table, [schedule.window.after(time, -3), time]))[0] for table in query.used)

    if (recent := rows_before(end)) * 50 < (usual := rows_before(schedule.val)):
        raise query.task.refuse(
            "at_timestamp",
            f"the last row is dated {show(end)}, but the three windows up to it hold {recent:,} row(s), against "
            f"{usual:,} up to `val_timestamp`, so it may be a stray. Say when to forecast from, here or with --at.",
        )
    return end


def _labels(query: LabelQuery, times: Sequence[Time], cutoff: Time) -> LabelRows:
    if len(times) * query.count(query.spec.entity_table, cutoff) > limits.MAX_LABEL_ROWS:
        # Run one anchor first, so that a query far over the limit is refused quickly.
        rows = query.probe(times[len(times) // 2], cutoff, cutoff)
        if len(rows) * len(times) > 2 * limits.MAX_LABEL_ROWS:
            raise too_many_rows(query.task)
    return query.labels(times, cutoff)


def _validation_start(query: LabelQuery, rows: LabelRows, anchors: Sequence[Anchor]) -> Time:
    """The first validation anchor: `num_eval_timestamps` from the end, or earlier until those can be scored."""
    times = [anchor.time for anchor in anchors if len(anchor.rows)] or [anchors[-1].time]
    first = len(times) - max(1, min(query.spec.num_eval_timestamps, len(times) // 2))
    usable = (
        time
        for time in times[first:0:-1]
        if not _why_unscorable(query, rows[rows.index(time) :].existing(query.count(query.spec.entity_table, time)))
    )
    return next(usable, times[first])


def _why_unscorable(query: LabelQuery, rows: LabelRows) -> str | None:
    if not len(rows):
        return "has no rows"
    if KINDS[query.spec.task_type].why_unscorable(rows.target):
        return f"has one class: {query.spec.target_col} is {rows.target[0]} in all {len(rows):,} rows"
    return None


def _check_splits(
    query: LabelQuery, splits: Mapping[str, LabelRows], anchors: Sequence[Anchor], val: Time, test: Time
) -> list[str]:
    """Refuse splits that cannot be scored or that fail a guard, and report what censoring will drop."""
    entity_table, findings = query.spec.entity_table, []
    for split, rows in splits.items():
        cutoff = val if split == "val" else test
        kept = rows.existing(query.count(entity_table, cutoff))
        # Trials are fitted on the training rows of entities that exist at the validation cut-off.
        if fault := _why_unscorable(query, kept.existing(query.count(entity_table, test if split == "test" else val))):
            raise query.task.refuse(
                _SPLIT_KEYS[split],
                f"the {_SPLIT_WORDS[split]} split {fault}, counting the entities that exist at its cut-off. "
                "Move the cut-off, raise `num_eval_timestamps`, or correct the query.",
            )
        if len(kept) < len(rows):
            findings.append(
                f"{len(rows) - len(kept):,} of {len(rows):,} {_SPLIT_WORDS[split]} rows are left out"
                f"{' while tuning' * (split == 'val')}: their entities are newer than the cut-off {show(cutoff)}."
            )
    findings += guard_window(query, anchors)
    if query.rows_without_entity:
        findings.append(f"{query.rows_without_entity:,} label rows have no entity and are left out.")
    if early := _rows_before_their_entity(query, anchors):
        findings.append(
            f"{early:,} label rows are dated before their entity's {query.database.tables[entity_table].time_col}. "
            "They are kept; add that it is `<= timestamp` to the query if they should not be."
        )
    return findings + _hidden_by_cutoff(query, test)


def _rows_before_their_entity(query: LabelQuery, anchors: Sequence[Anchor]) -> int:
    counts = query.counts(query.spec.entity_table, [anchor.time for anchor in anchors])
    return sum(int((anchor.rows.entity >= count).sum()) for anchor, count in zip(anchors, counts, strict=True))


def _hidden_by_cutoff(query: LabelQuery, cutoff: Time) -> list[str]:
    findings = []
    for table, built in query.database.tables.items():
        dated = f"WHERE {name(built.time_col)} <= {literal(cutoff)}" if built.time_col else ""
        late = [
            f"count(*) FILTER ({name(key)} >= {query.count(link.parent, cutoff)})" for key, link in built.links.items()
        ]
        filled = [f"count({name(column)})" for column in built.features]
        counts = query.engine.row(
            f"SELECT {', '.join([*late, *filled, 'count(*)'])} FROM {query.stored(table)} {dated}"
        )
        for (key, link), count in zip(built.links.items(), counts, strict=False):
            if count:
                findings.append(
                    f"{table}.{key}: {count:,} keys are nulled at the cut-off {show(cutoff)}, because their row in "
                    f"{link.parent} is dated later."
                )
        features = zip(built.features, counts[len(late) :], strict=False)
        if dropped := [column for column, count in features if not count or column.startswith("Unnamed:")]:
            findings.append(f"{table}: methods do not get the empty or unnamed columns {', '.join(dropped)}.")
    return findings


def _samples_to_judge(train: LabelRows, anchors: Sequence[Anchor], start: Time) -> dict[str, LabelRows]:
    """The training labels, and each late anchor alone: a column computed at export predicts those best."""
    late = [anchor for anchor in anchors if anchor.time >= start and len(anchor.rows)]
    late = late[:: len(late) // 10 + 1] + late[-1:]
    return {"the training labels": train} | {f"the labels at {show(anchor.time)}": anchor.rows for anchor in late}
