"""Whether a saved predictor fits newer data: the same question, and the same columns with the same meaning."""

from collections.abc import Mapping
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from relbox.core.errors import RelboxError
from relbox.sources.user.spec.task import TaskFile
from relbox.tasks.splits import SplitFiles
from relbox.workflows.forecast.predictor import Predictor


def layout(split: SplitFiles) -> dict[str, str]:
    """What the task and each column are, in words."""
    task = split.task
    extras = ", for each event" * task.per_event + f", {task.k} of {task.item_table}" * bool(task.item_table)
    words = {
        "the task": f"{task.task_type} of {task.target_col} for {task.entity_table}, over {task.timedelta}{extras}",
        "the task's key columns": f"{task.entity_col} and {task.time_col}",
    }
    for name, table in split.tables.items():
        roles = {table.time_col: "the time", table.pkey_col: "the primary key"}
        roles |= {column: f"a key to {parent}" for column, parent in table.fkeys.items()}
        for field in pq.read_schema(table.path):
            words[f"{name}.{field.name}"] = roles.get(field.name) or _kind(field.type)
    return words


def _kind(kind: pa.DataType) -> str:
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        return "a number"
    if pa.types.is_string(kind) or pa.types.is_large_string(kind):
        return "text"
    return "a list" if pa.types.is_nested(kind) else f"of type {kind}"


def definitions(task: TaskFile) -> Mapping[str, str]:
    """The SQL that gives the labels and the derived columns their meaning."""
    tables = task.database.tables
    derived = {(name, column): sql for name in tables for column, sql in tables[name].derived.items()}
    return {"the task's query": task.spec.query} | {
        f"the definition of {name}.{column}": f"SELECT ({sql}\n)" for (name, column), sql in derived.items()
    }


def check_fitness(predictor: Predictor, task: TaskFile, split: SplitFiles, source: Path) -> None:
    """New columns are ignored. Any other change would silently change what the forecast means."""

    def refuse(change: str) -> RelboxError:
        return RelboxError(f"{source} does not fit this task and data: {change}. Fit it again.")

    found = layout(split)
    for name, was in predictor.layout.items():
        if found.get(name) != was:
            raise refuse(f"{name} was {was}, and is now {found.get(name, 'missing, empty or withheld')}")
    written = definitions(task)
    for name, sql in predictor.definitions.items():
        if name not in written or (written[name] != sql and _normal_form(written[name]) != _normal_form(sql)):
            raise refuse(f"{name} has changed")
    if task.spec.metric and predictor.asked_metric not in (None, task.spec.metric):
        raise refuse(f"the task's metric was {predictor.asked_metric}, and is now {task.spec.metric}")
    if split.cutoff < predictor.fitted_at:
        raise RelboxError(
            f"{source} has learned from labels up to {predictor.fitted_at}, so it cannot forecast from {split.cutoff}."
        )


def _normal_form(sql: str) -> str:
    """Without comments, and with the spacing and the keywords as DuckDB writes them. Nothing of it is run."""
    import duckdb

    with duckdb.connect() as engine:
        try:
            rewrite = "SELECT json_deserialize_sql(json_serialize_sql(?::VARCHAR))"
            return engine.execute(rewrite, [sql.replace("{timedelta}", "987654321 days")]).fetchall()[0][0]
        except duckdb.Error:
            return sql
