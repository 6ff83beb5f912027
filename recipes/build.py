"""Rebuild one database of the `open` suite from its raw files. README.md says how to run it."""

import argparse
import hashlib
import tomllib
from pathlib import Path

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadr
from browser_compat import flatten

RECIPES = Path(__file__).resolve().parent
ORIGINS = tomllib.loads((RECIPES / "origins.toml").read_text(encoding="utf-8"))
SUITE = RECIPES.parent / "harness" / "relbox" / "sources" / "open"


def raw_files(database: str, folder: Path) -> list[Path]:
    """The files that the recipe reads. Exits unless they are those of the pinned version."""
    origin = ORIGINS[database]
    paths = sorted(path for pattern in origin["files"] for path in folder.glob(pattern))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()
    if digest != origin["sha256"]:
        raise SystemExit(
            f"{folder} does not hold {origin['source']} at {origin['version']}: "
            f"its {len(paths)} matching files have the digest {digest}."
        )
    return paths


def read_raw(database: str, paths: list[Path], folder: Path) -> dict[str, pd.DataFrame]:
    if database == "browser-compat":
        return flatten(paths, folder)
    frames = {}
    for path in paths:
        if ".csv" in path.suffixes:
            frames[path.name.partition(".")[0]] = pd.read_csv(path)
        else:
            frames.update(pyreadr.read_r(path))
    return frames


def write_table(rows: pa.Table, path: Path) -> None:
    """Sorted ids and times are stored as differences, which makes the large tables much smaller."""
    rising = [
        field.name
        for field in rows.schema
        if (pa.types.is_integer(field.type) or pa.types.is_timestamp(field.type))
        and rows[field.name].to_pandas().is_monotonic_increasing
        and len(rows[field.name].unique()) > len(rows) / 4
    ]
    pq.write_table(
        rows,
        path,
        compression="zstd",
        compression_level=15,
        use_dictionary=[name for name in rows.column_names if name not in rising],
        column_encoding=dict.fromkeys(rising, "DELTA_BINARY_PACKED"),
        max_rows_per_page=len(rows),
        store_schema=False,
    )


def build(database: str, folder: Path, out: Path) -> None:
    """Run the database's SQL on the raw tables, each named `raw_NAME`, and write every table that is not temporary."""
    # With one thread, floats are always added up in the same order.
    connection = duckdb.connect(config={"threads": 1})
    for name, frame in read_raw(database, raw_files(database, folder), folder).items():
        connection.register(f"raw_{name}", frame.assign(file_row=range(len(frame))))
    connection.execute((RECIPES / f"{database}.sql").read_text(encoding="utf-8"))
    out.mkdir(parents=True, exist_ok=True)
    for (table,) in connection.sql("SELECT table_name FROM duckdb_tables() WHERE NOT temporary ORDER BY 1").fetchall():
        rows = connection.sql(f'FROM "{table}" ORDER BY ALL').to_arrow_table()
        write_table(rows, out / f"{table}.parquet")
        print(f"{database}/{table}: {len(rows):,} rows")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("database", choices=ORIGINS)
    parser.add_argument("raw", type=Path, help="the folder of the origin, at the version in origins.toml")
    parser.add_argument("--out", type=Path, help="where to write the tables (default: into the package)")
    arguments = parser.parse_args()
    build(arguments.database, arguments.raw, arguments.out or SUITE / arguments.database)
