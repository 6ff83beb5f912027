"""The tables of a PostgreSQL database, read in batches, in one read-only snapshot."""

import contextlib
import re
import uuid
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from relbox.core.errors import RelboxError
from relbox.sources.user.read.declared import Declared, DeclaredLink
from relbox.sources.user.read.source import TableSource, column_names, import_extra
from relbox.sources.user.spec.database import TableSpec
from relbox.sources.user.spec.names import folded, hint
from relbox.sources.user.spec.urls import PASSWORD_ADVICE, split_password

_DEFAULTS = ["connect_timeout=10", "keepalives_idle=30", "client_encoding=UTF8", "fallback_application_name=relbox"]
_BEGIN = (
    "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
    # Each of these would let the order of the rows vary.
    "SET LOCAL synchronize_seqscans = off",
    "SET LOCAL max_parallel_workers_per_gather = 0",
)
# The snapshot changes with every write to the server.
_VERSION = (
    "SELECT concat_ws(' ', current_user, current_database(), pg_postmaster_start_time(), txid_current_snapshot())"
)
_TABLES = """
SELECT c.oid::int8 AS id, concat_ws('.', CASE WHEN NOT pg_table_is_visible(c.oid) THEN nspname END, relname) AS name,
    format('%I.%I', nspname, relname) AS sql, relkind NOT IN ('r', 'p') AS is_view,
    relkind IN ('v', 'f') OR relrowsecurity AS is_computed, c.oid IN (SELECT inhrelid FROM pg_inherits) AS is_part
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND nspname !~ '^pg_' AND nspname <> 'information_schema'
    AND has_schema_privilege(n.oid, 'USAGE') AND has_any_column_privilege(c.oid, 'SELECT')
ORDER BY 2"""
_NAMES = """ARRAY(SELECT attname::text FROM unnest({0}key) WITH ORDINALITY k(number, place)
    JOIN pg_attribute ON attrelid = {0}relid AND attnum = number ORDER BY place)""".format
_KEYS = f"""
SELECT conrelid::int8 AS child, confrelid::int8 AS parent, {_NAMES("con")} AS columns, {_NAMES("conf")} AS targets
FROM pg_constraint WHERE contype IN ('p', 'f') ORDER BY conkey, conname"""
_COLUMNS = """
WITH RECURSIVE typed AS (
    SELECT attnum, attname, atttypid AS type, atttypmod AS modifier FROM pg_attribute
    WHERE attrelid = {} AND attnum > 0 AND NOT attisdropped AND has_column_privilege(attrelid, attnum, 'SELECT')
    UNION ALL
    SELECT attnum, attname, typbasetype, typtypmod FROM typed JOIN pg_type t ON t.oid = type AND typtype = 'd')
SELECT attname::text AS name, quote_ident(attname) AS sql, typname::text AS type, modifier
FROM typed JOIN pg_type t ON t.oid = type AND typtype <> 'd' ORDER BY attnum""".format
_AS_THEY_ARE = re.compile(r"_?(bool|int[248]|float[48]|text|varchar|bytea)|interval|numeric|_(date|timestamp(tz)?)")


