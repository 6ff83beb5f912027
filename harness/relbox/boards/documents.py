"""Tables and notes written for a terminal, or as Markdown, LaTeX, CSV or JSON lines. Users' text stays text in each."""

import json
import re
import textwrap
from collections.abc import Callable, Sequence
from typing import Any

from relbox.boards.runs import Note
from relbox.boards.wording import MISSING, one_line
from relbox.core.spreadsheets import csv_text

LATEX_ESCAPES = {letter: f"\\{letter}" for letter in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    # At the start of a row, these would be read as options of the line break before it.
    "[": "{[}",
    "*": "{*}",
}
_TEXT_COLUMNS = {"Method", "Marks", "Task", "Metric", "Runs", "Clearly better"}
_WIDTH = 110
Table = list[dict[str, str]]
"""Each row's cells by column heading."""
Section = tuple[str, Table]
"""A title and its table."""


class Best(str):
    """A cell that LaTeX sets in bold."""


def terminal(summary: str, sections: Sequence[Section], notes: Sequence[Note]) -> str:
    parts = [textwrap.fill(one_line(summary), _WIDTH, break_on_hyphens=False)]
    parts += [f"{one_line(title)}\n{_aligned(rows, 'simple', one_line)}" for title, rows in sections]
    lines = []
    for note in notes:
        text, *command = note.lines()
        lines += [textwrap.fill(text, _WIDTH, subsequent_indent="  ", break_on_hyphens=False), *command]
    return "\n\n".join([*parts, "\n".join(["Notes", *lines])] if lines else parts) + "\n"


def markdown(summary: str, sections: Sequence[Section], notes: Sequence[Note]) -> str:
    parts = [_markdown_text(summary)]
    for title, rows in sections:
        parts += [f"## {_markdown_text(title)}", _aligned(rows, "pipe", _markdown_text)]
    parts += ["## Notes"] if notes else []
    for note in notes:
        parts += [f"- {_markdown_text(note.text)}", *([f"      {one_line(note.command)}"] if note.command else [])]
    return "\n\n".join(parts) + "\n"


def latex(summary: str, sections: Sequence[Section]) -> str:
    """Each table as a `tabular`, under its title as a comment."""
    top = f"% {one_line(summary)} Needs \\usepackage{{booktabs}}.\n"
    return top + "".join(f"\n% {one_line(title)}\n{_tabular(rows)}\n" for title, rows in sections)


def json_lines(objects: Sequence[dict[str, Any]]) -> str:
    return "".join(json.dumps(each) + "\n" for each in objects)


def csv_table(objects: Sequence[dict[str, Any]]) -> str:
    def cell(value: Any) -> Any:
        return "; ".join(map(str, value)) if isinstance(value, tuple | list) else value

    columns = list(dict.fromkeys(name for each in objects for name in each))
    return csv_text([columns, *([cell(each.get(name)) for name in columns] for each in objects)])


def _filled_columns(rows: Table) -> list[str]:
    return [name for name in rows[0] if any(row[name] not in ("", MISSING) for row in rows)]


def _aligned(rows: Table, style: str, escape: Callable[[str], str]) -> str:
    """`style` is one of tabulate's. Only a terminal keeps the line breaks in a heading."""
    from tabulate import tabulate  # The other formats need not wait for it.

    columns = _filled_columns(rows)
    return tabulate(
        [[escape(row[name]) for name in columns] for row in rows],
        headers=[(" " if style == "pipe" else "\n").join(map(escape, name.split("\n"))) for name in columns],
        tablefmt=style,
        colalign=["left" if name in _TEXT_COLUMNS else "right" for name in columns],
        disable_numparse=True,
    )


def _markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", one_line(text))


def _tabular(rows: Table) -> str:
    columns = _filled_columns(rows)
    lines = [columns, *([row[name] for name in columns] for row in rows)]
    header, *body = (" & ".join(map(_latex_text, cells)) + r" \\" for cells in lines)
    alignment = "".join("l" if name in _TEXT_COLUMNS else "r" for name in columns)
    top = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", header, r"\midrule"]
    return "\n".join([*top, *body, r"\bottomrule", r"\end{tabular}"])


def _latex_text(text: str) -> str:
    escaped = "".join(LATEX_ESCAPES.get(letter, letter) for letter in one_line(text).strip())
    return rf"\textbf{{{escaped}}}" if isinstance(text, Best) else escaped
