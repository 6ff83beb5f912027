"""The labels of some anchors or events, kept together with what is needed to compute them again."""

from dataclasses import dataclass

from relbox.sources.user.labels.query import Anchors, LabelQuery, too_many_rows
from relbox.sources.user.labels.rows import LabelRows
from relbox.sources.user.labels.schedule import Span, Time
from relbox.sources.user.spec import limits


@dataclass(frozen=True)
class Anchor:
    """One anchor's labels, and the time as of which the database gave them."""

    time: Time
    cutoff: Time
    rows: LabelRows


@dataclass(frozen=True)
class Part:
    """A split's labels, and the time as of which the database gave them."""

    anchors: Anchors
    cutoff: Time
    rows: LabelRows

    @property
    def times(self) -> list[Time]:
        """The periodic anchors. Events have none."""
        return [] if isinstance(self.anchors, Span) else list(self.anchors)

    def each_anchor(self) -> list[Anchor]:
        return [Anchor(time, self.cutoff, self.rows.at(time)) for time in self.times]

    def within(self, first: Time | None = None, last: Time | None = None) -> "Part":
        """The labels from one time to another, both included."""
        own = self.anchors if isinstance(self.anchors, Span) else Span(self.anchors[0], self.anchors[-1])
        span = Span(max(own.first, first or own.first), min(own.last, last or own.last))
        anchors = span if own is self.anchors else [time for time in self.times if span.first <= time <= span.last]
        return Part(anchors, self.cutoff, self.rows.between(span.first, span.last))


def read_part(query: LabelQuery, anchors: Anchors, cutoff: Time) -> Part:
    if not isinstance(anchors, Span) and len(anchors) * query.entities(cutoff) > limits.MAX_LABEL_ROWS:
        # Run one anchor first, so that a query far over the limit is refused quickly.
        rows = query.probe([anchors[len(anchors) // 2]], cutoff, cutoff)
        if len(rows) * len(anchors) > 2 * limits.MAX_LABEL_ROWS:
            raise too_many_rows(query.task)
    return Part(anchors, cutoff, query.labels(anchors, cutoff))


def without_idle_start(query: LabelQuery, train: Part, needed: int) -> Part:
    """The labels from the start of the table that makes them differ, if `needed` anchors remain.

    A query often reads a table that starts years before the others, such as employees dated by their hiring.
    """
    for first in sorted(query.firsts, reverse=True):
        idle, kept = train.rows[: train.rows.index(query.window.after(first, -1))], train.within(first)
        enough = len(kept.rows) and (query.spec.per_event or len(kept.times) >= needed)
        if idle.all_alike() and enough:
            return kept
    return train
