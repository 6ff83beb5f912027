"""Features in words that a user can read."""

from relboost_columns import TEXT_PATTERNS

from relbox_dfs.features import LABELS, Aggregate, Attribute, Feature, ForeignKey, Hops, Latest

_UNITS = {"year": 365.25 * 86_400, "day": 86_400, "hour": 3600, "minute": 60, "second": 1}
_STATISTICS = {"max": "highest", "min": "lowest", "mean": "average", "std": "spread of", "sum": "total"}
_DATES = {"max": "latest", "min": "earliest", "mean": "average"}
_TESTS = {"equals": "is", "above": "is above", "below": "is below"}


def describe(feature: Feature, links: list[ForeignKey]) -> str:
    """`links` are the database's: a key is named only where two tables are joined by more than one."""
    value, owner = feature.value, _owner(feature.hops, links)
    if isinstance(value, Attribute):
        return ("days since " if value.kind == "time" else "") + _column(value) + owner
    rows = " of ".join(_rows(link, links) for link in reversed(value.route)) + owner
    if value.window:
        rows += f" in the last {_span(value.window)}"
    if value.half_life:
        rows += f", weighted by recency (half-life {_span(value.half_life)})"
    return _aggregate(value, rows, links)


def _aggregate(value: Aggregate, rows: str, links: list[ForeignKey]) -> str:
    if value.of is None:
        return f"number of {rows}"
    column = value.of.column
    assert column
    subject = _column(column) + _owner(value.of.hops, links)
    if value.statistic == "distinct":
        return f"number of different {subject} among {rows}"
    if column.kind == "time":
        return f"days since the {_DATES[value.statistic]} {subject} among {rows}"
    if column.measure in (*_TESTS, "missing"):
        return f"{'share' if value.statistic == 'mean' else 'number'} of {rows}, where {subject}"
    return f"{_STATISTICS[value.statistic]} {subject} among {rows}"


def _column(column: Attribute) -> str:
    name, argument = column.name, column.argument
    if column.measure in _TESTS:
        return f"{name} {_TESTS[column.measure]} {format(argument, '.4g' if isinstance(argument, float) else '')}"
    if column.measure == "matches":
        counted = {pattern: words for words, pattern in TEXT_PATTERNS.items()}.get(str(argument))
        word = str(argument).split(r"\b")[1:2]
        return f"number of {counted} in {name}" if counted else f'uses of "{word[0]}" in {name}'
    if column.measure == "period":
        return f"periods of {_span(float(argument or 0))}"
    phrases = {"missing": "{} is missing", "items": "length of {}", "characters": "length of {}"}
    return (phrases | {"identity": "values of {}"}).get(column.measure or "", "{}").format(name)


def _owner(hops: Hops, links: list[ForeignKey]) -> str:
    words = ""
    for hop in reversed(hops):
        if isinstance(hop, Latest):
            place = f"row {hop.skip + 1} from the end" if hop.skip else "the latest row"
            words += f" of {place} in {_rows(hop.link, links)}"
        else:
            words += f" of the {hop.parent} row{_key(hop, links)}"
    return words


def _rows(link: ForeignKey, links: list[ForeignKey]) -> str:
    return "past labels" if link.child == LABELS else link.child + _key(link, links)


def _key(link: ForeignKey, links: list[ForeignKey]) -> str:
    alike = sum((other.child, other.parent) == (link.child, link.parent) for other in links)
    return f" (by {link.column})" if alike > 1 or link.child == link.parent else ""


def _span(nanoseconds: float) -> str:
    seconds = nanoseconds / 1e9
    unit = next((unit for unit, length in _UNITS.items() if seconds >= 2 * length), "second")
    return f"{seconds / _UNITS[unit]:.3g} {unit}s"
