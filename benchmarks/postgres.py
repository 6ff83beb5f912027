"""Reading five million rows from PostgreSQL, beside pandas.read_sql.

RELBOX_TEST_POSTGRES names a server on which this may make and drop a database; `.ci/postgres.sh` starts one.
Each reader is a fresh process, timed after its imports. CPU time and memory are the reader's, without the server's.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import urllib.parse
import uuid
from pathlib import Path

from tabulate import tabulate
from timing import run

TABLE = """
CREATE TABLE orders AS SELECT n::int8 AS id, (random() * 200000)::int AS customer_id,
    TIMESTAMP '2020-01-01' + n * INTERVAL '20 seconds' AS placed_at, (random() * 500)::numeric(10, 2) AS amount,
    (1 + random() * 9)::int AS quantity, random() AS discount, (ARRAY['web', 'shop', 'phone'])[1 + n % 3] AS channel,
    random() < 0.1 AS is_gift
FROM generate_series(1, {rows}) n"""
WORKER = """
import json, resource, sys, time
from pathlib import Path
url, path = sys.argv[1], Path(sys.argv[2])
{imports}
start, cpu = time.perf_counter(), time.process_time()
{read}
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
print(json.dumps([rows, time.perf_counter() - start, time.process_time() - cpu, peak]))
"""
RELBOX = """
import adbc_driver_postgresql.dbapi, pyarrow.parquet as pq, relbox.sources.user.read.database
from relbox.core.settings import Settings
from relbox.sources.user.loading import load_database
from relbox.sources.user.read.sources import open_sources
from relbox.sources.user.read.staging import save
from relbox.sources.user.spec.database import read_database"""
COPY = """
with open_sources(read_database(path)) as sources:
    save(sources["orders"], path.with_suffix(".parquet"))
rows = pq.read_metadata(path.with_suffix(".parquet")).num_rows"""
BUILD = 'rows = load_database(read_database(path), Settings.from_environment()).tables["orders"].rows'
READ_SQL = 'rows = len(pandas.read_sql("SELECT * FROM orders", {}))'.format


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", type=Path, help="a Python with pandas, sqlalchemy and psycopg2-binary")
    parser.add_argument("--rows", type=int, default=5_000_000)
    args, owner = parser.parse_args(), os.environ["RELBOX_TEST_POSTGRES"]
    server, name = urllib.parse.urlsplit(owner), f"benchmark_{uuid.uuid4().hex}"
    os.environ["PGPASSWORD"] = server.password or ""
    url = f"postgresql://{server.username}@{server.hostname}:{server.port}/{name}"
    readers = {
        "relbox: into Parquet": (sys.executable, RELBOX, COPY),
        "relbox: also checked, sorted and cached": (sys.executable, RELBOX, BUILD),
        "pandas.read_sql, SQLAlchemy and psycopg2": (
            args.peer,
            "import pandas, psycopg2, sqlalchemy",
            READ_SQL('url.replace("://", "+psycopg2://")'),
        ),
        "pandas.read_sql, ADBC": (
            sys.executable,
            "import pandas; from adbc_driver_postgresql import dbapi",
            READ_SQL("dbapi.connect(url)"),
        ),
    }
    subprocess.run(["psql", "-Xq", owner, "-c", f"CREATE DATABASE {name}"], check=True)
    try:
        subprocess.run(["psql", "-Xq", url, "-c", TABLE.format(rows=args.rows), "-c", "VACUUM orders"], check=True)
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "db.yaml")).write_text(f"orders: {{path: '{url}', pkey: id, time_col: placed_at}}")
            results = []
            for reader, (python, imports, read) in readers.items():
                _, output = run([python, "-c", WORKER.format(imports=imports, read=read), url, path], cold=True)
                results.append([reader, *json.loads(output)])
    finally:
        subprocess.run(["psql", "-Xq", owner, "-c", f"DROP DATABASE {name}"], check=True)
    print(tabulate(results, ["reader", "rows", "seconds", "CPU seconds", "peak MiB"], floatfmt=".1f", intfmt=","))


if __name__ == "__main__":
    main()
