"""The notes on what a board leaves out, with the commands that would complete it, and on how far to trust it."""

import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from os.path import normpath
from pathlib import Path

from relbox.boards import paper
from relbox.boards.choices import DEFAULT_FOLDER
from relbox.boards.comparable import UNSEALED
from relbox.boards.entrants import Entrant, Versions, kinds_taken, own_kinds
from relbox.boards.runs import KIND_TITLES, TASK_TYPES, BoardRun, Note, built_in_names, kinds_text
from relbox.boards.scores import Score
from relbox.boards.wording import count, listing
from relbox.records.record import config_words


class Explainer:
    def __init__(self, methods: list[Versions], tasks: frozenset[str], folder: Path) -> None:
        results = [result for versions in methods for version in versions for result in version.results]
        self.tasks, self.folder = tasks, folder
        self.kind_of = {result.task: TASK_TYPES[result.metric] for result in results}
        self.kinds = {kind for result in results if result.task in tasks for kind in result.kinds}
        self.relbench3_tasks = {result.task for result in results if result.data_state.startswith("relbench-3")}
        self.task_files = {
            result.task: normpath(folder / Path(result.record.task_file).expanduser())
            for result in sorted(results, key=lambda result: result.created)
            if result.record and result.record.task_file
        }

    def on_tasks(self) -> Iterator[Note]:
        dropped = self.kind_of.keys() - self.tasks
        for kind in sorted({self.kind_of[task] for task in dropped} - self.kinds):
            of_kind = {task for task in dropped if self.kind_of[task] == kind}
            dropped -= of_kind
            yield Note(
                f"Left out {count(len(of_kind), kinds_text([kind]) + ' task')}, a kind that only some methods have "
                f"run: {listing(of_kind)}. `--task-type {kind}` ranks that kind."
            )
        if dropped:
            yield Note(
                f"Left out {count(len(dropped), 'task')} that only some methods have finished: {listing(dropped)}. "
                "`--cover all` requires every task and prints the commands for what is missing."
            )

    def on_method(self, entrant: Entrant, versions: Versions) -> Iterator[Note]:
        name, newest, version, tasks = entrant.name, versions[0], entrant.any_run.version[:12], self.tasks
        if refused := self.kinds - kinds_taken(versions):
            titles = " or ".join(KIND_TITLES[kind] for kind in sorted(refused))
            yield Note(
                f"Left out {name}, which does not take {titles} tasks. "
                f"`--task-type {' '.join(sorted(own_kinds(versions)))}` ranks it."
            )
        elif missing := tasks - newest.finished.keys():
            lacks = f"has no score on {len(missing)} of the {count(len(tasks), 'task')} ({listing(missing)})"
            text = (
                f"{name} is ranked by an older version ({version}), because its newest {lacks}."
                if entrant.outdated
                else f"Left out {name}, {'whose newest version' if len(versions) > 1 else 'which'} {lacks}."
            )
            failed = [run for run in newest.results if run.task in missing]
            seed = min(run.seed for run in newest.results)
            yield Note(text + _failure(failed), self._command(newest.any_run, missing, [seed]))
        elif len(versions) > 1:
            older = listing(other.any_run.version[:12] for other in versions[1:])
            yield Note(
                f"{name} is ranked by its newest version ({version}), not by {older}. "
                "`--version VERSION` picks another, and `--mix version` ranks each."
            )
        failed = [run for run in entrant.results if run.test_score is None and run.task in tasks]
        if failed and entrant.finished.keys() >= tasks:
            yield Note(
                f"{name} has {count(len(failed), 'failed run')}, so its mean is over other seeds.{_failure(failed)}",
                self._command(entrant.any_run, {run.task for run in failed}, {run.seed for run in failed}),
            )

    def _command(self, run: BoardRun, tasks: Collection[str], seeds: Collection[int]) -> str | None:
        if run.record is None:
            return None
        # A record holds no path of a method's folder or of RelBench 3's data, so capitals stand for them.
        image = run.record.image and run.record.image.digest
        built_in = run.built_in is not False and run.method in built_in_names()
        words = ["relbox", "bench", run.method if built_in else image or f"FOLDER_OF_{run.method}"]
        for setting in config_words(run.config):
            words += ["--config", setting]
        words += ["--label", run.label] if run.label else []
        for task in sorted(tasks):
            words += ["--task", self.task_files.get(task, task)]
        for seed in sorted(seeds):
            words += ["--seed", str(seed)]
        words += [
            "--profile",
            run.profile,
            *(["--trials", str(run.trial_budget)] if run.custom_budget else []),
        ]
        words += ["--relbench3", "SOURCE"] if self.relbench3_tasks.intersection(tasks) else []
        words += [] if self.folder == DEFAULT_FOLDER else ["--results", str(self.folder)]
        return shlex.join(words)


def on_trust(scores: Mapping[str, Sequence[Score]]) -> Iterator[Note]:
    """What the scores, given by method, do not promise."""
    runs = [run for cells in scores.values() for score in cells for run in score.runs]
    if unsealed := [method for method, cells in scores.items() if not all(score.sealed for score in cells)]:
        whose = "These scores" if not any(run.sealed for run in runs) else f"Scores of {listing(unsealed)}"
        yield Note(f"{whose} are unsealed: {UNSEALED}")
    if any(run.unisolated for run in runs):
        yield Note(
            "No isolation: these runs used the local runtime, where nothing keeps a method from the test labels."
        )
    if any(run.source == "published" for run in runs):
        yield Note(paper.CREDIT)
    if any(run.source == "imported" and not run.data_fingerprint for run in runs):
        yield Note(
            f"RelArena's results were not run here. They count as the {paper.PROFILE} profile on "
            f"{paper.DATA_STATE} data, and their times leave out cached preprocessing."
        )


def _failure(failed: list[BoardRun]) -> str:
    if not failed:
        return ""
    error = " ".join((failed[0].error or "no error was recorded").split())
    return f" It failed on {failed[0].task}: {error[:200]}{'...' if len(error) > 200 else ''}"
