"""From a results folder to its two boards, with a note on everything that was chosen or left out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from relbox.boards import paper as published
from relbox.boards.comparable import MIXABLE, Choices, comparable
from relbox.boards.entrants import DEFAULT_FOLDER, Entrant, choose_entrants
from relbox.boards.ranking import ANCHOR, Board, Score, rank, score_of
from relbox.boards.relarena import read_relarena
from relbox.boards.runs import BoardRun, Note, from_record, is_possible
from relbox.boards.wording import count, listing
from relbox.core.errors import RelboxError
from relbox.records.store import read_records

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
    folder: Path

    @property
    def distinct_boards(self) -> list[Board]:
        """Both boards only if there are both models and systems."""
        if len(self.models.rows) == len(self.all.rows):
            return [self.models]
        return [board for board in (self.models, self.all) if board.rows]

    @property
    def runs(self) -> list[BoardRun]:
        return [run for scores in self.scores.values() for score in scores for run in score.runs]

    def share_beaten(self, score: Score) -> float:
        """The share of the task's other scores that this one beats, a tie counting half. 0.5 if there are none."""
        at = self.tasks.index(score.task)
        others = [scores[at].error for name, scores in self.scores.items() if name != score.method]
        return (
            sum((score.error < error) + (score.error <= error) for error in others) / (2 * len(others))
            if others
            else 0.5
        )


def leaderboard(
    results: str | Path = DEFAULT_FOLDER, *, imports: Sequence[str | Path] = (), paper: bool = False, **choices: Any
) -> Leaderboard:
    """Rank the runs under `results`, those in RelArena CSV files and, if `paper`, the published table.

    `choices` are the fields of `relbox.boards.comparable.Choices`. Raises `RelboxError` if there is nothing to rank.
    """
    folder, chosen = Path(results), Choices(**choices)
    if unknown := set(chosen.mix) - set(MIXABLE):
        raise RelboxError(f"Cannot mix {listing(unknown)}; choose from {listing(MIXABLE)}.")
    notes: list[Note] = []
    found = _own_results(folder, notes)
    found += [result for path in imports for result in read_relarena(Path(path))]
    found += published.read_paper() if paper else []
    if not found:
        raise _nothing_to_rank(
            f"There are no runs in {folder}. `relbox bench constant-global lightgbm` makes some, `--results DIR` "
            "names another folder, and `--paper` shows the published scores.",
            notes,
        )
    entrants, tasks = choose_entrants(comparable(found, chosen, notes), chosen, folder, notes)
    ranked = [entrant for entrant in entrants if entrant.finished.keys() >= set(tasks)]
    if not ranked:
        raise _nothing_to_rank(f"No method has a score on each of the tasks ({listing(tasks)}).", notes)
    scores = {entrant.name: [score_of(entrant, task) for task in tasks] for entrant in ranked}
    everyone, models = rank("all", ranked, scores), [entrant for entrant in ranked if entrant.any_run.kind == "model"]
    board = Leaderboard(
        models=everyone.named("models") if len(models) == len(ranked) else rank("models", models, scores),
        all=everyone,
        tasks=tasks,
        scores=scores,
        entrants=entrants,
        notes=notes,
        folder=folder,
    )
    notes.extend(map(Note, _caveats(board)))
    return board


def _own_results(folder: Path, notes: list[Note]) -> list[BoardRun]:
    records, problems = read_records(folder)
    notes.extend(map(Note, problems))
    results = []
    for record in records:
        if record.status == "ok" and (record.test_score is None or not is_possible(record.metric, record.test_score)):
            notes.append(Note(f"Left out the damaged run {record.run_id}: its {record.metric} is {record.test_score}."))
        else:
            results.append(from_record(record))
    return results


def _nothing_to_rank(reason: str, notes: list[Note]) -> RelboxError:
    return RelboxError("\n".join([reason, *(line for note in notes for line in note.lines())]))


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
        below = [each.rows[index].method for each in board.distinct_boards for index in each.unbounded_gaps]
        if below:
            yield (
                f"The size of the Elo gap just above {' and above '.join(dict.fromkeys(below))} means nothing: the "
                "methods below it lost every task to those above, which no finite gap fits."
            )
    if any(run.unisolated for run in runs):
        yield "No isolation: these runs used the local runtime, where nothing keeps a method from the test labels."
    if any(run.source == "published" for run in runs):
        yield published.CREDIT
    if any(run.source == "imported" and not run.data_fingerprint for run in runs):
        yield (
            f"RelArena's results were not run here. They count as the {published.PROFILE} profile on "
            f"{published.DATA_STATE} data, and their times leave out cached preprocessing."
        )
    timed = [run for run in runs if run.total_seconds]
    machines = {(run.device, run.record and (run.record.hardware.cpu, run.record.hardware.cpus)) for run in timed}
    if len(machines) > 1:
        yield f"Times come from {len(machines)} kinds of hardware, so compare them with care."
