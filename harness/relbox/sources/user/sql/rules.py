"""What a user's SQL may contain, judged from its parse tree before it runs."""

import json
from collections.abc import Collection, Iterator
from typing import Any

from relbox.core.errors import RelboxError
from relbox.sources.user.spec.names import hint
from relbox.sources.user.sql.engine import SqlEngine, literal

Node = dict[str, Any]

_GENERATORS = {"range", "generate_series", "unnest", "json_each", "json_tree"}
_UNREPEATABLE = {
    *("random", "setseed", "uuid", "uuidv4", "uuidv7", "gen_random_uuid", "nextval", "getenv", "current_setting"),
    *("now", "today", "ago", "current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"),
    *("get_current_time", "get_current_timestamp", "current_localtime", "current_localtimestamp"),
    *("transaction_timestamp", "pg_conf_load_time", "pg_postmaster_start_time", "txid_current", "current_query"),
    *("current_query_id", "current_transaction_id", "current_connection_id"),
}
_CLOCK_WORDS = {"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"}
_ORDER_FREE = {"count", "count_star", "count_if", "min", "max", "bool_or", "bool_and", "coalesce", "not", "+", "-"}


def parse(engine: SqlEngine, sql: str, where: str) -> list[Node]:
    """Every node of one SELECT statement whose result depends on nothing but its tables."""
    try:
        tree = json.loads(engine.value(f"SELECT json_serialize_sql({literal(sql)})"))
    except RecursionError:
        raise RelboxError(f"{where}: the SQL is nested too deeply. Use IN (...) or a table for long lists.") from None
    if tree.get("error_type") == "parser":
        raise RelboxError(f'{where}: {tree["error_message"]}. Correct the SQL; quote unusual names as "like this".')
    if tree["error"] or len(tree["statements"]) != 1:
        raise RelboxError(
            f"{where}: expected one SELECT. A query may read only the declared tables, and write nothing."
        )
    nodes = list(_walk(tree))
    for word in (_functions(nodes) & _UNREPEATABLE) | (columns_used(nodes) & _CLOCK_WORDS):
        raise RelboxError(f"{where}: `{word}` differs from run to run. Use only the data and the anchor's time.")
    if any(node.get("function_name", "").lower() == "age" and _argument_count(node) == 1 for node in nodes):
        raise RelboxError(f"{where}: `age` of one time counts up to today, so it differs from run to run. Give it two.")
    if any(node.get("sample") for node in nodes):
        raise RelboxError(f"{where}: a SAMPLE differs from run to run. Filter on `hash(key) % 10 = 0` instead.")
    return nodes


def check_tables(nodes: list[Node], tables: Collection[str], where: str) -> None:
    subqueries = [entry["key"] for node in nodes if "cte_map" in node for entry in node["cte_map"]["map"]]
    known = {table.lower() for table in (*tables, *subqueries)}
    rule = "A query may read only the declared tables, and write nothing."
    for node in nodes:
        kind = node.get("type")
        if kind == "TABLE_FUNCTION" and (function := node["function"].get("function_name")) not in _GENERATORS:
            raise RelboxError(f"{where}: it calls {function}(). {rule} Declare that data in the database file.")
        if kind == "BASE_TABLE":
            table = ".".join(filter(None, (node["catalog_name"], node["schema_name"], node["table_name"])))
            if table.lower() not in known:
                raise RelboxError(f"{where}: {table!r} is not a declared table. {rule} {hint(table, tables)}")
        if kind == "SHOW_REF":
            raise RelboxError(f"{where}: it describes the engine's tables. {rule}")


def check_row_wise(nodes: list[Node], where: str) -> None:
    if sum("cte_map" in node for node in nodes) > 1 or any(node.get("class") == "WINDOW" for node in nodes):
        raise RelboxError(
            f"{where}: a window function or a subquery could carry later rows' values into earlier ones. "
            "Use only the columns of the same row."
        )


def tables_used(nodes: list[Node]) -> set[str]:
    return {node["table_name"].lower() for node in nodes if node.get("type") == "BASE_TABLE"}


def columns_used(nodes: list[Node]) -> set[str]:
    return {node["column_names"][0].lower() for node in nodes if node.get("class") == "COLUMN_REF"}


def may_read(nodes: list[Node], columns: Collection[str]) -> list[str]:
    """Those of a table's columns that the SQL names anywhere, or all if it takes columns by pattern or by position."""
    words: set[str] = set()
    for node in nodes:
        unnamed = node.get("class") == "POSITIONAL_REFERENCE" or node.get("ref_type") == "NATURAL"
        if unnamed or node.get("columns") is True or node.get("column_name_alias"):
            return list(columns)
        values = (part for value in node.values() for part in (value if isinstance(value, list) else [value]))
        words.update(value.lower() for value in values if isinstance(value, str))
    return [column for column in columns if column.lower() in words]


def ignores_row_order(nodes: list[Node]) -> bool:
    """Whether threads cannot change the result, as they can a sum of floats or a choice among ties."""
    picks = any(node.get("class") == "WINDOW" or node.get("distinct_on_targets") or "limit" in node for node in nodes)
    return not picks and all(word in _ORDER_FREE or word.startswith("to_") for word in _functions(nodes))


def _argument_count(call: Node) -> int:
    """In `x.age()`, the first argument stands where a schema would. DuckDB 2 renamed `children` to `arguments`."""
    return len(call["arguments" if "arguments" in call else "children"]) + (call["schema"] not in ("", "main"))


def _functions(nodes: list[Node]) -> set[str]:
    return {node["function_name"].lower() for node in nodes if "function_name" in node}


def _walk(tree: object) -> Iterator[Node]:
    pending = [tree]
    while pending:
        value = pending.pop()
        if isinstance(value, dict):
            yield value
            pending += value.values()
        elif isinstance(value, list):
            pending += value
