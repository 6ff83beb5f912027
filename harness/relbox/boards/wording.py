"""How counts, lists, scores and durations are written on every board."""

from collections import defaultdict
from collections.abc import Iterable

MISSING = "-"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listing(names: Iterable[str], limit: int = 5) -> str:
    """The distinct names in order, cut short after `limit`."""
    ordered = sorted(set(names))
    rest = f" and {len(ordered) - limit} more" if len(ordered) > limit else ""
    return ", ".join(ordered[:limit]) + rest


def score_texts(scores: Iterable[float | None], *, extra_digits: int = 0) -> dict[float | None, str]:
    """A text for each finite score. Scores that would look alike get as many more digits as tell them apart."""
    texts: dict[float | None, str] = {None: MISSING}
    alike = defaultdict(list)
    for score in {score for score in scores if score is not None}:
        texts[score] = _score_text(score, extra_digits)
        alike[float(texts[score].replace(",", ""))].append(score)
    for group in alike.values():
        if len(group) > 1:
            texts |= score_texts(group, extra_digits=extra_digits + 1)
    return texts


def _score_text(score: float, extra_digits: int) -> str:
    if 999.5 <= abs(score) < 1e15:
        return f"{score:,.{extra_digits}f}"
    return f"{score:.{4 + extra_digits}f}" if 0.01 <= abs(score) < 1 else f"{score:#.{4 + extra_digits}g}"


def range_text(low: float | None, high: float | None) -> str:
    texts = score_texts([low, high])
    return MISSING if low is None else f"{texts[low]} to {texts[high]}"


def joined(words: Iterable[str]) -> str:
    """As in a sentence: `a, b and c`."""
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last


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
