"""Generates databases in the shapes of RelBench's six large ones, at any size, in relbench 2.1.2's cache layout.

The values are random: they show whether a task runs and at what cost, and their scores mean nothing.
"""

import argparse
import datetime
import functools
import itertools
import json
import re
import tomllib
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from relbox.core import files
from relbox.sources.relbench.facts import RELBENCH

SHAPES: dict[str, Any] = tomllib.loads(Path(__file__).with_name("large_shapes.toml").read_text(encoding="utf-8"))
BATCH_ROWS = 1 << 18
FEWEST_ROWS = 60
LATER_SHARE = 0.05
"""A timed table has this many more rows after the test cut-off."""
FORWARD_SHARE = 0.02
"""Of the keys into a timed table, these ignore whether their parent exists yet."""
NULL_SHARE = 0.1
SKEW = 3
"""A hundredth of the parents has a fifth of the children."""
SCATTER = 2_147_483_647
"""A prime, which spreads the busy rows of an untimed table over all of it."""


class Generator:
    def __init__(self, database: str, rows: int | None, seed: int) -> None:
        self.shape, self.facts, self.seed = SHAPES[database], RELBENCH[database], seed
        real = {name: table["rows"] for name, table in self.shape["tables"].items()}
        self.scale = rows / sum(real.values()) if rows else 1.0
        self.known = {name: max(round(count * self.scale), FEWEST_ROWS) for name, count in real.items()}
        """Each table's rows up to the test cut-off."""
        self.start = np.datetime64(self.shape["start"], "ns")
        self.span = np.datetime64(self.facts["test_cutoff"], "ns") - self.start

    def write_table(self, name: str, folder: Path) -> None:
        table = self.shape["tables"][name]
        parents = {column: parent.rstrip("?") for column, parent in table.get("fkeys", {}).items()}
        _write(folder / f"{name}.parquet", self._batches(name), table.get("pkey"), table.get("time"), parents)

    def write_task(self, name: str, train_rows: int | None, folder: Path) -> None:
        task, real = self.facts["tasks"][name], self.shape["anchors"][name]
        scale = train_rows / real[0] if train_rows else self.scale
        window, val = datetime.timedelta(days=task["window_days"]), self.facts["val_cutoff"]
        earlier = [val - window * step for step in range(1, (val - self.shape["start"]) // window + 1)]
        parts = {"train": earlier, "val": [val], "test": [self.facts["test_cutoff"]]}
        for (part, times), count in zip(parts.items(), real, strict=True):
            batches = self._labels(task, times, max(round(count * scale), FEWEST_ROWS), self._random(name + part))
            keys = {task["entity_col"]: task["entity_table"]}
            _write(folder / f"{part}.parquet", batches, None, self.facts["time_col"], keys)

    def _random(self, subject: str) -> np.random.Generator:
        return np.random.default_rng([self.seed, zlib.crc32(subject.encode())])

    def _is_timed(self, name: str) -> bool:
        return "time" in self.shape["tables"][name]

    def _total(self, name: str) -> int:
        return round(self.known[name] * (1 + LATER_SHARE * self._is_timed(name)))

    def _position(self, name: str, ranks: np.ndarray) -> np.ndarray:
        """Rank 0 is the busiest row. In a timed table that is the oldest."""
        return ranks if self._is_timed(name) else ranks * SCATTER % self.known[name]

    def _batches(self, name: str) -> Iterator[pa.Table]:
        table, random = self.shape["tables"][name], self._random(name)
        for first in range(0, self._total(name), BATCH_ROWS):
            positions = np.arange(first, min(first + BATCH_ROWS, self._total(name)))
            elapsed = (positions + 0.5) / self.known[name]
            columns = {table["pkey"]: pa.array(positions)} if "pkey" in table else {}
            if "time" in table:
                times = (self.start + self.span * elapsed).astype("M8[D]" if self.shape.get("whole_days") else "M8[s]")
                columns[table["time"]] = pa.array(times.astype("M8[ns]"))
            for column, marked in table.get("fkeys", {}).items():
                parent = marked.rstrip("?")
                choices = np.full(len(positions), self._total(parent))
                if self._is_timed(name) and self._is_timed(parent):
                    existing = np.minimum(elapsed * self.known[parent], choices)
                    choices = np.where(random.random(len(positions)) < FORWARD_SHARE, choices, existing)
                keys = self._position(parent, _skewed(choices, len(positions), random))
                columns[column] = pa.array(keys, mask=_nulls(marked, len(positions), random))
            for column, kind in _columns(table.get("columns", "")):
                columns[column] = _values(kind, positions, random)
            yield pa.table(columns)

    def _labels(
        self, task: Mapping[str, Any], times: Sequence[datetime.datetime], count: int, random: np.random.Generator
    ) -> Iterator[pa.Table]:
        """Unsorted, as RelBench's are. Busier entities have higher labels, and a few do not exist yet."""
        table = task["entity_table"]
        moments = np.array(times, "M8[ns]")
        shares = (moments - self.start) / self.span + FORWARD_SHARE / 10
        pools = np.ceil(self.known[table] * (np.minimum(shares, 1) if self._is_timed(table) else np.ones(len(times))))
        sizes = np.diff(np.round(np.cumsum(pools) * min(count / pools.sum(), 1)), prepend=0)
        for moment, pool, size in zip(moments, pools.astype(int), sizes.astype(int), strict=True):
            ranks = random.choice(pool, size, replace=False)
            activity = 1 - (ranks / pool) ** (1 / SKEW)
            binary = task["task_type"] == "binary_classification"
            target = (random.random(size) < 0.15 + activity).astype(int) if binary else random.gamma(1, 10 * activity)
            names = [self.facts["time_col"], task["entity_col"], task["target_col"]]
            yield pa.table([np.full(size, moment), self._position(table, ranks), target], names=names)


def generate(database: str, cache: Path, *, rows: int | None = None, anchors: int | None = None, seed: int = 0) -> None:
    """Write `cache/database`, which must not exist: it might be the real one."""
    if (cache / database).exists():
        raise FileExistsError(f"{cache / database} exists; delete it, or choose another folder.")
    generator = Generator(database, rows, seed)
    with files.atomic(cache / database) as folder:
        for name in generator.known:
            generator.write_table(name, folder / "db")
        for name in generator.facts["tasks"]:
            generator.write_task(name, anchors, folder / "tasks" / name)


def _columns(text: str) -> Iterator[tuple[str, str]]:
    for name, copies, kind in re.findall(r"([^\s*:]+)(?:\*(\d+))?:(\S+)", text):
        for number in range(1, int(copies or 1) + 1):
            yield "Unnamed: 0" if kind == "index" else name.format(number), kind


def _values(marked: str, positions: np.ndarray, random: np.random.Generator) -> pa.Array:
    count, mask = len(positions), _nulls(marked, len(positions), random)
    kind, size = marked.rstrip("?0123456789"), int(re.sub(r"\D", "", marked) or 0)
    match kind:
        case "index":
            return pa.array(positions)
        case "empty":
            return pa.nulls(count, pa.float64())
        case "int":
            return pa.array(_skewed(size, count, random), mask=mask)
        case "float":
            return pa.array(random.lognormal(3, 1, count).round(2), mask=mask)
        case "bool":
            return pa.array(random.random(count) < 0.7, mask=mask)
        case "category":
            return _words().take(pa.array(_skewed(size, count, random), mask=mask))
        case "text" | "list":
            lengths = random.geometric(1 / (size or 3), count) * (1 if mask is None else ~mask)
            bounds = np.concatenate([[0], lengths.cumsum()])
            words = _words().take(_skewed(30_000, bounds[-1], random))
            if kind == "list":
                return pa.ListArray.from_arrays(bounds, words, mask=None if mask is None else pa.array(mask))
            _, offsets, letters = words.buffers()
            valid = None if mask is None else pa.array(~mask).buffers()[1]
            return pa.StringArray.from_buffers(
                count, pa.py_buffer(np.frombuffer(offsets, "i4")[bounds]), letters, valid
            )
    raise ValueError(f"Unknown kind of column `{marked}`; large_shapes.toml lists the kinds.")


def _skewed(choices: np.ndarray | int, count: int, random: np.random.Generator) -> np.ndarray:
    return (choices * random.random(count) ** SKEW).astype(np.int64)


def _nulls(marked: str, count: int, random: np.random.Generator) -> np.ndarray | None:
    return random.random(count) < NULL_SHARE if marked.endswith("?") else None


@functools.cache
def _words() -> pa.Array:
    """Distinct words of one to three syllables, shortest first, each with a space after it."""
    syllables = [first + second for first in "bcdfghklmnprstvz" for second in "aeiou"]
    return pa.array("".join(word) + " " for size in (1, 2, 3) for word in itertools.product(syllables, repeat=size))


def _write(path: Path, batches: Iterable[pa.Table], pkey: str | None, time: str | None, fkeys: dict[str, str]) -> None:
    batches = iter(batches)
    first = next(batches)
    # RelBench saves from pandas, and its keys come back as nullable integers only if pandas' metadata says so.
    frame = first.slice(0, 0).to_pandas().astype(dict.fromkeys(filter(None, [pkey, *fkeys]), pd.Int64Dtype()))
    keys = {"pkey_col": pkey, "time_col": time, "fkey_col_to_pkey_table": fkeys}
    metadata = pa.Schema.from_pandas(frame, preserve_index=False).metadata
    schema = first.schema.with_metadata(metadata | {key: json.dumps(value) for key, value in keys.items()})
    path.parent.mkdir(parents=True, exist_ok=True)
    with pq.ParquetWriter(path, schema) as writer:
        writer.write_table(first)
        for batch in batches:
            writer.write_table(batch)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder to name in RELBENCH_CACHE_DIR afterwards")
    parser.add_argument("databases", nargs="+", choices=SHAPES)
    parser.add_argument("--rows", type=int, help="rows up to the test cut-off (default: as many as the real one)")
    parser.add_argument("--anchors", type=int, help="training rows of each task (default: in proportion to the rows)")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for database in arguments.databases:
        try:
            generate(database, arguments.folder, rows=arguments.rows, anchors=arguments.anchors, seed=arguments.seed)
        except FileExistsError as error:
            parser.exit(1, f"{error}\n")


if __name__ == "__main__":
    main()
