"""The parts of a parsed question, and the error that points at one of its words."""

from collections.abc import Iterator
from dataclasses import dataclass

from relbox.core.errors import RelboxError


@dataclass(frozen=True)
class Word:
    """A name or a keyword, and the characters of the question that spell it."""

    text: str
    start: int
    end: int


class QuestionError(Exception):
    """A fault at one word. `located` makes the message for the user."""

    def __init__(self, word: Word, message: str) -> None:
        super().__init__(message)
        self.word = word

    def located(self, question: str) -> RelboxError:
        line = "".join(letter if letter.isprintable() else " " for letter in question)
        marker = " " * self.word.start + "^" * max(1, self.word.end - self.word.start)
        return RelboxError(f"{self}\n  {line}\n  {marker}")


@dataclass(frozen=True)
class Column:
    table: Word
    word: Word
    is_star: bool = False


@dataclass(frozen=True)
class Constant:
    word: Word
    value: str | int | float | bool


@dataclass(frozen=True)
class Operation:
    word: Word
    """The operator in capitals, such as `+`, `AND`, `IS NULL` or `STARTS WITH`."""
    operands: tuple["Value", ...]


@dataclass(frozen=True)
class Aggregate:
    word: Word
    """The function in capitals."""
    value: "Value"
    via: Column | None
    where: "Value | None"
    start: int | None
    """The window leaves out its start and includes its end. None is the start of the data."""
    end: int
    unit: str
    """In the singular."""


Value = Column | Constant | Operation | Aggregate


@dataclass(frozen=True)
class Question:
    target: Value
    top: int | None
    """How many items to recommend, if the question says RANK."""
    classify: bool
    new: bool
    """Whether it says FOR EACH NEW."""
    entity_table: Word
    entity_key: Word | None
    where: Value | None

    @property
    def per_event(self) -> bool:
        return self.new or not aggregates(self.target)


def parts(value: Value | None, *, in_aggregates: bool = False) -> Iterator[Value]:
    """The value and all that it is made of."""
    if value is None:
        return
    yield value
    inner: tuple[Value | None, ...] = value.operands if isinstance(value, Operation) else ()
    if isinstance(value, Aggregate) and in_aggregates:
        inner = (value.value, value.via, value.where)
    for each in inner:
        yield from parts(each, in_aggregates=in_aggregates)


def aggregates(value: Value | None) -> list[Aggregate]:
    return [part for part in parts(value) if isinstance(part, Aggregate)]


def columns(value: Value | None, *, in_aggregates: bool = False) -> list[Column]:
    return [part for part in parts(value, in_aggregates=in_aggregates) if isinstance(part, Column)]
