"""Features, and their values, in words that a user can read."""

import calendar
import datetime
import math
from collections.abc import Callable
from dataclasses import dataclass

from relbox_dfs.features import (
    KNOWN,
    LABELS,
    NULL,
    TEXT_PATTERNS,
    Aggregate,
    Attribute,
    Feature,
    ForeignKey,
    GroupKey,
    Hops,
    Latest,
)
from relbox_dfs.store import ColumnStore
from relbox_sdk import TaskType

_UNITS = {"year": 365.25 * 86_400, "day": 86_400, "hour": 3600, "minute": 60, "second": 1}
_STATISTICS = {"max": "highest", "min": "lowest", "mean": "average", "std": "spread of", "sum": "total"}
_STATISTICS |= {"mode": "most common", "distinct": "number of different"}
_DATES = {"max": "latest", "min": "earliest", "mean": "average"}
_TESTS = {"equals": "", "above": "above ", "below": "below ", "missing": "missing"}
_MEASURES = {"items": "length of {}", "characters": "length of {}", "identity": "values of {}"}
_QUIET_DAYS = 7
"""From this age of the latest row on, it reads better as "no orders for 74 days"."""


@dataclass(frozen=True)
class Wording:
    topic: str
    """What the feature is about. Features that measure the same thing in several ways share it."""
    say: Callable[[float], str]
    """From the feature's value, or NaN, to a short sentence."""
    is_plain: bool = True
    """False where a reader could not check the value by counting, because rows are weighted by their age."""


def about_anchor(part: str | None) -> Wording:
    """For the anchor's time in nanoseconds, or for a part of its date, with Monday as weekday 0."""

    def say(value: float) -> str:
        if part is None:
            return f"the date is {datetime.date(1970, 1, 1) + datetime.timedelta(round(value / 86_400e9, 2))}"
        return f"the {part} is {_calendar(part, value + (part == 'weekday'))}"

    return Wording("the date", say)


