"""A question as an English sentence, for readers who do not know the query language."""

from relbox.sources.user.ask.question import Aggregate, Column, Constant, Operation, Value
from relbox.sources.user.ask.syntax import parse

_OPERATORS = {
    "=": "is",
    "!=": "is not",
    "<": "is below",
    "<=": "is at most",
    ">": "is above",
    ">=": "is at least",
    "+": "plus",
    "-": "minus",
    "*": "times",
    "/": "divided by",
    "LIKE": "is like",
}
_FUNCTIONS = {
    "SUM": "the total",
    "AVG": "the average",
    "MIN": "the lowest",
    "MAX": "the highest",
    "COUNT": "the number of values of",
    "COUNT_DISTINCT": "the number of different values of",
    "FIRST": "the first",
    "LAST": "the last",
    "LIST_DISTINCT": "the values of",
}
_TESTS = {
    "AND",
    "OR",
    "NOT",
    "IS NULL",
    "IN",
    "LIKE",
    "CONTAINS",
    "STARTS WITH",
    "ENDS WITH",
    "=",
    "!=",
    "<",
    "<=",
    ">",
    ">=",
}


def question_in_words(text: str, entity_table: str) -> str:
    question = parse(text)
    target = _words(question.target)
    if isinstance(question.target, Operation) and question.target.word.text in _TESTS:
        target = f"the chance that {target}"
    elif question.top:
        target = f"the {question.top} likeliest of {target}"
    chosen = f" for which {_words(question.where)}" if question.where else ""
    return f"For each {'new ' * question.per_event}row of {entity_table}{chosen}: {target}."


def _words(node: Value) -> str:
    if isinstance(node, Column):
        return f"{node.word.text} of {node.table.text}"
    if isinstance(node, Constant):
        return f'"{node.value}"' if isinstance(node.value, str) else str(node.value).lower()
    return _aggregate(node) if isinstance(node, Aggregate) else _operation(node)


def _operation(node: Operation) -> str:
    operator = node.word.text
    first, *others = (f"({_words(each)})" if _needs_brackets(each, node) else _words(each) for each in node.operands)
    if operator == "IS NULL":
        return f"{first} is missing"
    if operator == "IN":
        return f"{first} is one of {', '.join(others)}"
    if not others:
        return f"it is not so that {first}" if operator == "NOT" else f"minus {first}"
    return f"{first} {_OPERATORS.get(operator, operator.lower())} {others[0]}"


def _needs_brackets(inner: Value, outer: Operation) -> bool:
    if not isinstance(inner, Operation):
        return False
    if inner.word.text in ("AND", "OR"):
        return inner.word.text != outer.word.text
    return outer.word.text not in _TESTS


def _aggregate(node: Aggregate) -> str:
    if isinstance(node.value, Column) and node.value.is_star:
        subject = f"the number of {node.value.table.text}"
    else:
        subject = f"{_FUNCTIONS[node.word.text]} {_words(node.value)}"
    subject += f" by {node.via.word.text}" if node.via else ""
    subject += f" (where {_words(node.where)})" if node.where else ""
    return f"{subject} {_window(node)}"


def _window(node: Aggregate) -> str:
    def length(count: int) -> str:
        return node.unit if abs(count) == 1 else f"{abs(count)} {node.unit}s"

    if node.start is None:
        return f"until {abs(node.end)} {node.unit}s ago" if node.end else "so far"
    if not node.start or not node.end:
        return f"in the next {length(node.end)}" if node.end else f"in the last {length(node.start)}"
    return f"between {abs(node.start)} and {abs(node.end)} {node.unit}s {'from now' if node.end > 0 else 'ago'}"
