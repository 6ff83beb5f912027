"""The sheets of a workbook. A cell may hold a value of any type, so all are read as text, as from a text file."""

import contextlib
import datetime
import itertools
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import python_calamine

from relbox.core.errors import RelboxError
from relbox.sources.user.read.formats.header import best_header, without_filler
from relbox.sources.user.read.source import TableSource, column_names
from relbox.sources.user.spec.database import TableSpec
from relbox.sources.user.spec.names import folded, hint

_HEAD_ROWS = 200
_BATCH_ROWS = 50_000


def visible_sheets(path: Path) -> list[str]:
    with _open(path) as book:
        kind, visible = python_calamine.SheetTypeEnum.WorkSheet, python_calamine.SheetVisibleEnum.Visible
        return [sheet.name for sheet in book.sheets_metadata if sheet.typ == kind and sheet.visible == visible]


def sheet_batches(path: Path, table: str, spec: TableSpec, source: TableSource) -> Iterator[pa.Table]:
    """The sheet is the one named `table`. Without `spec.table`, the only one with the declared columns serves too."""
    with _open(path) as book:
        sheets = book.sheet_names
        named = [sheet for sheet in sheets if folded(sheet) == folded(table)]
        if not named and not spec.table:
            named = sheets if len(sheets) == 1 else [s for s in sheets if _has_columns(_load(book, path, s), spec)]
        if len(named) != 1:
            raise RelboxError(f"{path}: it has no sheet {table!r}; set `table`. {hint(table, sheets)}")
        sheet = _load(book, path, named[0])
    rows = filter(any, _rows(sheet))
    if not (head := list(itertools.islice(rows, _HEAD_ROWS))):
        raise EmptySheetError(f"{path}: the sheet {sheet.name!r} is empty. Expected a header and rows.")
    margin = min(next(index for index, cell in enumerate(row) if cell) for row in head)
    _, index = best_header([_without_margins(row, margin) for row in head], spec)
    header, where = [cell.strip() for cell in head[index]], f"{path.name}, sheet {sheet.name}"
    # A cell beside the table, such as a note, belongs to no column.
    kept = [place for place, cell in enumerate(header) if cell]
    schema = pa.schema((column, pa.string()) for column in column_names(where, [header[place] for place in kept]))
    source.untyped.update(schema.names)
    source.findings += [f"{where}: skipped {index} row(s) above the header."] * bool(index)
    yield schema.empty_table()
    below = itertools.chain(head[index + 1 :], rows)
    batches = (
        pa.table([[row[place] for row in some] for place in kept], schema=schema)
        for some in iter(lambda: list(itertools.islice(below, _BATCH_ROWS)), [])
    )
    yield from without_filler(where, batches, schema.names, source.findings)


class EmptySheetError(RelboxError):
    """Workbooks often have spare sheets."""


def _load(book: python_calamine.CalamineWorkbook, path: Path, sheet: str) -> python_calamine.CalamineSheet:
    return book.get_sheet_by_name(sheet, load_merged_cells=path.suffix.lower() != ".ods")


def _has_columns(sheet: python_calamine.CalamineSheet, spec: TableSpec) -> bool:
    declared = {folded(column) for _, column in spec.mentions() if column not in spec.derived}
    head = itertools.islice(filter(any, _rows(sheet)), _HEAD_ROWS)
    return any(declared <= {folded(cell.strip()) for cell in row} for row in head)


def _rows(sheet: python_calamine.CalamineSheet) -> Iterator[list[str]]:
    """A cell that is merged with those below it gives them its value."""
    if not sheet.start:
        return
    merged = defaultdict[int, list[int]](list)
    for (top, column), (bottom, _) in sheet.merged_cell_ranges or ():
        for index in range(top + 1, min(bottom + 1, sheet.start[0] + sheet.height)):
            merged[index] += [column - sheet.start[1]] * (0 <= column - sheet.start[1] < sheet.width)
    above: list[str] = []
    for index, cells in enumerate(sheet.iter_rows()):
        row = list(map(_text, cells))
        for place in merged.get(index, ()):
            row[place] = above[place]
        yield (above := row)


def _without_margins(row: list[str], margin: int) -> list[str]:
    last = max(index for index, cell in enumerate(row) if cell)
    return [cell.strip() for cell in row[margin : last + 1]]


def _text(cell: object) -> str:
    if isinstance(cell, float):
        # Excel shows 15 digits. A fourth decimal keeps 1.234 from being taken for a thousand and more.
        text = str(int(cell)) if cell.is_integer() and abs(cell) < 2**53 else f"{cell:.15g}"
        return text + "0" if text[-4:-3] == "." and "e" not in text else text
    if isinstance(cell, datetime.timedelta):
        return f"{cell.days} days {datetime.datetime.min + cell % datetime.timedelta(days=1):%H:%M:%S.%f}"
    return str(cell)


@contextlib.contextmanager
def _open(path: Path) -> Iterator[python_calamine.CalamineWorkbook]:
    try:
        with python_calamine.CalamineWorkbook.from_path(path) as book:
            yield book
    except (python_calamine.CalamineError, OSError) as error:
        raise RelboxError(
            f"{path}: it cannot be read as a workbook ({error}). Save it again as .xlsx, without a password."
        ) from None