class Words:
    """A method knows classes by their codes only. With `predicted_class`, a class is that one or "another class"."""

    def __init__(self, store: ColumnStore, predicted_class: int | None = None) -> None:
        self.store, self.task, self.predicted_class = store, store.task, predicted_class

    def about_entity(self) -> Wording:
        """For the entity's key as a category."""
        return Wording("past labels", lambda _: "the labels that it had in training")

    def name(self, feature: Feature) -> str:
        """Such as "number of orders in the last 7 days". A time is an age in days."""
        return ("days since " if feature.kind == "time" else "") + self._quantity(feature)

    def wording(self, feature: Feature, day: float = 1.0) -> Wording:
        """`day` is the length of a day in the unit of the feature's ages."""
        say = self._sayer(feature, day)
        unknown = f"no {self._rows(feature)} so far" if self._is_recency(feature) else ""
        unknown = unknown or f"{self._quantity(feature)} is unknown"
        is_plain = not (isinstance(feature.value, Aggregate) and feature.value.half_life)
        return Wording(self._topic(feature), lambda value: unknown if math.isnan(value) else say(value), is_plain)

    def _sayer(self, feature: Feature, day: float) -> Callable[[float], str]:
        value, column, quantity = feature.value, feature.column, self._quantity(feature)
        if isinstance(value, Aggregate) and value.of is None:
            counted = self._rows_in_span(feature) + ("" if value.window or value.half_life else " so far")
            return lambda count: f"{_count(count)} {counted}"
        if self._is_recency(feature):
            rows = self._rows(feature)
            return lambda age: _since_latest(rows, age / day)
        if feature.kind == "time":
            return lambda age: f"{quantity} {_ago(age / day)}"
        if column and column.kind == "category":
            return lambda code: f"{quantity} is {self._value(column, column.categories[int(code)])}"
        if isinstance(value, Attribute) and value.measure in _TESTS:
            subject, test = value.name + self._owner(feature.hops), self._test(value)
            return lambda passes: f"{subject} is {'' if passes else 'not '}{test}"
        if isinstance(value, Attribute) and value.measure == "calendar":
            return lambda part: f"{quantity} is {_calendar(str(value.argument), part)}"
        if isinstance(value, Aggregate) and value.of and _is_test(value.of):
            subject, rows = self._quantity(value.of), self._rows_in_span(feature)
            if value.statistic == "mean":
                return lambda share: f"{subject} in {share:.0%} of {rows}"
            return lambda count: f"{subject} in {_count(count)} {rows}"
        origin = column.origin if column and not _has_spread(feature) else 0
        return lambda amount: f"{quantity} is {number(amount + origin)}"

    def _is_recency(self, feature: Feature) -> bool:
        """Whether it is the age of the latest row."""
        return isinstance(feature.value, Aggregate) and feature.value.statistic == "max" and self._is_row_time(feature)

    def _topic(self, feature: Feature) -> str:
        value, hops = feature.value, feature.hops
        if isinstance(value, Attribute) and hops and isinstance(hops[-1], Latest):
            # A column of one of the latest rows goes with the statistics of that column.
            return self._topic(Feature(Aggregate("max", (hops[-1].link,), Feature(value)), hops[:-1]))
        if isinstance(value, Attribute):
            return value.name + self._owner(hops)
        if value.route[-1].child == LABELS:
            return self._rows(feature)
        if value.of is None:
            return f"number of {self._rows(feature)}"
        if self._is_row_time(feature):
            return f"timing of {self._rows(feature)}"
        return f"{self._topic(value.of)} among {self._rows(feature)}"

    def _is_row_time(self, feature: Feature) -> bool:
        """Whether it aggregates the time column of its own rows."""
        inner = feature.value.of if isinstance(feature.value, Aggregate) else None
        if inner is None or inner.hops or not isinstance(inner.value, Attribute):
            return False
        return inner.value.name == self.store.tables[inner.value.table].time_col

    def _quantity(self, feature: Feature) -> str:
        value = feature.value
        if isinstance(value, Attribute) and _is_test(feature):
            return f"{value.name}{self._owner(feature.hops)} is {self._test(value)}"
        if isinstance(value, Attribute):
            return self._column(value) + self._owner(feature.hops)
        rows = self._rows_in_span(feature)
        if value.of is None:
            return f"number of {rows}"
        subject = self._quantity(value.of)
        if feature.kind == "time":
            return f"the {_DATES[value.statistic]} {subject} among {rows}"
        if _is_test(value.of):
            return f"{'share' if value.statistic == 'mean' else 'number'} of {rows}, where {subject}"
        return f"{_STATISTICS[value.statistic]} {subject} among {rows}"

    def _column(self, column: Attribute) -> str:
        name, argument = "end of window" if column.name == KNOWN else column.name, column.argument
        if column.measure == "matches":
            counted = {pattern: words for words, pattern in TEXT_PATTERNS.items()}.get(str(argument))
            word = str(argument).split(r"\b")[1:2]
            return f"number of {counted} in {name}" if counted else f'count of "{word[0]}" in {name}'
        if column.measure == "period":
            return f"periods of {span(float(argument or 0))}"
        if column.measure == "calendar":
            return f"the {argument} of {name}"
        return _MEASURES.get(column.measure or "", "{}").format(name)

    def _test(self, column: Attribute) -> str:
        assert column.measure
        return _TESTS[column.measure] + ("" if column.argument is None else self._value(column, column.argument))

    def _value(self, column: Attribute, value: str | float) -> str:
        if column.table == LABELS and self.task.task_type == TaskType.MULTICLASS_CLASSIFICATION:
            if self.predicted_class is None:
                return f"class {value}"
            return "the predicted class" if int(value) == self.predicted_class else "another class"
        return number(value) if isinstance(value, float) else "missing" if value == NULL else str(value)

    def _rows(self, feature: Feature) -> str:
        assert isinstance(feature.value, Aggregate)
        return self.rows(feature.value.route, feature.hops)

    def _rows_in_span(self, feature: Feature) -> str:
        assert isinstance(feature.value, Aggregate)
        rows, window, half_life = self._rows(feature), feature.value.window, feature.value.half_life
        if half_life:
            return f"recent {rows} (half-life {span(half_life)})"
        if window and feature.value.delay:
            return f"{rows} in the {span(window)} up to {span(feature.value.delay)} ago"
        return f"{rows} in the last {span(window)}" if window else rows

    def rows(self, route: tuple[ForeignKey, ...], hops: Hops) -> str:
        """The rows that a route leads down to, from the row that `hops` lead to."""
        return " of ".join(map(self._children, reversed(route))) + self._owner(hops)

    def _owner(self, hops: Hops) -> str:
        words = ""
        for hop in reversed(hops):
            if isinstance(hop, Latest):
                place = f"row {hop.skip + 1} from the end" if hop.skip else "the latest row"
                words += f" of {place} in {self._children(hop.link)}"
            elif isinstance(hop, GroupKey):
                alike = " and ".join(self._trait(each) for each in hop.traits)
                words += f" of {self.task.entity_table} with the same {alike}" if alike else f" of all {hop.child}"
            else:
                words += f" of the {hop.parent} row{self._key(hop)}"
        return words

    def _trait(self, feature: Feature) -> str:
        assert isinstance(feature.value, Attribute)
        return str(feature.value.argument or feature.value.name) + self._owner(feature.hops)

    def _children(self, link: ForeignKey) -> str:
        return ("past labels" if link.child == LABELS else link.child) + self._key(link)

    def _key(self, link: ForeignKey) -> str:
        """A key is named only where two tables are joined by more than one."""
        alike = sum((other.child, other.parent) == (link.child, link.parent) for other in self.store.links)
        return f" (by {link.column})" if alike > 1 or link.child == link.parent else ""


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _count(value: float) -> str:
    return number(value) if value >= 0.005 else "no"


def span(nanoseconds: float) -> str:
    seconds = nanoseconds / 1e9
    unit = next((unit for unit, length in _UNITS.items() if seconds >= 2 * length), "second")
    return f"{seconds / _UNITS[unit]:.3g} {unit}s"


def _days(days: float) -> str:
    return span(days * 86_400e9) if days < 2 or days > 730 else f"{days:.0f} days"


def _ago(days: float) -> str:
    return f"was {_days(days)} ago" if days >= 0 else f"is {_days(-days)} ahead"


def _since_latest(rows: str, days: float) -> str:
    return f"no {rows} for {_days(days)}" if days >= _QUIET_DAYS else f"the latest row in {rows} {_ago(days)}"


def _calendar(part: str, value: float) -> str:
    """Monday is weekday 1."""
    names = {"weekday": ["", *calendar.day_name], "month": list(calendar.month_name)}
    return names[part][int(value)] if part in names else str(int(value))


def _is_test(feature: Feature) -> bool:
    return isinstance(feature.value, Attribute) and feature.value.measure in _TESTS


def _has_spread(feature: Feature) -> bool:
    value = feature.value
    return isinstance(value, Aggregate) and (value.statistic == "std" or bool(value.of and _has_spread(value.of)))
