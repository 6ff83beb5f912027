"""Delimited text files: finding the separator, the header and the way of quoting."""

import contextlib
import csv
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import IO

import pyarrow as pa

from relbox.core.errors import RelboxError
from relbox.sources.user.read.formats.header import best_header, without_filler
from relbox.sources.user.read.formats.text_rows import (
    BadRowError,
    Layout,
    LongLineError,
    cell_reader,
    lines_of,
    row_batches,
)
from relbox.sources.user.read.source import TableSource, column_names
from relbox.sources.user.spec import limits
from relbox.sources.user.spec.database import Quoting, TableSpec

_SEPARATORS = ",;\t|"
_HEAD_LINES = 200
_HEAD_LETTERS = 2**22
_QUOTINGS: dict[Quoting, str] = {
    "backslash": "a backslash escapes a quote or a separator",
    "none": "quotes are part of the values",
    "backslash-only": "quotes are part of the values, and a backslash escapes a separator",
}


def text_batches(path: Path, spec: TableSpec, source: TableSource) -> Iterator[pa.Table]:
    with _open(path, spec) as text:
        layout = _layout(path, _head(text), spec)
    schema = pa.schema((column, pa.string()) for column in column_names(path, layout.header))
    source.untyped.update(schema.names)
    source.separator = source.separator or layout.separator
    if layout.title_lines:
        source.findings.append(
            f"{path.name}: skipped {layout.title_lines} line(s) above the header, line {layout.header_line}."
        )
    quoting = spec.quoting or _find_quoting(path, spec, layout, schema)
    if quoting and not spec.quoting:
        source.findings.append(f"{path.name}: its rows fit only if {_QUOTINGS[quoting]}, and were read so.")
    yield schema.empty_table()
    try:
        with _open(path, spec) as text:
            rows = row_batches(text, layout, schema, quoting)
            yield from without_filler(path.name, rows, layout.header, source.findings)
    except BadRowError as error:
        raise RelboxError(
            f"{path}: {error}. Correct or remove the line: a value that holds {layout.separator!r} needs quotes, and "
            'a quote inside it is doubled (""). Or set `separator` or `quoting`.'
        ) from None


def looks_like_table(path: Path) -> bool:
    """Whether a file starts like delimited text: a header with several names, and rows that are as wide."""
    spec = TableSpec(encoding="latin-1")  # Any bytes are text in it, and the separators are the same as in UTF-8.
    try:
        with _open(path, spec) as text:
            layout = _layout(path, lines := _head(text), spec)
            rows = cell_reader(lines[layout.header_line :], layout.separator, "doubled", strict=False)
            fits = [len(row) == len(layout.header) for row in rows if row]
    except RelboxError:
        return False
    return sum(map(bool, layout.header)) > 1 and len(fits) > 1 and sum(fits) > 0.8 * len(fits)


def _find_quoting(path: Path, spec: TableSpec, layout: Layout, schema: pa.Schema) -> Quoting | None:
    """The way of quoting that every row fits, if the usual way does not. Only tab-separated text may use no quotes."""
    backslashes = quotes = False
    with _open(path, spec) as text:
        while block := text.read(_HEAD_LETTERS) + next(lines_of(text), ""):
            backslashes |= "\\" in block and bool(re.search(rf'\\["\r\n{re.escape(layout.separator)}]', block))
            quotes |= layout.separator == "\t" and '"' in block
    possible = {"backslash": backslashes, "none": quotes, "backslash-only": backslashes and quotes}
    others = [quoting for quoting in _QUOTINGS if possible[quoting]]
    for quoting in (None, *others) if others else ():
        with contextlib.suppress(BadRowError), _open(path, spec) as text:
            sum(map(len, row_batches(text, layout, schema, quoting)))
            return quoting
    return None


def _head(text: IO[str]) -> list[str]:
    lines, letters = [], 0
    for line in islice(lines_of(text), _HEAD_LINES):
        lines.append(line)
        if (letters := letters + len(line)) > _HEAD_LETTERS:
            break
    return lines


@contextlib.contextmanager
def _open(path: Path, spec: TableSpec) -> Iterator[IO[str]]:
    try:
        with contextlib.ExitStack() as stack:
            encoding = "utf-8-sig" if spec.encoding.lower() in ("utf-8", "utf8") else spec.encoding
            yield stack.enter_context(io.TextIOWrapper(_unpacked(path, stack), encoding, newline=""))
    except UnicodeError as error:
        raise RelboxError(
            f"{path}: it is not {spec.encoding.upper()} text ({getattr(error, 'reason', error)}). "
            "Set the table's `encoding`, such as `encoding: cp1252` or `encoding: utf-16`."
        ) from None
    except LongLineError:
        raise RelboxError(
            f"{path}: a line is longer than the limit of {limits.MAX_LINE_LETTERS:,} characters. "
            "Expected delimited text with one row on each line."
        ) from None
    except LookupError:
        raise RelboxError(f"{path}: `encoding: {spec.encoding}` is unknown. Try utf-8, cp1252 or utf-16.") from None
    except (
        OSError,
        EOFError,
        csv.Error,
        lzma.LZMAError,
        zipfile.BadZipFile,
        zlib.error,
        RuntimeError,
        ValueError,
    ) as error:
        raise RelboxError(f"{path}: it cannot be read as delimited text ({error}). Export it again.") from None


def _unpacked(path: Path, stack: contextlib.ExitStack) -> IO[bytes]:
    if path.suffix.lower() == ".zip":
        archive = stack.enter_context(zipfile.ZipFile(path))
        members = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
        if len(members) != 1:
            raise RelboxError(f"{path}: expected one file in the archive, found {len(members)}. Unpack it.")
        return archive.open(members[0])
    return stack.enter_context(lzma.open(path) if path.suffix.lower() == ".xz" else pa.input_stream(path))


def _layout(path: Path, lines: list[str], spec: TableSpec) -> Layout:
    if any("\0" in line for line in lines):
        raise UnicodeError("it holds zero bytes")
    candidates = []
    for separator in spec.separator or _SEPARATORS:
        reader = cell_reader(lines, separator, spec.quoting or "doubled", strict=False)
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader if "".join(row).strip()]
        rows = [(line, row) for line, row in rows if not re.fullmatch(r"sep=.?", separator.join(row))]
        if not rows:
            raise RelboxError(f"{path}: the file is empty. Expected a header and rows.")
        rank, index = best_header([row for _, row in rows], spec)
        candidates.append((rank, Layout(separator, rows[index][1], rows[index][0], index)))
    return max(candidates, key=lambda candidate: candidate[0])[1]
