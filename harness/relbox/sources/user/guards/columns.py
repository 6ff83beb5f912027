"""Columns that carry the future: dates past a cut-off are withheld, and too good a predictor is named."""

import datetime
import itertools
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from relbox.core.errors import RelboxError
from relbox.sources.user.built import PRIVATE
from relbox.sources.user.labels.query import LabelQuery
from relbox.sources.user.labels.rows import LabelRows
from relbox.sources.user.labels.schedule import Time, show
from relbox.sources.user.read import times
from relbox.sources.user.sql import rules
from relbox.sources.user.sql.engine import is_number, is_time, literal, name

# Categories are put in order by the labels that they are then scored on, so their threshold is higher.
_SUSPECT_AUC, _SUSPECT_CATEGORY_AUC = 0.8, 0.9
_SAMPLE_ROWS = 20_000
_YEAR = datetime.timedelta(days=365)


def withhold_dates(query: LabelQuery, cutoffs: Sequence[Time], horizon: Time) -> tuple[dict[str, list[str]], list[str]]:
    """The date columns that methods may not see, by table, and the findings.

    Those are the ones in which a row known by one of `cutoffs` holds a later date or, in a table without a time
    column, any row holds a date after `horizon`.
    """
    withheld: dict[str, list[str]] = {}
    findings = []
    for table, built in query.database.tables.items():
        for column, value in _date_columns(query, table).items():
            if built.time_col:
                later = {
                    c: f"{name(built.time_col)} <= {literal(c)} AND {value} > {literal(c)}" for c in sorted(cutoffs)
                }
            else:
                later = {c: f"{value} > {literal(c)}" for c in sorted({min(cutoffs), horizon})}
            counted = ", ".join(f"count(*) FILTER ({condition})" for condition in later.values())
            counts = zip(later, query.engine.row(f"SELECT {counted} FROM {query.stored(table)}"), strict=True)
            if not (found := [(cutoff, count) for cutoff, count in counts if count]):
                continue
            cutoff, count = found[-1]
            if built.time_col or cutoff == horizon:
                withheld.setdefault(table, []).append(column)
                rows = "rows known by then" if built.time_col else "rows"
                findings.append(
                    f"{table}.{column} is withheld from methods: it holds a date after the cut-off {show(cutoff)} in "
                    f"{count:,} {rows}. If it was set in advance, as a due date is, list it in `known_in_advance`."
                )
            else:
                findings.append(
                    f"{table}.{column} holds {count:,} dates after the validation cut-off, which may flatter the "
                    f"validation score. If it says when a row became known, make it the `time_col` of {table}."
                )
        spec = query.task.database.tables[built.part_of or table]
        for column, sql in spec.derived.items():
            inputs = rules.columns_used(rules.parse(query.engine, f"SELECT ({sql}\n)", column))
            tainted = inputs.intersection(map(str.lower, withheld.get(table, ())))
            if tainted and column in built.features and column not in (*withheld[table], *spec.known_in_advance):
                withheld[table].append(column)
                findings.append(f"{table}.{column} is withheld from methods: it is derived from {min(tainted)}.")
        others = [
            column for column in built.features if column not in (*withheld.get(table, ()), *spec.known_in_advance)
        ]
        if table in withheld and others:
            findings.append(
                f"{table} may show its rows as they were at export. Leave out of `columns` any of these that changed "
                f"after a row became known: {', '.join(others)}."
            )
    return withheld, findings


