"""Finding the header among the first rows of a text file or a sheet, and leaving out the rows that are no data."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from relbox.sources.user.spec.database import TableSpec
from relbox.sources.user.spec.names import folded

_MOST_TITLE_ROWS = 50
_TOTAL = re.compile(r"(?i)(?:(?:grand )?totals?|sum|summe|gesamt|totale|totaal):?")


def best_header(rows: Sequence[Sequence[str]], spec: TableSpec) -> tuple[tuple[int, ...], int]:
    """How convincing the header is, and which of the rows it is. None of them may be blank.

    The header is the first row with the declared columns, or failing that the first that spans the table.
    """
    declared = {folded(column) for _, column in spec.mentions() if column not in spec.derived}
    width, regular = Counter(len(row) for row in reversed(rows)).most_common(1)[0]
    candidates = []
    for index, row in enumerate(rows[:_MOST_TITLE_ROWS]):
        # pandas leaves the first name empty, for its index.
        named = all(row[1:]) or 2 * sum(map(bool, row)) > min(width, 3)
        found, spans = len(declared.intersection(map(folded, row))), named and len(row) >= width
        candidates.append(((found, spans, width > 1, -index, regular, width), index))
    return max(candidates)


def without_filler(
    file: str, batches: Iterable[pa.Table], header: list[str], findings: list[str]
) -> Iterator[pa.Table]:
    """Leaves out the rows of text that only draw a line or repeat the header, and a last row of totals."""
    last = None
    for batch in filter(len, _without_lines(file, batches, header, findings)):
        yield from [last] if last else []
        last = batch
    if last:
        is_total = _is_total([column[-1].as_py().strip() for column in last.columns])
        findings += [f"{file}: skipped the last line, which holds totals."] * is_total
        yield last[: len(last) - is_total]


def _is_total(cells: list[str]) -> bool:
    """A word such as Total, then nothing but amounts and gaps."""
    label, *rest = [cell for cell in cells if cell] or [""]
    amounts = all(re.fullmatch(r"\W*\d[\d.,' ]*\W*", cell) for cell in rest)
    return bool(_TOTAL.fullmatch(label) and rest and amounts and "" in cells)


def _without_lines(
    file: str, batches: Iterable[pa.Table], header: list[str], findings: list[str]
) -> Iterator[pa.Table]:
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
