"""Delimited text files: finding the separator and the header, and reading the cells as text."""

import contextlib
import csv
import io
import itertools
import lzma
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from relbox.core.errors import RelboxError
from relbox.sources.user.read.source import TableSource, column_names
from relbox.sources.user.spec.database import TableSpec
from relbox.sources.user.spec.names import folded

_SEPARATORS = ",;\t|"
_HEAD_LINES = 200
_FIELD_LETTERS = 2**27
_BLOCK_LETTERS = 2**23


@dataclass(frozen=True)
class Layout:
    separator: str
    header: list[str]
    header_line: int
    """The header's last line, from 1."""
    title_lines: int


def text_batches(path: Path, spec: TableSpec, source: TableSource) -> Iterator[pa.Table]:
    csv.field_size_limit(_FIELD_LETTERS)
    with _open(path, spec) as text:
        layout = _layout(path, list(itertools.islice(text, _HEAD_LINES)), spec)
    schema = pa.schema((column, pa.string()) for column in column_names(path, layout.header))
    source.untyped.update(schema.names)
    source.separator = source.separator or layout.separator
    if layout.title_lines:
        source.findings.append(
            f"{path.name}: skipped {layout.title_lines} line(s) above the header, line {layout.header_line}."
        )
    yield schema.empty_table()
    with _open(path, spec) as text:
        yield from _without_filler(path.name, _blocks(path, text, layout, schema), layout.header, source.findings)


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
    """The header is the first row with the declared columns, or failing that the first that spans the table."""
    if any("\0" in line for line in lines):
        raise UnicodeError("it holds zero bytes")
    declared = {folded(column) for _, column in spec.mentions() if column not in spec.derived}
    candidates = []
    for separator in spec.separator or _SEPARATORS:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader if "".join(row).strip()]
        rows = [(line, row) for line, row in rows if not re.fullmatch(r"sep=.?", separator.join(row))]
        if not rows:
            raise RelboxError(f"{path}: the file is empty. Expected a header and rows.")
        width, regular = Counter(len(row) for _, row in reversed(rows)).most_common(1)[0]
        for index, (line, row) in enumerate(rows[:50]):
            # pandas leaves the first name empty, for its index.
            named = all(row[1:]) or 2 * sum(map(bool, row)) > min(width, 3)
            found, spans = len(declared.intersection(map(folded, row))), named and len(row) >= width
            rank = (found, spans, width > 1, -index, regular, width)
            candidates.append((rank, Layout(separator, row, line, index)))
    return max(candidates, key=lambda candidate: candidate[0])[1]


def _blocks(path: Path, text: IO[str], layout: Layout, schema: pa.Schema) -> Iterator[pa.Table]:
    """The rows below the header, some megabytes at a time.

    Arrow accepts misplaced quotes and names no line in its errors, so it gets only the blocks that are well formed.
    """
    edge = re.escape(layout.separator) + r"\r\n"
    well_quoted = re.compile(rf'(?:[^"]++|(?<![^{edge}])"(?:[^"]++|"")*+"(?![^{edge}])|(?<=[^{edge} ])")*+')
    line = sum(1 for _ in itertools.islice(text, layout.header_line))
    while block := text.read(_BLOCK_LETTERS) + text.readline():
        lines = block.count("\n") + (block.count("\r") - block.count("\r\n") if "\r" in block else 0)
        rows = _even_rows(block, layout, schema) if '"' not in block or well_quoted.fullmatch(block) else None
        if rows is None:
            rows, lines = _uneven_rows(path, block, text, layout, schema, line)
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
    path: Path, block: str, rest: IO[str], layout: Layout, schema: pa.Schema, lines_above: int
) -> tuple[pa.Table, int]:
    """The block's rows, of which the last may go on in `rest`, and the number of lines that they take."""
    width, lines = len(schema), io.StringIO(block, newline="").readlines()
    named = max(index for index, column in enumerate(layout.header, 1) if column)
    reader = csv.reader(itertools.chain(lines, rest), delimiter=layout.separator, skipinitialspace=True, strict=True)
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
            cells += row
    except csv.Error as error:
        raise RelboxError(
            f"{path}: line {lines_above + line + 1}: {error}. Correct or remove the line: a value that holds "
            f'{layout.separator!r} needs quotes, and a quote inside it is doubled (""). Or set `separator`.'
        ) from None
    return pa.table([cells[index::width] for index in range(width)], schema=schema), line


def _without_filler(
    file: str, batches: Iterator[pa.Table], header: list[str], findings: list[str]
) -> Iterator[pa.Table]:
    """Leaves out the rows that only draw a line or repeat the header."""
    fillers = {
        "of nothing but separators and dashes": (" -=", [""] * len(header)),
        "that repeat the header": ("\ufeff ", header),
    }
    skipped = Counter[str]()
    for batch in batches:
        for kind, (padding, cells) in fillers.items():
            filler = pa.scalar(True)
            for column, cell in zip(batch.columns, cells, strict=True):
                filler = pc.and_(filler, pc.equal(pc.utf8_trim(column, padding), cell))
                if not (count := pc.sum(filler).as_py()):
                    break
            else:
                skipped[kind] += count
                batch = batch.filter(pc.invert(filler))
        yield batch
    findings += [f"{file}: skipped {skipped[kind]:,} line(s) {kind}." for kind in fillers if skipped[kind]]
