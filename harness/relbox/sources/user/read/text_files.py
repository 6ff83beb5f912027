"""Delimited text files: finding the separator and the header, and copying the cells, as text, to Parquet."""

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
import pyarrow.csv
import pyarrow.parquet as pq

from relbox.core.errors import RelboxError
from relbox.sources.user.spec.database import TableSpec
from relbox.sources.user.spec.names import folded

_SEPARATORS = ",;\t|"
_HEAD_LINES = 200
_FIELD_LETTERS = 2**27
_BATCH_CELLS = 300_000


@dataclass(frozen=True)
class Layout:
    separator: str
    header: list[str]
    header_line: int
    """The header's last line, from 1."""
    title_lines: int


def copy_cells(path: Path, spec: TableSpec, target: Path) -> Layout:
    """Write the rows below the header to `target`, with columns named by their number."""
    csv.field_size_limit(_FIELD_LETTERS)
    try:
        with _open(path, spec) as text:
            layout = _layout(path, list(itertools.islice(text, _HEAD_LINES)), spec)
        width = len(layout.header)
        schema = pa.schema((str(index), pa.string()) for index in range(width))
        with _open(path, spec) as text, pq.ParquetWriter(target, schema) as writer:
            for cells in _batches(path, text, layout):
                columns = [pa.array(cells[index::width], pa.string()) for index in range(width)]
                writer.write_table(pa.table(columns, schema=schema))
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
    return layout


@contextlib.contextmanager
def _open(path: Path, spec: TableSpec) -> Iterator[IO[str]]:
    with contextlib.ExitStack() as stack:
        if path.suffix.lower() == ".zip":
            archive = stack.enter_context(zipfile.ZipFile(path))
            members = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
            if len(members) != 1:
                raise RelboxError(f"{path}: expected one file in the archive, found {len(members)}. Unpack it.")
            stream = archive.open(members[0])
        elif path.suffix.lower() == ".xz":
            stream = stack.enter_context(lzma.open(path))
        else:
            stream = stack.enter_context(pa.input_stream(path))
        encoding = "utf-8-sig" if spec.encoding.lower() in ("utf-8", "utf8") else spec.encoding
        yield stack.enter_context(io.TextIOWrapper(stream, encoding, newline=""))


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


def _batches(path: Path, text: IO[str], layout: Layout) -> Iterator[list[str]]:
    """The cells of some rows at a time, row after row."""
    width = len(layout.header)
    named = max(index for index, column in enumerate(layout.header, 1) if column)
    reader = csv.reader(
        itertools.islice(text, layout.header_line, None), delimiter=layout.separator, skipinitialspace=True, strict=True
    )
    cells: list[str] = []
    line = 0
    try:
        for row in reader:
            if len(row) != width:
                if not "".join(row).strip(" \t\x1a"):
                    continue
                if len(row) < named or "".join(row[width:]).strip():
                    raise csv.Error(f"expected {width} fields as in the header, found {len(row)}: {row!s:.100}")
                row = (row + [""] * width)[:width]
            line = reader.line_num
            cells += row
            if len(cells) > _BATCH_CELLS:
                yield cells
                cells = []
    except csv.Error as error:
        raise RelboxError(
            f"{path}: line {layout.header_line + line + 1}: {error}. Correct or remove the line: a value that holds "
            f'{layout.separator!r} needs quotes, and a quote inside it is doubled (""). Or set `separator`.'
        ) from None
    yield cells
