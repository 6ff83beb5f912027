"""The numbers that can be read from a table's cells, chosen by looking at a sample of each column."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from relbox_dfs.features import LABELS, NULL, TEXT_PATTERNS, Attribute, ForeignKey
from relbox_dfs.store import ColumnStore, kind_of
from relbox_sdk import TaskType, types
from relbox_sdk.precision import origin_of

_SAMPLE_ROWS = 50_000
_MAX_CATEGORIES = 32
_MAX_SHARES = 5
_MAX_PARENT_SHARES = 10
_MAX_WORDS = 12


@dataclass
class Readings:
    """The attributes that one table offers, by what they are good for."""

    numbers: list[Attribute] = field(default_factory=list)
    shares: list[Attribute] = field(default_factory=list)
    """Tests of a cell, as 0 or 1: a frequent value, a missing one."""
    tails: list[Attribute] = field(default_factory=list)
    """Tests for a high or a low number. They add something only when averaged over rows."""
    details: list[Attribute] = field(default_factory=list)
    """Of use for a single row only: categories, dates, and what a text holds."""
    identities: list[Attribute] = field(default_factory=list)
    """Keys and names, whose distinct values can be counted."""
    traits: list[Attribute] = field(default_factory=list)
    """Keys, categories and codes, by which rows can be grouped."""

    @property
    def summable(self) -> list[Attribute]:
        """A total of numbers far from zero would only repeat their count."""
        return [column for column in self.numbers if not column.origin]


def read_table(store: ColumnStore, table: str) -> Readings:
    readings = Readings()
    if table == LABELS and store.task.task_type == TaskType.MULTICLASS_CLASSIFICATION:
        category, tests = store.class_attributes()
        return Readings(shares=tests, details=[category])
    keys = store.tables[table].fkey_col_to_pkey_table
    step = store.sizes[table] // _SAMPLE_ROWS + 1
    for name in [link.column for link in store.links if link.child == table] + list(store.attributes(table)):
        arrow_type = store.tables[table].schema.field(name).type
        kind = kind_of(arrow_type)
        if types.is_list(arrow_type):
            readings.numbers.append(Attribute(table, name, measure="items"))
        elif kind == "time":
            readings.details.append(Attribute(table, name, kind))
        elif kind:
            sample = store.cells(table, name).gather_every(step).collect(engine="streaming").to_series()
            if 0.02 < sample.null_count() / max(1, len(sample)) < 0.98:
                readings.shares.append(Attribute(table, name, measure="missing"))
            if (cells := sample.drop_nulls()).n_unique() < 2:
                continue
            if name in keys:
                # Never a category: a key is a row position, which newer data may give to another row.
                readings.identities.append(Attribute(table, name, measure="identity"))
                readings.traits.append(readings.identities[-1])
            elif kind == "number":
                _read_number(readings, table, name, cells)
            else:
                _read_text(readings, table, name, cells)
    return readings


def common_values(store: ColumnStore, readings: Readings, up: ForeignKey) -> list[Attribute]:
    """Tests for those values of a parent's categories to which most children point."""
    parents, tests = store.keys(up)[:: store.sizes[up.child] // _SAMPLE_ROWS + 1], []
    for column in (each for each in readings.details if each.kind == "category"):
        codes = store.values(column)[parents[parents >= 0]]
        counts = np.bincount(codes[codes >= 0].astype(np.int64))
        frequent = [code for code in np.argsort(-counts, kind="stable") if 0.02 < counts[code] / len(codes) < 0.98]
        values = [column.categories[code] for code in frequent[:_MAX_PARENT_SHARES]]
        tests += [Attribute(up.parent, column.name, measure="equals", argument=v) for v in values if v != NULL]
    return tests


def _frequent(cells: pl.Series, least_share: float, most: int) -> list:
    counts = cells.value_counts(normalize=True, name="share").sort("share", cells.name, descending=[True, False])
    return counts.filter(pl.col("share") >= least_share).head(most).to_series().to_list()


def _category(table: str, name: str, cells: pl.Series) -> Attribute:
    values = _frequent(cells.cast(pl.String), 0.002, _MAX_CATEGORIES)
    return Attribute(table, name, "category", tuple(dict.fromkeys([*values, NULL])))


def _read_number(readings: Readings, table: str, name: str, cells: pl.Series) -> None:
    readings.numbers.append(Attribute(table, name, origin=origin_of(cells.cast(pl.Float64).to_numpy())))
    distinct = cells.n_unique()
    if distinct <= (len(cells) / 10 if cells.dtype.is_integer() else 16):
        readings.traits.append(readings.numbers[-1])
    if distinct == 2:
        return
    # Whole numbers are often codes. A value that stands out is tested for, whatever its size.
    if cells.dtype.is_integer():
        values = _frequent(cells, 0.01, _MAX_SHARES) if distinct <= 16 else _frequent(cells, 0.2, 2)
        readings.shares += [Attribute(table, name, measure="equals", argument=value) for value in values]
    if distinct > 16 and len(numbers := cells.cast(pl.Float64).drop_nans()):
        low, high = (float(numbers.quantile(share) or 0) for share in (0.15, 0.9))
        readings.tails += [Attribute(table, name, measure="below", argument=low)] * (numbers < low).any()
        readings.tails += [Attribute(table, name, measure="above", argument=high)] * (numbers > high).any()


def _read_text(readings: Readings, table: str, name: str, cells: pl.Series) -> None:
    distinct = cells.n_unique()
    if distinct <= max(_MAX_CATEGORIES, len(cells) / 5):
        readings.details.append(_category(table, name, cells))
        readings.traits.append(Attribute(table, name, measure="identity"))
        values = _frequent(cells, 0.03, min(_MAX_SHARES, distinct - 1))
        readings.shares += [Attribute(table, name, measure="equals", argument=value) for value in values]
        readings.identities += [Attribute(table, name, measure="identity")] * (distinct > _MAX_SHARES)
    elif cells.str.contains(r"\S\s+\S+\s+\S").sum() > len(cells) / 2:
        readings.numbers.append(Attribute(table, name, measure="characters"))
        words = cells.head(5000).str.to_lowercase().str.extract_all(r"\p{L}{4,}").list.unique().explode().drop_nulls()
        patterns = [*TEXT_PATTERNS.values(), *(rf"(?i)\b{word}\b" for word in _frequent(words, 0, _MAX_WORDS))]
        readings.details += [Attribute(table, name, measure="matches", argument=pattern) for pattern in patterns]
