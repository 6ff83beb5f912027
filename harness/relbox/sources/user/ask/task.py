"""A question as the keys of an ordinary task file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from relbox.core.errors import RelboxError
from relbox.sources.user.ask.joins import Schema
from relbox.sources.user.ask.periods import choose_periods, event_window, in_words, label_window
from relbox.sources.user.ask.query import write_query
from relbox.sources.user.ask.question import Question, QuestionError
from relbox.sources.user.ask.syntax import DEFAULT_TOP
from relbox.sources.user.built import BuiltDatabase
from relbox.sources.user.labels.schedule import read_window, show
from relbox.sources.user.labels.tables import Tables
from relbox.sources.user.spec.database import DatabaseFile
from relbox.sources.user.sql.engine import as_refusal, open_engine


def task_keys(
    question: Question, given: Mapping[str, Any], described: DatabaseFile, built: BuiltDatabase, folder: Path
) -> dict[str, Any]:
    """`given` holds the question's text as `ask`, and the keys that the user chose. The result is a whole task."""
    try:
        with open_engine(folder) as engine, as_refusal("The question", "Write the task in SQL."):
            tables, window = Tables(engine, described, built), label_window(question)
            query = write_query(question, Schema(described, tables))
            engine.run("; ".join(tables.view(table, built.last, built.last, None) for table in described.tables))
            if "timedelta" in given:
                if window:
                    raise RelboxError("timedelta: it follows from `ask`. Remove it, and change the question's window.")
                window = read_window(str(given["timedelta"]), "timedelta")
            window = window or event_window(
                engine.value(f"SELECT max(delay) FROM ({query.delays})") if query.delays else None
            )
            keys: dict[str, Any] = {
                "entity_table": query.entity_table,
                "entity_col": described.tables[query.entity_table].key,
                "time_col": query.time_col,
                "target_col": query.target_col,
                "task_type": str(query.task_type),
                "timedelta": in_words(window),
                "query": query.sql,
                "anchors": "events" if question.per_event else "periodic",
            }
            if query.item_table:
                keys |= {"item_table": query.item_table, "k": question.top or DEFAULT_TOP}
            chosen: dict[str, Any] = {"history": "rolling"}
            if not given.keys() & {"val_timestamp", "test_timestamp"}:
                dated = f"SELECT CAST(time AS TIMESTAMP) FROM ({query.event_times}) WHERE time IS NOT NULL"
                times = np.sort(engine.arrow(dated).column(0).to_numpy())
                periods = choose_periods(question, window, times, built.tables[query.entity_table].rows)
                chosen |= {
                    "train_timestamp": show(periods.train),
                    "val_timestamp": show(periods.val),
                    "test_timestamp": show(periods.test),
                    "num_eval_timestamps": periods.anchors,
                    "at_timestamp": periods.end and show(periods.end),
                }
    except QuestionError as error:
        raise error.located(given["ask"]) from None
    return chosen | {key: value for key, value in given.items() if key != "ask"} | keys
