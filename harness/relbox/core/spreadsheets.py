"""Writing CSV in which users' text stays text when a spreadsheet opens it."""

import csv
import io
import re
from collections.abc import Iterable

# A signed number is not a formula.
_FORMULA = re.compile(r"(?![-+]\d+(\.\d+)?\Z)\s*[-+=@]")


def is_formula(value: object) -> bool:
    return isinstance(value, str) and _FORMULA.match(value) is not None


def as_text(value: object) -> object:
    """A cell that would run as a formula gets a leading apostrophe."""
    return f"'{value}" if is_formula(value) else value


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    lines = Lines()
    csv.writer(lines, lineterminator=Lines.END).writerows(map(as_text, row) for row in rows)
    return lines.getvalue()


class Lines(io.StringIO):
    """Takes rows from a CSV writer that ends them with `END`, and keeps them with plain line feeds.

    A spreadsheet starts a row at a carriage return, which the writer quotes only if its own line ends have one.
    """

    END = "\r\n"

    def write(self, line: str) -> int:
        return super().write(line.removesuffix(self.END) + "\n")
