"""From a results folder to its boards, with a note on everything that was chosen or left out."""

import contextlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from relbox.boards import paper as published
from relbox.boards.choices import Choices
from relbox.boards.comparable import asked_for, comparable, split_by_seal
from relbox.boards.entrants import (
    Entrant,
    Versions,
    choose_tasks,
    choose_version,
    kinds_taken,
    only_on,
    own_kinds,
    types_run,
    versions_by_row,
)
from relbox.boards.explanations import Explainer, on_trust
from relbox.boards.ranking import ANCHOR, Board, rank
from relbox.boards.relarena import read_relarena
from relbox.boards.runs import PER_ENTITY, BoardRun, Note, from_stored, is_possible, kinds_text, refusal
from relbox.boards.scores import Score, score_of
from relbox.boards.wording import count, listing, score_texts
from relbox.core.declaration import called_with
from relbox.core.errors import RelboxError
from relbox.records.store import read_runs

FEW_TASKS = 10


@dataclass(frozen=True, kw_only=True)
class Leaderboard:
    models: Board
    all: Board
    """Models and systems."""
    tasks: list[str]
    scores: dict[str, list[Score]]
    """Each ranked method's scores, in the order of `tasks`."""
    entrants: list[Entrant]
    """Ranked or not."""
    notes: list[Note]
    name: str = ""
    """Empty for the main leaderboard. Otherwise `unsealed`, or its kinds of task joined by `+`."""
    apart: list["Leaderboard"] = field(default_factory=list)
    """What cannot join this one: other kinds of task, methods that take fewer kinds, and unsealed imports."""
    methods: list[Versions] = field(repr=False)
    choices: Choices = field(repr=False)

    @property
    def title(self) -> str:
        if self.name in ("", "unsealed"):
            return self.name and "Unsealed scores"
        return f"{kinds_text(self.name.split('+'))} tasks".capitalize()

    @property
    def distinct_boards(self) -> list[Board]:
        """Both boards only if there are both models and systems."""
        if len(self.models.rows) == len(self.all.rows):
            return [self.models]
        return [board for board in (self.models, self.all) if board.rows]

    @property
    def all_notes(self) -> list[Note]:
        """With what the leaderboards apart add, each under its title."""
        added = [(each.title, note) for each in self.apart for note in each.notes if note not in self.notes]
        return self.notes + [Note(f"{title}: {note.text}", note.command) for title, note in added]

    @property
    def runs(self) -> list[BoardRun]:
        return [run for scores in self.scores.values() for score in scores for run in score.runs]

    @cached_property
    def score_texts(self) -> dict[str, dict[float | None, str]]:
        """For each task, texts in which its different scores look different."""
        by_task = zip(self.tasks, zip(*self.scores.values(), strict=True), strict=True)
        return {
            task: score_texts(value for cell in cells for value in (cell.score, cell.default_score))
            for task, cells in by_task
        }

    def score_text(self, score: Score) -> str:
        return self.score_texts[score.task][score.score]

    def shares_beaten(self, board: Board) -> np.ndarray:
        """Tasks by the board's methods: the share of the task's other scores that each beats. A tie counts half."""
        errors = np.array([[score.error for score in self.scores[row.method]] for row in board.rows]).T
        return 0.5 + np.sign(errors[:, None, :] - errors[:, :, None]).sum(axis=2) / (2 * max(len(board.rows) - 1, 1))

    @cached_property
    def one_run_by_task(self) -> dict[str, BoardRun]:
        """Also of the tasks that are not ranked. A run with a record is preferred, since it says more."""
        runs = (run for versions in self.methods for version in versions for run in version.results)
        return {run.task: run for run in sorted(runs, key=lambda run: run.record is not None)}

    def tasks_of(self, kinds: Collection[str]) -> set[str]:
        return {task for task, run in self.one_run_by_task.items() if run.is_of(kinds)}

    def subset(self, tasks: Collection[str], name: str = "") -> "Leaderboard | None":
        """Ranked afresh on these tasks, which may let more methods in. None if no method can be ranked."""
        try:
            return _ranked(only_on(self.methods, tasks), self.choices, [], name)
        except RelboxError:
            return None


@called_with(Choices)
def leaderboard(choices: Choices) -> Leaderboard:
    """Rank the runs under `results`, those in the RelArena CSV files `imports` and, if `paper`, the published table.

    Raises `RelboxError` if there is nothing to rank.
    """
    notes: list[Note] = []
    shown, *others = split_by_seal(read_results(choices, notes), choices, notes)
    board = _ranked(versions_by_row(comparable(shown, choices, notes), choices, notes), choices, notes)
    for kinds in _kinds_apart(board):
        subset = board.subset(board.tasks_of(kinds), "+".join(kinds))
        if subset and all(subset.tasks != other.tasks for other in (board, *board.apart)):
            board.apart.append(subset)
    # Whoever asks for imported or published scores gets them, beside the sealed board if not on it.
    for unsealed in others:
        if any(result.source != "run" for result in unsealed):
            own_notes: list[Note] = []
            with contextlib.suppress(RelboxError):
                methods = versions_by_row(comparable(unsealed, choices, own_notes), choices, own_notes)
                board.apart.append(_ranked(methods, choices, own_notes, "unsealed"))
    return board


