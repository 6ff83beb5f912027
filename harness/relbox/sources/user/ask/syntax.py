"""From a question's text to its parts. It knows nothing of the database."""

import functools
import math
import re
from pathlib import Path
from typing import Any

import lark
from lark import Token

from relbox.core.errors import RelboxError
from relbox.core.spelling import nearest
from relbox.sources.user.ask.question import (
    Aggregate,
    Column,
    Constant,
    Operation,
    Question,
    QuestionError,
    Value,
    Word,
    columns,
)
from relbox.sources.user.spec import limits

DEFAULT_TOP = 10
_MAX_BOUND = 1_000_000
_MAX_DEPTH = 60
_SPELLINGS = {"==": "=", "<>": "!=", "STARTS": "STARTS WITH", "ENDS": "ENDS WITH"}
_CHOICES = {
    "FUNCTION": ("SUM", "AVG", "MIN", "MAX", "COUNT", "COUNT_DISTINCT", "FIRST", "LAST", "LIST_DISTINCT"),
    "UNIT": ("minutes", "hours", "days", "weeks", "months", "quarters", "years"),
}
_DESCRIPTIONS = {
    "COLUMN": "TABLE.COLUMN",
    "TABLE": "a table",
    "STRING": "'text'",
    "NUMBER": "a number",
    "FUNCTION": "an aggregate such as SUM",
    "UNIT": "a unit such as days",
    "COMPARISON": "a comparison such as =",
    "LPAR": "(",
    "RPAR": ")",
    "COMMA": "a comma",
    "$END": "the end of the question",
}
# These can follow almost any value, so listing them would bury the word that is missing.
_OPERATORS = {"PLUS", "MINUS", "STAR", "SLASH", "AND", "OR", "NOT", "IS", "IN", "LIKE", "CONTAINS", "STARTS", "ENDS"}


def parse(text: str) -> Question:
    """Raises `RelboxError`, which points at the word at fault."""
    if len(text) > limits.MAX_QUESTION_LENGTH:
        raise RelboxError(f"A question has at most {limits.MAX_QUESTION_LENGTH:,} characters. Write the task in SQL.")
    try:
        if unusable := re.search(r"[\0\ud800-\udfff]", text):
            raise QuestionError(Word("", *unusable.span()), "The question holds something that is no character.")
        tree = _parser().parse(text)
        depths: dict[int, int] = {}
        for node in tree.iter_subtrees():
            depths[id(node)] = 1 + max(depths.get(id(child), 0) for child in node.children)
        if depths[id(tree)] > _MAX_DEPTH:
            raise RelboxError("The question is nested too deeply. Use IN (...) for a long list of values.")
        return _Parts().transform(tree)
    except lark.UnexpectedInput as error:
        raise _unexpected(text, error).located(text) from None
    except lark.exceptions.VisitError as error:
        if not isinstance(error.orig_exc, QuestionError):
            raise
        raise error.orig_exc.located(text) from None
    except QuestionError as error:
        raise error.located(text) from None


def tables_named(text: str) -> set[str]:
    question = parse(text)
    named = [column for value in (question.target, question.where) for column in columns(value, in_aggregates=True)]
    return {question.entity_table.text, *(column.table.text for column in named)}


@functools.cache
def _parser() -> lark.Lark:
    return lark.Lark(Path(__file__).with_name("grammar.lark").read_text(), start="question", parser="lalr")


def _unexpected(text: str, error: Any) -> QuestionError:
    at_end = getattr(error, "token", None) is not None and error.token.type == "$END"
    start = len(text.rstrip()) if at_end else error.pos_in_stream
    # Keywords need no space after them, so the fault may have been noticed in the middle of a word.
    while not at_end and start and text[start - 1 : start + 1].isalpha():
        start -= 1
    found = next(iter(re.findall(r"^[\w.]+|^.", text[start:].strip(), re.DOTALL)), "")
    accepted = error.interactive_parser.accepts()
    keywords = [word for kind in accepted for word in _CHOICES.get(kind, [kind] * (kind not in _DESCRIPTIONS))]
    expected = sorted(_DESCRIPTIONS.get(kind, kind) for kind in accepted - _OPERATORS - {"TRUE", "FALSE"} or accepted)
    message = f"The question has {found!r} where it needs" if found else "The question ends where it needs"
    message += f" {', '.join(expected[:-1])}{' or ' * (len(expected) > 1)}{expected[-1]}."
    if found in ("'", '"', "`"):
        message += " Close the quote."
    elif found and (near := nearest(found, set(keywords) - {"PLUS", "MINUS", "STAR", "SLASH"})):
        message += f" Did you mean {near}?"
    return QuestionError(Word(found, start, start + len(found)), message)


