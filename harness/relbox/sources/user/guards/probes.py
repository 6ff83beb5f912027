"""What the guards on labels share: the ways in which they alter the tables before they run the query again."""

from collections.abc import Callable, Sequence

from relbox.sources.user.labels.query import Anchors, LabelQuery
from relbox.sources.user.labels.rows import LabelRows
from relbox.sources.user.labels.schedule import Time, show
from relbox.sources.user.labels.tables import Edit
from relbox.sources.user.spec.task import Guard
from relbox.sources.user.sql.engine import is_time, literal

MIN_PROBES, MAX_PROBES = 6, 40
_ROWS_TO_SCAN = 2_000_000


def enforce(query: LabelQuery, guard: Guard, find_fault: Callable[[], str | None]) -> list[str]:
    """Refuse the task if it has the fault. Returns a finding if the guard is waived."""
    if reason := query.spec.waive.get(guard):
        return [f"The guard {guard} is waived: {' '.join(reason.split())}"]
    if fault := find_fault():
        raise query.task.refuse("query", f"{fault} If that is meant, add `waive: {{{guard}: REASON}}`.")
    return []


def affordable(query: LabelQuery) -> int:
    """How often a guard may run the query."""
    rows = sum(table.rows for table in query.database.tables.values())
    return min(max(_ROWS_TO_SCAN // rows, MIN_PROBES), MAX_PROBES)


def looks_past(query: LabelQuery, rows: LabelRows, anchors: Anchors, cutoff: Time, end: Time) -> str | None:
    """Says how `rows`, the labels of `anchors`, depend on anything later than `end`, if they do."""
    target, entities, dates = query.spec.target_col, query.entities(end), query.date_columns()

    def run(edit: Edit | None) -> LabelRows:
        return query.probe(anchors, cutoff, end, edit).existing(entities)

    postponed = run(_later_dates(query, dates, end, "{value} + INTERVAL 10 YEAR"))
    if len(changed := rows.changed(postponed)) and len(changed := rows.changed(run(None)) if dates else changed):
        return (
            f"{target} depends on rows after its window: labels change or vanish when the rows after {show(end)} are "
            f"removed ({len(changed):,}, such as that of {query.own_id(changed[0])}). Bound every table by "
            "`<= timestamp + INTERVAL '{timedelta}'`, or lengthen `timedelta`." + _late_values_note(query)
        )
    changed = rows.relabelled(postponed)
    if dates and query.spec.per_event and not len(changed):
        # An event's outcome is often told by whether a date is filled in at all.
        changed = rows.relabelled(run(later_dates_blanked(query, end)))
    if len(changed):
        return (
            f"{target} depends on dates after its window: labels change with the values after {show(end)} in "
            f"{' or '.join(f'{table}.{column}' for table, column in dates)} ({len(changed):,}, such as that of "
            f"{query.own_id(changed[0])}). Treat a date after the window like one that is missing, lengthen "
            "`timedelta`, or list a date that was set in advance in `known_in_advance`."
        )
    return None


def later_dates_blanked(query: LabelQuery, end: Time, *, vouched_too: bool = False) -> Edit:
    return _later_dates(query, query.date_columns(vouched_too=vouched_too), end, "NULL")


def nudged(query: LabelQuery, times: Sequence[Time], steps: int) -> Edit:
    """Moves each of `times`, in the columns that say when something became known, by the column's smallest step."""

    def edit(table: str, column: str, value: str) -> str:
        built = query.tables.built[table]
        kind = query.tables.types(table)[built.own[column]]
        if column != built.time_col and not (column in built.known_at and is_time(kind)):
            return value
        moved = f"{value} + {steps}" if kind == "DATE" else f"{value} + to_microseconds({steps})"
        return f"CASE WHEN {value} IN ({', '.join(map(literal, times))}) THEN {moved} ELSE {value} END"

    return edit


def _later_dates(query: LabelQuery, dates: Sequence[tuple[str, str]], end: Time, replacement: str) -> Edit:
    def edit(table: str, column: str, value: str) -> str:
        if (table, column) not in dates:
            return value
        kind = query.tables.types(table)[query.tables.built[table].own[column]]
        # Placeholders such as 9999-12-31 mean "never" at all times, so they stay.
        later = f"{value} > {literal(end)} AND {value} < TIMESTAMP '2200-01-01'"
        return f"CASE WHEN {later} THEN CAST({replacement.format(value=value)} AS {kind}) ELSE {value} END"

    return edit


def _late_values_note(query: LabelQuery) -> str:
    for table, columns in query.used.items():
        for column in filter(query.tables.built[table].known_at.__contains__, columns):
            return f" {table}.{column} counts as null until its `known_at`, which must be within the window too."
    return ""