def _ranked(methods: list[Versions], choices: Choices, notes: list[Note], name: str = "") -> Leaderboard:
    tasks = choose_tasks(methods, choices)
    explainer = Explainer(methods, tasks, choices.folder)
    entrants = [choose_version(versions, tasks) for versions in methods]
    for entrant, versions in zip(entrants, methods, strict=True):
        notes.extend(explainer.on_method(entrant, versions))
    notes.extend(explainer.on_tasks())
    ranked = [entrant for entrant in entrants if entrant.finished.keys() >= tasks]
    if not ranked:
        raise refusal(f"No method has a score on each of the tasks ({listing(tasks)}).", notes)
    scores = {entrant.name: [score_of(entrant, task) for task in sorted(tasks)] for entrant in ranked}
    prefix, models = name and f"{name}-", [entrant for entrant in ranked if entrant.any_run.kind == "model"]
    everyone = rank(f"{prefix}all", ranked, scores)
    board = Leaderboard(
        models=everyone.named(f"{prefix}models")
        if len(models) == len(ranked)
        else rank(f"{prefix}models", models, scores),
        all=everyone,
        tasks=sorted(tasks),
        scores=scores,
        entrants=entrants,
        notes=notes,
        name=name,
        methods=methods,
        choices=choices,
    )
    notes.extend(map(Note, _caveats(board)))
    notes.extend(on_trust(scores))
    return board


def _kinds_apart(board: Leaderboard) -> list[list[str]]:
    """Each kind of task that the board lacks, and the kinds run by each method that does not take all of its own."""
    here = {kind for task in board.tasks for kind in board.one_run_by_task[task].kinds}
    wanted = {frozenset([kind]) for versions in board.methods for kind in types_run(versions) - here}
    wanted |= {own_kinds(versions) for versions in board.methods if here - kinds_taken(versions)}
    return sorted(map(sorted, wanted), key=lambda kinds: (PER_ENTITY in kinds, kinds))


def read_results(choices: Choices, notes: list[Note]) -> list[BoardRun]:
    """All that `choices` names and asks for, comparable or not."""
    found = _own_first(_own_results(choices.folder, notes), choices, notes)
    found += [result for path in choices.imports for result in read_relarena(Path(path))]
    found += published.read_paper() if choices.paper else []
    if not found:
        raise refusal(
            f"There are no runs in {choices.folder}. `relbox bench constant-global lightgbm` makes some, "
            "`--results DIR` names another folder, and `--paper` shows the published scores.",
            notes,
        )
    return asked_for(found, choices)


def _own_results(folder: Path, notes: list[Note]) -> list[BoardRun]:
    stored, problems = read_runs(folder)
    notes.extend(map(Note, problems))
    results = []
    for run in stored:
        record = run.record
        if record.status == "ok" and (record.test_score is None or not is_possible(record.metric, record.test_score)):
            notes.append(Note(f"Left out the damaged run {record.run_id}: its {record.metric} is {record.test_score}."))
        else:
            results.append(from_stored(run))
    return results


def _own_first(runs: list[BoardRun], choices: Choices, notes: list[Note]) -> list[BoardRun]:
    """A clone has the project's runs among its results. They only fill in other methods, on the user's tasks."""
    reference = choices.folder / "reference"
    own, shipped = list[BoardRun](), list[BoardRun]()
    for run in runs:
        (shipped if run.stored and reference in run.stored.folder.parents else own).append(run)
    pairs = {(run.name, run.task) for run in own}
    others = {run.task for run in shipped} - {run.task for run in own}
    if own and others and not (choices.tasks or choices.databases):
        notes.append(Note(f"Left out {count(len(others), 'task')} with runs only in {reference}: see `--results`."))
        shipped = [run for run in shipped if run.task not in others]
    return own + [run for run in shipped if (run.name, run.task) not in pairs]


def _caveats(board: Leaderboard) -> Iterator[str]:
    """What a reader must know to take the numbers for what they are."""
    rows, runs = board.all.rows, board.runs
    if len(rows) == 1:
        yield f"Elo needs two methods. Run another, such as {ANCHOR if board.all.anchor is None else 'lightgbm'}."
    else:
        if board.all.anchor is None:
            yield f"{ANCHOR} is not on this board, so the mean Elo is 1000, not that baseline's."
        if len(board.tasks) < FEW_TASKS:
            lack = " and has no interval" if rows[0].elo_low is None else ""
            yield f"With {count(len(board.tasks), 'task')}, Elo is rough{lack}: read each task's scores too."
        if swept := [method for each in board.distinct_boards for method in each.swept]:
            yield (
                f"The Elo gap just above {' and above '.join(dict.fromkeys(swept))} is a cautious guess: the methods "
                "below it lost every game to those above, so the fit adds one imaginary task on which all tie."
            )
    timed = [run for run in runs if run.total_seconds]
    machines = {(run.device, run.record and (run.record.hardware.cpu, run.record.hardware.cpus)) for run in timed}
    if len(machines) > 1:
        yield f"Times come from {len(machines)} kinds of hardware, so compare them with care."