def _word(token: Any, text: str | None = None) -> Word:
    return Word(text or _SPELLINGS.get(token.upper(), token.upper()), token.start_pos, token.end_pos)


def _unquoted(text: str) -> str:
    return text[1:-1].replace(text[0] * 2, text[0]) if text[0] in "'\"`" else text


def _negated(negation: Token | None, value: Operation) -> Operation:
    return Operation(_word(negation), (value,)) if negation else value


def _whole(token: Token, largest: int) -> int:
    if not token.isdigit() or int(token) > largest:
        raise QuestionError(_word(token), f"Expected a whole number up to {largest:,}.")
    return int(token)


@lark.v_args(inline=True)
class _Parts(lark.Transformer[Token, Question]):
    """A method for each rule of the grammar."""

    def question(
        self, target: Value, ranking: int | None, new: Token | None, entity: Column | Word, where: Value | None
    ) -> Question:
        table, key = (entity.table, entity.word) if isinstance(entity, Column) else (entity, None)
        return Question(target, ranking or None, ranking == 0, bool(new), table, key, where)

    def ranking(self, top: Token | None) -> int:
        if top and not _whole(top, limits.MAX_RECOMMENDED):
            raise QuestionError(_word(top), "Ask for at least one item.")
        return int(top or DEFAULT_TOP)

    def classify(self, _: Token) -> int:
        return 0

    def operation(self, left: Value, operator: Token, right: Value) -> Operation:
        return Operation(_word(operator), (left, right))

    def prefix(self, operator: Token, value: Value) -> Value:
        if operator == "-" and isinstance(value, Constant) and not isinstance(value.value, str | bool):
            return Constant(value.word, -value.value)
        return Operation(_word(operator), (value,))

    def is_null(self, value: Value, negation: Token | None, null: Token) -> Operation:
        return _negated(negation, Operation(_word(null, "IS NULL"), (value,)))

    def is_in(self, value: Value, negation: Token | None, operator: Token, *choices: Value) -> Operation:
        return _negated(negation, Operation(_word(operator), (value, *choices)))

    def matches(self, value: Value, negation: Token | None, operator: Token, pattern: Value) -> Operation:
        return _negated(negation, Operation(_word(operator), (value, pattern)))

    def number(self, token: Token) -> Constant:
        if not math.isfinite(float(token)):
            raise QuestionError(_word(token), "This number is too large.")
        return Constant(_word(token), int(token) if token.isdigit() else float(token))

    def text(self, token: Token) -> Constant:
        return Constant(_word(token), _unquoted(token))

    def truth(self, token: Token) -> Constant:
        return Constant(_word(token), token.upper() == "TRUE")

    def aggregate(
        self,
        function: Token,
        value: Value,
        via: Column | None,
        where: Value | None,
        start: float,
        end: float,
        unit: Token | None,
    ) -> Aggregate:
        if start >= end or end == math.inf:
            raise QuestionError(_word(function), "A window is a start and a later, finite end, such as 0, 30.")
        first = None if start == -math.inf else int(start)
        return Aggregate(_word(function), value, via, where, first, int(end), (unit or "day").lower().rstrip("s"))

    def bound(self, minus: Token | None, size: Token) -> float:
        return (math.inf if size.type == "INF" else _whole(size, _MAX_BOUND)) * (-1 if minus else 1)

    def column(self, token: Any) -> Column:
        table = re.findall(r'^(?:"(?:[^"]|"")+"|`(?:[^`]|``)+`|\w+)', token)[0]
        column, dot = token[len(table) + 1 :], token.start_pos + len(table)
        return Column(
            Word(_unquoted(table), token.start_pos, dot), Word(_unquoted(column), dot + 1, token.end_pos), column == "*"
        )

    def table(self, token: Token) -> Word:
        return _word(token, _unquoted(token))
