"""The rows of delimited text, as cells of text, in each of the ways in which programs quote them."""

import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import IO, Any

import pyarrow as pa
import pyarrow.csv

from relbox.sources.user.spec import limits
from relbox.sources.user.spec.database import Quoting

_BLOCK_LETTERS = 2**23


@dataclass(frozen=True)
class Layout:
    separator: str
    header: list[str]
    header_line: int
    """The header's last line, from 1."""
    title_lines: int


class BadRowError(Exception):
    """A row does not fit the layout and the quoting. The message starts with its line number."""


class LongLineError(Exception):
    """A line is longer than the limit."""


def lines_of(text: IO[str]) -> Iterator[str]:
    while line := text.readline(limits.MAX_LINE_LETTERS):
        if len(line) == limits.MAX_LINE_LETTERS:
            raise LongLineError
        yield line


def cell_reader(lines: Iterable[str], separator: str, quoting: Quoting, *, strict: bool) -> Any:
    csv.field_size_limit(limits.MAX_LINE_LETTERS)
    if escaped := quoting in ("backslash", "backslash-only"):
        # The csv module would drop every backslash, also that of \N, which marks a missing value.
        escapes = re.compile(rf'(\\[\\"\r\n{re.escape(separator)}])|\\')
        lines = (escapes.sub(lambda match: match[1] or r"\\", line) for line in lines)
    return csv.reader(
        lines,
        delimiter=separator,
        quotechar='"' if quoting in ("doubled", "backslash") else None,
        escapechar="\\" if escaped else None,
        skipinitialspace=True,
        strict=strict,
    )


def row_batches(text: IO[str], layout: Layout, schema: pa.Schema, quoting: Quoting | None) -> Iterator[pa.Table]:
    """The rows below the header, some megabytes at a time. No `quoting` means doubled quotes, with none astray.

    Arrow accepts misplaced quotes and names no line in its errors, so it gets only the blocks that are well formed.
    """
    edge = re.escape(layout.separator) + r"\r\n"
    inside = r'[^"\r\n]' if layout.separator == "\t" else '[^"]'
    well_quoted = re.compile(rf'(?:[^"]++|(?<![^{edge}])"(?:{inside}++|"")*+"(?![^{edge}])|(?<=[^{edge} ])")*+')
    rest = lines_of(text)
    line = sum(1 for _ in itertools.islice(rest, layout.header_line))
    while block := text.read(_BLOCK_LETTERS) + next(rest, ""):
        lines = block.count("\n") + (block.count("\r") - block.count("\r\n") if "\r" in block else 0)
        plain = quoting in (None, "doubled") and ('"' not in block or well_quoted.fullmatch(block))
        if (rows := _even_rows(block, layout, schema) if plain else None) is None:
            rows, lines = _uneven_rows(block, rest, layout, schema, quoting, line)
        line += lines
        yield rows


def _even_rows(block: str, layout: Layout, schema: pa.Schema) -> pa.Table | None:
    """None unless every row has as many fields as the header."""
    content = block.encode()
    try:
        return pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(column_names=schema.names, block_size=len(content) + 1, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=layout.separator, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(column_types=schema, check_utf8=False),
        )
    except ValueError:
        return None


def _uneven_rows(
    block: str, rest: Iterator[str], layout: Layout, schema: pa.Schema, quoting: Quoting | None, lines_above: int
) -> tuple[pa.Table, int]:
    """The block's rows, of which the last may go on in `rest`, and the number of lines that they take."""
    width, lines = len(schema), io.StringIO(block, newline="").readlines()
    named = max(index for index, column in enumerate(layout.header, 1) if column)
    reader = cell_reader(itertools.chain(lines, rest), layout.separator, quoting or "doubled", strict=True)
    cells: list[str] = []
    line = 0
    try:
        while (line := reader.line_num) < len(lines):
            if len(row := next(reader)) != width:
                if not "".join(row).strip(" \t\x1a"):
                    continue
                if len(row) < named or "".join(row[width:]).strip():
                    raise csv.Error(f"expected {width} fields as in the header, found {len(row)}: {row!s:.100}")
                row = (row + [""] * width)[:width]
            if reader.line_num > line + 1 and not quoting and layout.separator == "\t" and _are_whole_rows(row):
                raise csv.Error("a quote joins lines that are whole rows each")
            cells += row
    except csv.Error as error:
        raise BadRowError(f"line {lines_above + line + 1}: {error}") from None
    return pa.table([cells[index::width] for index in range(width)], schema=schema), line


def _are_whole_rows(row: list[str]) -> bool:
    """Two stray quotes in tab-separated text make one well-formed value of all the rows between them."""
    return len(row) > 1 and all(line.count("\t") == len(row) - 1 for line in re.split("[\r\n]+", "\t".join(row)))
