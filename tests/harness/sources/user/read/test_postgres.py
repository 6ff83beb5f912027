"""Tables on a PostgreSQL server."""

import contextlib
import datetime
import os
import sys
from decimal import Decimal

import pyarrow.parquet as pq
import pytest
import yaml

from relbox.core.errors import RelboxError
from relbox.sources.user.draft.source import draft_source
from relbox.sources.user.loading import load_database
from relbox.sources.user.read.formats.postgres import PostgresTable, Server
from relbox.sources.user.read.sources import open_sources
from relbox.sources.user.spec.database import read_database
from relbox.sources.user.spec.urls import split_password

Time = datetime.datetime
EVENTS = "CREATE TABLE {} AS SELECT n, DATE '2023-01-01' + n % 99 AS day FROM generate_series(1, {}) n".format


def describe(shop, **tables):
    (shop.folder / "db.yaml").write_text(yaml.safe_dump(tables))
    return read_database(shop.folder / "db.yaml")


def own_values(built, table):
    rows = pq.read_table(built.path(table))
    return {column: rows[stored].to_pylist() for column, stored in built.tables[table].own.items()}


def test_every_type_keeps_its_value(shop, postgres):
    values = {
        "day": ("DATE '2023-01-31'", Time(2023, 1, 31)),
        "zoned": ("TIMESTAMPTZ '2023-07-14 17:30+02'", Time(2023, 7, 14, 15, 30)),
        "forever": ("TIMESTAMP 'infinity'", None),
        "exact": ("12345678901234567890.12::numeric(22, 2)", Decimal("12345678901234567890.12")),
        "tiny": ("-0.00012::numeric", -0.00012),
        "no number": ("'NaN'::numeric(5, 2)", None),
        "cash": ("1234.5::money", 1234.5),
        "year": ("2006::year", 2006),
        "mood": ("'glad'::mood", "glad"),
        "uuid": ("'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
        "padded": ("'é'::char(5)", "é"),
        "json": ("""'{"a": 1}'::jsonb""", '{"a": 1}'),
        "days": ("ARRAY[DATE '2023-02-01']", [datetime.date(2023, 2, 1)]),
        "bytes": (r"'\x00ff'::bytea", b"\x00\xff"),
        "term": ("INTERVAL '1 month -2 hours'", None),
        "x'); DROP TABLE t; --": ("true", True),
    }
    columns = ", ".join(f'{sql} AS "{column}"' for column, (sql, _) in values.items())
    url = postgres(
        "CREATE DOMAIN year AS int; CREATE TYPE mood AS ENUM ('glad'); CREATE SCHEMA shop",
        f'CREATE TABLE shop."Odd ""one""" AS SELECT {columns}',
    )
    table = {"path": url, "table": 'shop.Odd "one"', "time_col": "day", "derived": {"term": "day + term"}}
    found = own_values(load_database(describe(shop, t=table), shop.settings), "t")
    assert found == {column: [value] for column, (_, value) in values.items()} | {"term": [Time(2023, 2, 27, 22)]}
    drafted = load_database(draft_source(url, shop.settings).database, shop.settings)
    assert pq.read_table(drafted.path('Odd "one"'))["term"].to_pylist() == [30 * 86400 - 7200]


def test_all_tables_come_from_one_snapshot_and_a_write_renews_the_cache(shop, postgres):
    url = postgres(EVENTS("a", 3), EVENTS("b", 3))
    database = describe(shop, a={"path": url, "time_col": "day"}, b={"path": url})
    assert load_database(database, shop.settings).tables["b"].rows == 3
    with open_sources(database) as sources:
        assert sum(map(len, sources["a"].batches())) == 3
        postgres.psql(url, "DELETE FROM b WHERE n = 1")
        assert sum(map(len, sources["b"].batches())) == 3
    assert load_database(database, shop.settings).tables["b"].rows == 2


def test_a_view_cannot_write(shop, postgres):
    url = postgres("CREATE SEQUENCE s; CREATE VIEW v AS SELECT nextval('s'), DATE '2023-01-01' AS day")
    with pytest.raises(RelboxError, match="read-only transaction"):
        load_database(describe(shop, v={"path": url, "time_col": "day"}), shop.settings)


def test_a_lost_connection_leaves_no_part_of_a_table(shop, postgres, monkeypatch):
    url = postgres("CREATE VIEW t AS SELECT generate_series(1, 100000), DATE '2023-01-01' AS day, repeat('x', 999)")
    batches, seen = PostgresTable.batches, []

    def cut_off(table):
        for batch in batches(table):
            yield batch
            if len(batch) and not seen:
                seen.append(len(batch))
                others = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
                postgres.psql(url, f"SELECT pg_terminate_backend(pid) {others}")

    monkeypatch.setattr(PostgresTable, "batches", cut_off)
    database = describe(shop, t={"path": url, "time_col": "day"})
    for load in lambda: load_database(database, shop.settings), lambda: draft_source(url, shop.settings):
        seen.clear()
        with pytest.raises(RelboxError, match="t: PostgreSQL could not be read.*Nothing of it was kept"):
            load()
        assert 0 < seen[0] < 100000
        assert not list(shop.settings.cache.rglob("*.parquet"))


def test_refusals_name_the_cause_and_no_password(shop, postgres, monkeypatch):
    url, password = postgres(EVENTS("orders", 3)), os.environ["PGPASSWORD"]

    def refusal(path, **more):
        return shop.refusal(
            lambda: load_database(describe(shop, t={"path": path, "time_col": "day"} | more), shop.settings)
        )

    assert "Did you mean 'orders'?" in refusal(url, table="order")
    for path in url.replace("@", ":s3cret@"), f"{url}?password=s3cret", "mysql://me:s3cret@127.0.0.1/shop":
        assert "s3cret" not in refusal(path)
    for path in url.replace("@", ":s3@cr/et%@"), url.replace("@", ":s3cret@").replace("://", ":/"):
        message = shop.refusal(lambda: draft_source(path, shop.settings))  # noqa: B023
        assert "s3" not in message and "cr/et" not in message
        assert "authentication failed" in message or "no such folder" in message
    monkeypatch.delenv("PGPASSWORD")
    assert "PGPASSWORD or ~/.pgpass" in refusal(url)
    (file := shop.folder / "pgpass").write_text(f"*:*:*:*:{password}")
    file.chmod(0o600)
    monkeypatch.setenv("PGPASSFILE", str(file))
    with contextlib.ExitStack() as stack:
        assert list(Server(url, stack).tables) == ["orders"]
    monkeypatch.setitem(sys.modules, "adbc_driver_postgresql.dbapi", None)
    assert "relbox[postgres]" in refusal(url)


@pytest.mark.parametrize(
    ("url", "public", "secrets"),
    [
        ("postgresql://me@host:5432/shop?sslmode=require", "postgresql://me@host:5432/shop?sslmode=require", []),
        ("postgres://me:a@b/c%20d@host/shop", "postgres://me@host/shop", ["password=a%40b%2Fc%20d"]),
        ("postgresql:///shop?password=x&user=me@corp", "postgresql:///shop?user=me@corp", ["password=x"]),
    ],
)
def test_a_password_is_taken_out_of_a_url(url, public, secrets):
    assert split_password(url) == (public, secrets)
