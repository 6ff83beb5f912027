"""A forecast as a table with the user's own ids, and as a CSV or Parquet file."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from relbox.core import files
from relbox.core.console import say
from relbox.core.errors import RelboxError
from relbox.core.spreadsheets import Lines, as_text, is_formula
from relbox.sources.user import Forecast
from relbox.sources.user.spec.task import read_task


def forecast_table(forecast: Forecast, predictions: np.ndarray) -> pa.Table:
    """`predictions` are those of the distinct requested entities, in order of position."""
    task, requested = forecast.data.task, forecast.requested.to_numpy()
    ids = forecast.entity_ids.take(forecast.requested)
    composite = pa.types.is_struct(ids.type)
    columns = dict(zip(ids.type.names, ids.flatten(), strict=True)) if composite else {task.entity_col: ids}
    columns[task.time_col] = pa.repeat(pa.scalar(forecast.data.test_cutoff, pa.timestamp("us")), len(requested))
    columns[f"{task.target_col}_pred"] = predictions[np.unique(requested, return_inverse=True)[1]]
    return pa.table(columns)


def check_targets(task_file: Path, out: Path | None, save: Path | None) -> None:
    """Refuse now what could not be written later, or would replace the user's own files."""
    if out and out.suffix.lower() not in (".csv", ".parquet"):
        raise RelboxError(f"{out} must end in .csv or .parquet.")
    database = read_task(task_file).database
    sources = [task_file, database.path, *(path for table in database.tables for path in database.files(table))]
    taken = {path.resolve() for path in sources}
    for target in filter(None, (out, save)):
        if target.resolve() in taken:
            raise RelboxError(f"{target} is an input, or the other output, of this forecast; choose another name.")
        taken.add(target.resolve())
        files.check_writable(target)


def write_forecast(table: pa.Table, out: Path) -> None:
    with files.atomic(out) as partial:
        if out.suffix.lower() == ".parquet":
            pq.write_table(table, partial)
            return
        frame, lines = table.to_pandas(), Lines()
        if _has_formula(table):
            frame = frame.map(as_text).rename(columns=as_text)
            say(f"Ids that a spreadsheet would run as formulas start with ' in {out}. Parquet keeps them as they are.")
        frame.to_csv(lines, index=False, lineterminator=Lines.END)
        partial.write_text(lines.getvalue(), encoding="utf-8", newline="")


def _has_formula(table: pa.Table) -> bool:
    texts = [column for column in table.columns if column.type in (pa.string(), pa.large_string())]
    return any(map(is_formula, [*table.column_names, *(text for column in texts for text in column.to_pylist())]))
