"""The files that a forecast writes. None replaces an input, and none is open to more people than the inputs are."""

import shutil
import stat
from collections.abc import Mapping, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from relbox.core import files
from relbox.core.console import say
from relbox.core.errors import RelboxError
from relbox.core.spreadsheets import Lines, as_text, is_formula
from relbox.workflows.forecast.question import Question
from relbox.workflows.forecast.request import Request
from relbox.workflows.forecast.table import without_bytes


def inputs_of(request: Request, question: Question) -> list[Path]:
    return [*question.inputs, *filter(None, (request.ids_file, request.predictor))]


def check_targets(request: Request, question: Question) -> None:
    """Refuse now what could not be written later, or would replace the user's own files."""
    for target, endings in (request.out, (".csv", ".parquet")), (request.report, (".html", ".htm")):
        if target and target.suffix.lower() not in endings:
            raise RelboxError(f"{target} must end in {' or '.join(endings)}.")
    inputs, taken = inputs_of(request, question), set()
    for target in filter(None, (request.out, request.save, request.report)):
        # By identity, because a file system may ignore the case of names.
        if target.resolve() in taken or any(
            target.exists() and each.exists() and target.samefile(each) for each in inputs
        ):
            raise RelboxError(f"{target} is an input, or another output, of this forecast; choose another name.")
        taken.add(target.resolve())
        files.check_writable(target)


def deliver(made: Mapping[Path, Path], inputs: Sequence[Path]) -> None:
    """`made` leads from each target to its finished content in a private folder."""
    for target, content in made.items():
        mode = 0o666
        for path in filter(Path.exists, (*inputs, target)):
            allowed = path.stat().st_mode
            mode &= ~(stat.S_IRWXG * (not allowed & stat.S_IRGRP) | stat.S_IRWXO * (not allowed & stat.S_IROTH))
        with files.atomic(target) as partial:
            partial.touch(mode)
            shutil.copyfile(content, partial)


def write_table(table: pa.Table, path: Path) -> None:
    """As CSV or Parquet, by the name's ending."""
    if path.suffix.lower() == ".parquet":
        pq.write_table(table, path)
        return
    frame, lines = without_bytes(table).to_pandas(), Lines()
    if _has_formula(table):
        frame = frame.map(as_text).rename(columns=as_text)
        say("Text that a spreadsheet would run as a formula starts with ' in the CSV file. Parquet keeps it as it is.")
    frame.to_csv(lines, index=False, lineterminator=Lines.END)
    path.write_text(lines.getvalue(), encoding="utf-8", newline="")


def _has_formula(table: pa.Table) -> bool:
    texts = [column.unique() for column in table.columns if column.type in (pa.string(), pa.large_string())]
    return any(map(is_formula, [*table.column_names, *(text for column in texts for text in column.to_pylist())]))
