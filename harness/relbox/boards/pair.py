"""Two rows of a board side by side, on every task that both have finished."""

from dataclasses import dataclass, replace

from relbox.boards.assembly import read_results
from relbox.boards.choices import Choices
from relbox.boards.comparable import comparable, split_by_seal
from relbox.boards.entrants import Versions, choose_tasks, choose_version, versions_by_row
from relbox.boards.explanations import Explainer, on_trust
from relbox.boards.runs import Note, refusal
from relbox.boards.scores import Score, score_of
from relbox.boards.significance import sign_test, sign_test_in_words
from relbox.boards.wording import count, listing
from relbox.core.errors import RelboxError
from relbox_sdk.metrics import METRICS


@dataclass(frozen=True)
class TaskDifference:
    a: Score
    b: Score
    low: float | None = None
    """The 95% interval of `difference`. None where the predictions or the labels are not at hand."""
    high: float | None = None

    @property
    def task(self) -> str:
        return self.a.task

    @property
    def difference(self) -> float:
        """A's score minus B's."""
        return self.a.score - self.b.score

    @property
    def clearly_better(self) -> str | None:
        """The better method, if the interval leaves out 0."""
        if self.low is None or self.high is None or self.low <= 0 <= self.high:
            return None
        return (self.a if (self.low > 0) == METRICS[self.a.metric].higher_is_better else self.b).method


@dataclass(frozen=True, kw_only=True)
class Pair:
    a: str
    b: str
    tasks: list[TaskDifference]
    notes: list[Note]

    @property
    def won(self) -> int:
        """The tasks on which A has the better score."""
        return sum(each.a.error < each.b.error for each in self.tasks)

    @property
    def lost(self) -> int:
        return sum(each.a.error > each.b.error for each in self.tasks)

    @property
    def p_value(self) -> float:
        """Of the two-sided sign test over the tasks."""
        return sign_test(self.won, self.lost)

    @property
    def verdict(self) -> str:
        won, lost = self.won, self.lost
        text = f"{self.a} beats {self.b} on {count(won, 'task')}, loses on {lost} and ties on "
        text += f"{len(self.tasks) - won - lost}. {sign_test_in_words(won, lost)}"
        if clear := [each.clearly_better for each in self.tasks if each.low is not None]:
            text += f" By the intervals, {self.a} is clearly better on {count(clear.count(self.a), 'task')}"
            text += f" and {self.b} on {clear.count(self.b)}."
        return text


def pair(a: str, b: str, choices: Choices) -> Pair:
    """Without intervals, which need the tasks' labels. Only scores that may share a board are paired."""
    notes: list[Note] = []
    rows = _named_rows(a, b, choices, notes)
    tasks = choose_tasks(rows, replace(choices, cover="shared"))
    first, second = entrants = [choose_version(versions, tasks) for versions in rows]
    shared = frozenset(first.finished.keys() & second.finished.keys())
    # With nothing to pair, the notes say what each row lacks.
    explainer = Explainer(rows, shared or choose_tasks(rows, replace(choices, cover="all")), choices.folder)
    for entrant, versions in zip(entrants, rows, strict=True):
        notes.extend(explainer.on_method(entrant, versions))
    if not shared:
        raise refusal(f"{a} and {b} have no finished task in common.", notes)
    if unpaired := explainer.kind_of.keys() - shared:
        notes.append(
            Note(f"Left out {count(len(unpaired), 'task')} that one of the two has not finished: {listing(unpaired)}.")
        )
    scores = {entrant.name: [score_of(entrant, task) for task in sorted(shared)] for entrant in entrants}
    notes.extend(on_trust(scores))
    return Pair(a=first.name, b=second.name, tasks=list(map(TaskDifference, *scores.values())), notes=notes)


def _named_rows(a: str, b: str, choices: Choices, notes: list[Note]) -> list[Versions]:
    """`a` and `b` are names of rows, or labels."""
    found = read_results(choices, notes)
    # A row's name may add to the run's, as in `lightgbm (published)`.
    names = {a, b, a.rpartition(" (")[0], b.rpartition(" (")[0]}
    theirs = [run for run in found if run.name in names or run.label in (a, b)]
    shown = theirs and comparable(split_by_seal(theirs, choices, notes)[0], choices, notes)
    rows = versions_by_row(shown, choices, notes)
    chosen = []
    for name in (a, b):
        named = [row for row in rows if row[0].name == name] or [row for row in rows if row[0].any_run.label == name]
        if len(named) != 1:
            known = [row[0].name for row in rows] + [run.name for run in found]
            raise refusal(f"`{name}` must name one row that can be compared; there are {listing(known, 30)}.", notes)
        chosen += named
    if chosen[0] is chosen[1]:
        raise RelboxError(f"Both names stand for {chosen[0][0].name}; give two different rows.")
    return chosen
