"""The guards on the label window of a task with periodic anchors. They run the query on altered tables and compare."""

from collections.abc import Iterator, Sequence

import numpy as np

from relbox.sources.user.guards import probes
from relbox.sources.user.labels.parts import Anchor
from relbox.sources.user.labels.query import LabelQuery
from relbox.sources.user.labels.rows import LabelRows
from relbox.sources.user.labels.schedule import TICK, Time, show

_REPEATS_THAT_CONVINCE = 30
_ANCHORS_TO_NUDGE = 8


def guard_window(query: LabelQuery, anchors: Sequence[Anchor]) -> list[str]:
    """Refuse a label that looks past its window or not into it. Returns a finding for each waiver."""
    return [
        *probes.enforce(query, "after-window", lambda: _after_window(query, anchors)),
        *probes.enforce(query, "ignores-window", lambda: _ignores_window(query, anchors)),
    ]


def includes_anchor(query: LabelQuery, anchors: Sequence[Anchor]) -> bool:
    """Whether rows dated exactly at an anchor count towards its label, as with `>=`."""
    return _counts_edge(query, {anchor.time: anchor for anchor in anchors}, outwards=-1)


def includes_end(query: LabelQuery, anchors: Sequence[Anchor]) -> bool:
    """Whether rows dated exactly at the end of a window count towards its label, as with `<=`."""
    return _counts_edge(query, {query.window.after(anchor.time): anchor for anchor in anchors}, outwards=1)


def population_is_known(query: LabelQuery, anchors: Sequence[Anchor]) -> bool:
    """Whether the query chooses its entities from rows up to the anchor alone."""
    for anchor in _anchors_to_probe(query, anchors):
        entities, now = query.entities(anchor.time), anchor.rows.entity
        if query.drops_unlabelled:
            now = query.population([anchor.time], anchor.cutoff, anchor.cutoff)
        then = query.population([anchor.time], anchor.cutoff, anchor.time)
        if len(now) and now[0] >= entities or not np.array_equal(now[now < entities], then[then < entities]):
            return False
    return True


def _counts_edge(query: LabelQuery, edges: dict[Time, Anchor], outwards: int) -> bool:
    """Whether some label changes when the rows at its edge move a tick out of the window, and not when they move in."""
    if not (times := [time for time, anchor in edges.items() if len(anchor.rows)]):
        return False
    at_edge = np.zeros(len(times), np.int64)
    for table in (table for table, built in query.tables.built.items() if (built.part_of or table) in query.used):
        counts = query.tables.counts(table, [*times, *(time - TICK for time in times)])
        at_edge += np.subtract(counts[: len(times)], counts[len(times) :], dtype=np.int64)
    # One window's edge is the next one's too, so neighbours cannot be tried in the same run.
    chosen: list[int] = []
    for index in np.argsort(-at_edge, kind="stable")[: np.count_nonzero(at_edge)]:
        if len(chosen) < _ANCHORS_TO_NUDGE and not {index - 1, index + 1} & set(chosen):
            chosen.append(index)
    if not (tried := {times[index]: edges[times[index]] for index in chosen}):
        return False
    anchors, cutoff = [anchor.time for anchor in tried.values()], max(anchor.cutoff for anchor in tried.values())

    def relabelled(ticks: int) -> set[tuple[Time, int]]:
        moved = query.probe(anchors, cutoff, cutoff, probes.nudged(query, list(tried), ticks))
        return {(a.time, entity) for a in tried.values() for entity in a.rows.relabelled(moved.at(a.time)).tolist()}

    return bool((outside := relabelled(outwards)) and outside - relabelled(-outwards))


def _anchors_to_probe(query: LabelQuery, anchors: Sequence[Anchor]) -> list[Anchor]:
    """Every anchor of a small task. For a large task, the last anchor and others spaced evenly over the label rows."""
    if len(anchors) <= (count := probes.affordable(query)):
        return list(anchors)
    total = np.cumsum([len(anchor.rows) for anchor in anchors])
    chosen = total.searchsorted(np.linspace(0, total[-1], count + 1)[1:])
    return [anchors[index] for index in np.unique(chosen)]


def _after_window(query: LabelQuery, anchors: Sequence[Anchor]) -> str | None:
    for anchor in _anchors_to_probe(query, anchors):
        end = query.window.after(anchor.time)
        entities = query.entities(end)
        rows = anchor.rows.existing(entities)
        if not (fault := probes.looks_past(query, rows, [anchor.time], anchor.cutoff, end)):
            continue
        if len(changed := rows.changed(query.probe([anchor.time], anchor.cutoff, anchor.cutoff).existing(entities))):
            return (
                f"labels of {query.spec.target_col} change when the query runs for their anchor alone "
                f"({len(changed):,} at {show(anchor.time)}, such as that of {query.own_id(changed[0])}). "
                "Compute each anchor's labels apart from the others', and break ties in every ORDER BY."
            )
        return fault
    return None


def _ignores_window(query: LabelQuery, anchors: Sequence[Anchor]) -> str | None:
    # Try the anchors whose labels vary most first, since a rare event is most likely to occur there.
    varied = sorted(
        anchors, key=lambda anchor: -len(anchor.rows) * float(anchor.rows.target.var() if len(anchor.rows) else 0)
    )[: probes.MAX_PROBES]
    for now, then in _without_window(query, varied):
        if len(now.relabelled(then)):
            return None
        if len(now.changed(then)):
            break
    # No label changed. The query may still use the window to choose its rows, or read a date column such as a
    # cancellation date. Accept that, unless each entity has the same label at every anchor.
    undated = _without_window(query, varied, blank_dates=True)
    if any(len(now.changed(then)) for now, then in undated) and not _fixed_per_entity(anchors):
        return None
    return (
        f"{query.spec.target_col} ignores its window: no label changes when the rows after its anchor are removed, so "
        "there is nothing to forecast. Compute it from rows with `time > timestamp AND time <= timestamp + "
        "INTERVAL '{timedelta}'`, in a table that has a `time_col`."
    )


def _without_window(
    query: LabelQuery, anchors: Sequence[Anchor], *, blank_dates: bool = False
) -> Iterator[tuple[LabelRows, LabelRows]]:
    """Each anchor's rows, and those that the query gives when the data end at the anchor."""
    for anchor in anchors:
        end = anchor.time - query.shift
        entities = query.entities(end)
        if len(rows := anchor.rows.existing(entities)) or not len(anchor.rows):
            edit = probes.later_dates_blanked(query, end, vouched_too=True) if blank_dates else None
            yield rows, query.probe([anchor.time], anchor.cutoff, end, edit).existing(entities)
        else:
            yield anchor.rows, anchor.rows[:0]


def _fixed_per_entity(anchors: Sequence[Anchor]) -> bool:
    entity = np.concatenate([anchor.rows.entity for anchor in anchors])
    order = entity.argsort()
    target = np.concatenate([anchor.rows.target for anchor in anchors])[order]
    repeats = np.diff(entity[order]) == 0
    return repeats.sum() >= _REPEATS_THAT_CONVINCE and not np.diff(target)[repeats].any()
