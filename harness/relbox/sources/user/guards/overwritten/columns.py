"""Comparing each column near a task's entities with the labels, and withholding those that know them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from relbox.sources.user.guards.overwritten import signs
from relbox.sources.user.guards.overwritten.routes import Route, routes
from relbox.sources.user.guards.overwritten.sample import TRAINING_PERIODS, Sample, draw_sample
from relbox.sources.user.guards.overwritten.totals import withhold_totals
from relbox.sources.user.guards.overwritten.values import Bins, read_values
from relbox.sources.user.guards.withheld import Withheld
from relbox.sources.user.labels.parts import Part
from relbox.sources.user.labels.query import LabelQuery
from relbox.sources.user.labels.tables import Tables
from relbox.sources.user.sql.engine import name

# Categories are put in order by the labels that they are then scored on, so their threshold is higher.
_STRONG_AUC, _STRONG_CATEGORY_AUC = 0.8, 0.9
_ROWS_FOR_DRIFT = 6_000
_FEWEST_RULING_ROWS = 20
_RULES = "one of its values settles the label at every anchor"
_DRIFTS = "its values change in the newest rows"


@dataclass
class _Evidence:
    sharpens: bool = False
    rules: bool = False
    auc: float = 0.0
    """Of a column that describes the entity itself, if it is high."""


def withhold_overwritten(
    query: LabelQuery, parts: Mapping[str, Part], delayed: Collection[str], withheld: Withheld
) -> None:
    """`delayed` has the tables whose rows methods get only after their time."""
    tables = query.tables
    withhold_totals(query, withheld)
    doubted = {table: withheld.remaining(table) for table, built in tables.built.items() if not built.part_of}
    if not (doubted := {table: columns for table, columns in doubted.items() if columns}):
        return
    sample = draw_sample(query, parts)
    ways: dict[str, list[Route]] = {table: [] for table in doubted}
    for route in routes(tables, sample, doubted, delayed):
        ways[route.table].append(route)
    for table, columns in doubted.items():
        found = {column: _Evidence() for column in columns}
        rows = np.concatenate([route.rows for route in ways[table]] or [np.arange(0)])
        for column, values in read_values(tables, table, columns, rows) if len(rows) else ():
            for route, part in zip(ways[table], np.split(values, len(ways[table])), strict=True):
                _weigh(found[column], sample, route, part, text=tables.types(table)[column] == "VARCHAR")
        _judge(tables, table, found, sample, withheld)


def _weigh(evidence: _Evidence, sample: Sample, route: Route, values: np.ndarray, *, text: bool) -> None:
    reached = route.witnesses
    values, period, outcome = values[reached], sample.period[reached], sample.outcome[reached]
    bins, periods = Bins.of(values, text=text), sample.period.max() + 1
    everyone = bins.count(period, periods)
    for question in sample.questions:
        yes = bins.count(period + periods * (outcome != question.outcome), 2 * periods)[:periods]
        no = everyone - yes
        evidence.sharpens |= sample.recurring and signs.sharpens(yes, no, bins)
        if question.exact and (ruling := signs.ruling_bins(yes, no, bins)).any():
            # A few parents, such as sites where something never occurs, are no sign however many labels they have.
            evidence.rules |= len(np.unique(route.rows[reached][ruling[bins.codes]])) >= _FEWEST_RULING_ROWS
        training = slice(TRAINING_PERIODS)
        pairs = [
            (yes[training].sum(0), no[training].sum(0)),
            *zip(yes[training.stop :], no[training.stop :], strict=True),
        ]
        if route.own and (auc := max(signs.auc(*pair, bins) for pair in pairs)) >= (
            _STRONG_CATEGORY_AUC if text else _STRONG_AUC
        ):
            evidence.auc = max(evidence.auc, auc)
        if not (sample.recurring or text) and signs.auc(yes.sum(0), no.sum(0), bins) > 0.9:
            evidence.rules |= signs.separates(values, outcome == question.outcome)


def _judge(tables: Tables, table: str, found: Mapping[str, _Evidence], sample: Sample, withheld: Withheld) -> None:
    for column, evidence in found.items():
        if evidence.sharpens:
            withheld.add_suspect(table, column, "it tells the labels far better near the end of the data than earlier")
        elif evidence.rules and not sample.recurring:
            withheld.add_suspect(table, column, _RULES)
    # A kind of entity may honestly never have the outcome, and a column may honestly change with time, but a column
    # that does both was overwritten. In a table that has one such column, less is needed for the next.
    updated = table in withheld.updated_tables
    open_cases = [column for column in withheld.remaining(table) if updated or found[column].rules]
    for column, values in read_values(
        tables, table, open_cases, _rows_by_time(tables, table) if open_cases else np.arange(0)
    ):
        drifts, only_at_end = signs.drift(Bins.of(values, text=tables.types(table)[column] == "VARCHAR"))
        if drifts and found[column].rules:
            withheld.add_suspect(table, column, f"{_RULES}, and {_DRIFTS}")
        elif only_at_end or (drifts and found[column].auc):
            withheld.add_suspect(table, column, f"{_DRIFTS}, and other columns show that rows of {table} are updated")
    for column in withheld.remaining(table):
        if auc := found[column].auc:
            withheld.findings.append(
                f"{table}.{column} alone ranks the labels with ROC AUC {auc:.2f}. It shows no sign of having been "
                "overwritten, so methods get it."
            )


def _rows_by_time(tables: Tables, table: str) -> np.ndarray:
    """Evenly spaced rows, oldest first. An undated table has none."""
    built = tables.built[table]
    if not built.time_col:
        return np.arange(0)
    spaced = f"FROM {tables.numbered(table)} WHERE {tables.ROW} % {built.rows // _ROWS_FOR_DRIFT + 1} = 0"
    return tables.engine.arrow(f"SELECT {tables.ROW} {spaced} ORDER BY {name(built.time_col)}, 1").column(0).to_numpy()