class Server:
    """One connection. No message or version of it holds the URL's password."""

    def __init__(self, url: str, stack: contextlib.ExitStack) -> None:
        self.name, secrets = split_password(url)
        self._driver = import_extra("adbc_driver_postgresql.dbapi", "postgres", f"{self.name} is a PostgreSQL database")
        place, _, options = self.name.partition("://")[2].partition("?")
        address = f"postgresql://{place}?{'&'.join(filter(None, [*_DEFAULTS, options, *secrets]))}"
        with self._refusing(self.name, f"Check the URL, and that the server is running. {PASSWORD_ADVICE}"):
            self._connection = stack.enter_context(self._driver.connect(address, autocommit=True))
            with self._connection.cursor() as cursor:
                for statement in _BEGIN:
                    cursor.execute(statement)
        (self._version,) = self.rows(_VERSION)
        self.tables = {table["name"]: table for table in self.rows(_TABLES)}

    def version(self, table: str) -> object:
        """A view or a policy may depend on the clock, and a foreign table on another server."""
        return [self.name, table, uuid.uuid4().hex if self.tables[table]["is_computed"] else self._version]

    def declared(self) -> dict[str, Declared]:
        """The tables that the role may read. A partition's rows are in its parent."""
        names = {table["id"]: name for name, table in self.tables.items() if not table["is_part"]}
        found = {name: Declared(is_view=self.tables[name]["is_view"]) for name in names.values()}
        for key in self.rows(_KEYS):
            if key["child"] in names and not key["parent"]:
                found[names[key["child"]]].pkey = key["columns"]
            elif key["child"] in names and key["parent"] in names:
                found[names[key["child"]]].links += [DeclaredLink(key["columns"], names[key["parent"]], key["targets"])]
        return found

    def rows(self, sql: str) -> list[dict[str, Any]]:
        return [row for batch in self.batches(sql, self.name) for row in batch.to_pylist()]

    def batches(self, sql: str, where: str) -> Iterator[pa.Table]:
        with self._refusing(where, "Nothing of it was kept; try again."), self._connection.cursor() as cursor:
            reader = cursor.execute(sql).fetch_record_batch()
            yield reader.schema.empty_table()
            yield from map(pa.table, reader)

    @contextlib.contextmanager
    def _refusing(self, where: str, remedy: str) -> Iterator[None]:
        try:
            yield
        except (self._driver.Error, pa.ArrowException, OSError) as error:
            cause = " ".join(re.split(r"Query was|SQLSTATE", str(error))[0].split())[:400].rstrip(".")
            raise RelboxError(f"{where}: PostgreSQL could not be read ({cause}). {remedy}") from None


class PostgresTable(TableSource):
    def __init__(self, server: Server, table: str, spec: TableSpec) -> None:
        super().__init__(f"{server.name}: {table}")
        if table not in server.tables:
            raise RelboxError(
                f"{server.name}: it has no table {table!r} that this role may read; set `table`. "
                f"{hint(table, server.tables)}"
            )
        self._server, self._table, self._spec = server, table, spec
        self._relation = server.tables[table]["sql"]
        # This takes the table's lock. A TRUNCATE, which snapshots do not hide, then has to wait.
        server.rows(f"SELECT 1 FROM {self._relation} LIMIT 0")

    def version(self) -> object:
        return self._server.version(self._table)

    def batches(self) -> Iterator[pa.Table]:
        columns = self._server.rows(_COLUMNS(self._server.tables[self._table]["id"]))
        if self._spec.columns and not (self._spec.derived or self._spec.known_at):
            wanted = {folded(column) for _, column in self._spec.mentions()}
            if wanted <= {folded(column["name"]) for column in columns}:
                columns = [column for column in columns if folded(column["name"]) in wanted]
        names = column_names(self.name, [column["name"] for column in columns])
        select = f"SELECT {', '.join(_selected(c['sql'], c['type']) for c in columns)} FROM {self._relation}"
        for batch in self._server.batches(select, self.name):
            values = (
                _number(cells, column["modifier"]) if column["type"] in ("numeric", "money") else cells
                for column, cells in zip(columns, batch.columns, strict=True)
            )
            yield pa.table(list(values), names)


def _selected(column: str, kind: str) -> str:
    """The driver gives the bytes of a type that it does not know, such as uuid, so those are asked for as text."""
    if kind in ("date", "timestamp", "timestamptz"):
        return f"CASE WHEN isfinite({column}) THEN {column} END"
    return column if _AS_THEY_ARE.fullmatch(kind) else f"{column}::{'numeric' if kind == 'money' else 'text'}"


def _number(text: pa.ChunkedArray, modifier: int) -> pa.ChunkedArray:
    """The driver gives `numeric` as text. It stays exact if its declared digits fit a decimal."""
    import pyarrow.compute as pc  # Slow to import, and a cached database needs none of it.

    precision, scale = divmod(modifier - 4, 2**16)
    text = text.cast(pa.string())
    if not 0 <= scale <= precision <= 38:
        return text.cast(pa.float64())
    return pc.if_else(pc.equal(text, "nan"), None, text).cast(pa.decimal128(precision, scale))
