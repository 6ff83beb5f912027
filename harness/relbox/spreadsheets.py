"""Writing CSV in which users' text stays text when a spreadsheet opens it."""

import csv
import io
import re
from collections.abc import Iterable

# A signed number is not a formula.
_FORMULA = re.compile(r"(?![-+]\d+(\.\d+)?\Z)\s*[-+=@]")


def is_formula(value: object) -> bool:
    return isinstance(value, str) and _FORMULA.match(value) is not None


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """A cell that would run as a formula gets a leading apostrophe."""
    lines = _Lines()
    # The writer quotes a carriage return, at which a spreadsheet starts a row, only if its own line ends have one.
    csv.writer(lines, lineterminator="\r\n").writerows([f"'{c}" if is_formula(c) else c for c in row] for row in rows)
    return lines.getvalue()


class _Lines(io.StringIO):
    def write(self, line: str) -> int:
        return super().write(line.removesuffix("\r\n") + "\n")