def _date_columns(query: LabelQuery, table: str) -> dict[str, str]:
    """SQL for each column that holds dates, be they stored as times, as text or as counts from 1970."""
    built = query.database.tables[table]
    engine, source, spec = query.engine, query.stored(table), query.task.database.tables[built.part_of or table]
    types, found = engine.types(source), {}
    columns = [column for column in query.database.tables[table].features if column not in spec.known_in_advance]
    signs = {}
    for column in columns:
        value = name(column)
        if is_time(types[column]):
            found[column] = f"CAST({value} AS TIMESTAMP)"
        elif is_number(types[column]):
            signs[column] = f"min({value}) FILTER ({value} > 0) > 1e7"
        elif types[column] == "VARCHAR":
            sample = f"(SELECT {value} AS v FROM {source} WHERE v <> '' LIMIT 1000)"
            signs[column] = (
                f"(SELECT avg(regexp_full_match(v, {literal(times.LOOKS_LIKE_DATE)})::INT) > 0.5 FROM {sample})"
            )
    likely = engine.row(f"SELECT {', '.join(signs.values())}, count(*) FROM {source}") if signs else ()
    for column in itertools.compress(signs, likely):
        value, numeric = name(column), is_number(types[column])
        present = f"{value} > 0" if numeric else f"regexp_full_match({value}, {literal(times.LOOKS_LIKE_DATE)})"
        text = f"CASE WHEN {present} THEN CAST({value} AS VARCHAR) END"
        distinct = f"(SELECT {text} AS v, count(*) AS n FROM {source} WHERE {present} GROUP BY 1)"
        try:
            sql, _ = times.TimeColumn(engine, column, text, distinct, None).read(None)
        except RelboxError:
            if not numeric:
                # Whatever the order of day and month, the date is no later than the end of its year.
                found[column] = rf"try(make_timestamp(regexp_extract({text}, '\d{{4}}')::INT, 12, 31, 0, 0, 0))"
            continue
        first, last = query.database.first - 30 * _YEAR, query.database.last + 2 * _YEAR
        plausible = f"SELECT bool_and({sql} BETWEEN {literal(first)} AND {literal(last)}) FROM {source}"
        if not numeric or engine.value(plausible):
            found[column] = sql
    return found


def name_suspects(query: LabelQuery, samples: Mapping[str, LabelRows], withheld: Mapping[str, list[str]]) -> list[str]:
    """Findings for the entity's columns that alone rank the labels of some sample very well."""
    entity_table, findings = query.spec.entity_table, []
    samples = {part: rows[:: len(rows) // _SAMPLE_ROWS + 1] for part, rows in samples.items() if len(rows)}
    wanted = pa.table({"entity": np.unique(np.concatenate([rows.entity for rows in samples.values()]))})
    query.engine.connection.register(PRIVATE + "sample", wanted)
    for table, built in query.database.tables.items():
        one_to_one = (column for column, link in built.links.items() if link.one_to_one and link.parent == entity_table)
        key = built.pkey_col if table == entity_table else next(one_to_one, None)
        exempt = [*withheld.get(table, ()), *query.task.database.tables[built.part_of or table].known_in_advance]
        if not key or not (columns := [column for column in built.features if column not in exempt]):
            continue
        types = query.engine.types(query.stored(table))
        values = [_comparable(f"t.{name(column)}", types[column]) + f" AS {name(column)}" for column in columns]
        frame = (
            query.engine.arrow(
                f"SELECT t.{name(key)}, {', '.join(values)} FROM {query.stored(table)} t "
                f"SEMI JOIN {name(PRIVATE + 'sample')} s ON t.{name(key)} = s.entity"
            )
            .to_pandas()
            .set_index(key)
        )
        aligned = {part: frame.reindex(rows.entity) for part, rows in samples.items()}
        for column in columns:
            auc, part = max((_auc(aligned[part][column], rows.target), part) for part, rows in samples.items())
            if auc >= (_SUSPECT_CATEGORY_AUC if types[column] == "VARCHAR" else _SUSPECT_AUC):
                findings.append(
                    f"{table}.{column} is a suspect: alone it ranks {part} with ROC AUC {auc:.2f}. If it was computed "
                    "or updated after the anchors, leave it out of `columns`; if not, list it in `known_in_advance`."
                )
    return findings


def _comparable(value: str, kind: str) -> str:
    if is_time(kind):
        return f"epoch({value})"
    return value if kind == "VARCHAR" else f"CAST({value} AS DOUBLE)"


def _auc(values: pd.Series, target: np.ndarray) -> float:
    """How well the values tell the upper labels from the lower, or 0.5 if chance could explain it."""
    middle = np.median(target)
    high = target > middle if middle < target.max() else target >= middle
    highs, lows = int(high.sum()), int((~high).sum())
    if not highs or not lows:
        return 0.5
    if values.dtype.kind == "f":
        orders = [values.fillna(-np.inf), values.fillna(np.inf)]
    else:
        codes, kinds = pd.factorize(values, use_na_sentinel=False)
        # With many categories, each one's rate just repeats its few labels. Then use only whether it is missing.
        if len(kinds) * 5 > min(highs, lows):
            codes = values.isna().to_numpy()
        orders = [pd.Series(high).groupby(codes).transform("mean")]
    edge = max(abs((order.rank().to_numpy()[high].mean() - (highs + 1) / 2) / lows - 0.5) for order in orders)
    return 0.5 + edge if edge > 4 * np.sqrt((highs + lows + 1) / (12 * highs * lows)) else 0.5
