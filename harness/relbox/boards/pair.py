"""Two rows of a board side by side, on every task that both have finished."""

from dataclasses import replace

from relbox.boards.assembly import read_results
from relbox.boards.choices import Choices
from relbox.boards.comparable import comparable, split_by_seal
from relbox.boards.entrants import choose_tasks, choose_version, versions_by_row
from relbox.boards.runs import Note, refusal
from relbox.boards.scores import Score, score_of
from relbox.boards.wording import listing


def pair(a: str, b: str, choices: Choices) -> tuple[list[tuple[Score, Score]], list[Note]]:
    """`a` and `b` are names of rows, or labels. Only scores that may share a board are paired."""
    notes: list[Note] = []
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
    tasks = choose_tasks(chosen, replace(choices, cover="shared"))
    first, second = (choose_version(versions, tasks) for versions in chosen)
    shared = sorted(first.finished.keys() & second.finished.keys())
    if not shared:
        raise refusal(f"{a} and {b} have no finished task in common.", notes)
    return [(score_of(first, task), score_of(second, task)) for task in shared], notes
