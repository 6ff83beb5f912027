"""SQL for a question's constants and operators, each with its type, so that a mismatch is named at once."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from relbox.sources.user.ask.question import Constant, Operation, QuestionError, Value
from relbox.sources.user.labels.schedule import in_utc
from relbox.sources.user.sql.engine import is_number, is_time, literal

Kind = Literal["a number", "text", "a time", "true or false", "a list or a record"]
_TEXT_FUNCTIONS = {"CONTAINS": "contains", "STARTS WITH": "starts_with", "ENDS WITH": "ends_with"}


@dataclass(frozen=True)
class Sql:
    text: str
    kind: Kind


def kind_of(duckdb_type: str) -> Kind:
    if is_number(duckdb_type):
        return "a number"
    if is_time(duckdb_type):
        return "a time"
    if duckdb_type.endswith("]") or duckdb_type.startswith(("STRUCT", "MAP")):
        return "a list or a record"
    return "true or false" if duckdb_type == "BOOLEAN" else "text"


def constant(node: Constant) -> Sql:
    if isinstance(node.value, str):
        return Sql(literal(node.value), "text")
    return Sql(str(node.value), "true or false" if isinstance(node.value, bool) else "a number")


def expect(node: Value, sql: Sql, kind: Kind) -> str:
    """The SQL of a value that must be of this kind. Truth counts as 1 and 0, and text may spell a time."""
    if sql.kind == kind:
        return sql.text
    if (sql.kind, kind) == ("true or false", "a number"):
        return f"CAST({sql.text} AS INTEGER)"
    if kind == "a time" and isinstance(node, Constant) and isinstance(node.value, str):
        try:
            return literal(in_utc(datetime.datetime.fromisoformat(node.value)))
        except (ValueError, OverflowError):
            raise QuestionError(node.word, "Expected a time such as '2024-01-31'.") from None
    advice = " Put it in quotes." if kind == "text" and isinstance(node, Constant) else ""
    raise QuestionError(node.word, f"This is {sql.kind}, where the question needs {kind}.{advice}")


def operation(node: Operation, operands: Sequence[Sql]) -> Sql:
    operator = node.word.text

    def as_kind(kind: Kind) -> list[str]:
        return [expect(each, sql, kind) for each, sql in zip(node.operands, operands, strict=True)]

    if operator in ("+", "-", "*", "/"):
        # In doubles, so that nothing overflows. A division by zero gives no value.
        *left, right = (f"CAST({number} AS DOUBLE)" for number in as_kind("a number"))
        right = f"nullif({right}, 0)" if operator == "/" else right
        return Sql(f"({' '.join([*left, operator, right])})", "a number")
    if operator in ("AND", "OR", "NOT"):
        *left, right = as_kind("true or false")
        test = " ".join([*left, operator, right])
    elif operator == "IS NULL":
        test = f"{operands[0].text} IS NULL"
    elif operator == "LIKE" or operator in _TEXT_FUNCTIONS:
        text, pattern = (f"CAST({each} AS VARCHAR)" for each in as_kind("text"))
        test = f"{text} LIKE {pattern}" if operator == "LIKE" else f"{_TEXT_FUNCTIONS[operator]}({text}, {pattern})"
    else:
        first, *others = as_kind(_compared_as(node, operands))
        test = f"{first} IN ({', '.join(others)})" if operator == "IN" else f"{first} {operator} {others[0]}"
    return Sql(f"({test})", "true or false")


def _compared_as(node: Operation, operands: Sequence[Sql]) -> Kind:
    """The kind of the first operand that is no constant, so that the constant is the one to be blamed."""
    kinds = [sql.kind for each, sql in zip(node.operands, operands, strict=True) if not isinstance(each, Constant)]
    kind = next(iter(kinds), operands[0].kind)
    if kind == "a list or a record":
        raise QuestionError(node.word, "Lists and records cannot be compared.")
    return "a number" if kind == "true or false" and any(sql.kind == "a number" for sql in operands) else kind
