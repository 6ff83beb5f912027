"""How counts, lists, scores and durations are written on every board."""

from collections.abc import Iterable

MISSING = "-"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listing(names: Iterable[str], limit: int = 5) -> str:
    """The distinct names in order, cut short after `limit`."""
    ordered = sorted(set(names))
    rest = f" and {len(ordered) - limit} more" if len(ordered) > limit else ""
    return ", ".join(ordered[:limit]) + rest


def score_text(score: float | None) -> str:
    if score is None:
        return MISSING
    if abs(score) >= 1000:
        return f"{score:,.0f}"
    return f"{score:.4f}" if 0.01 <= abs(score) < 1 else f"{score:#.4g}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return MISSING
    value, unit = (
        (seconds / 3600, "h") if seconds >= 3600 else (seconds / 60, "min") if seconds >= 60 else (seconds, "s")
    )
    return f"{value:.{0 if value >= 10 else 1 if value >= 0.1 else 2}f} {unit}"


def one_line(text: str) -> str:
    """One line that cannot move a terminal's cursor or break an SVG file."""
    return text if text.isprintable() else "".join(letter if letter.isprintable() else " " for letter in text)
