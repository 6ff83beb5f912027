"""Who is ranked and on which tasks: one version of each method, on tasks that every one of them has finished."""

import math
import shlex
import tomllib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from os.path import normpath
from pathlib import Path

from relbox.boards.comparable import Choices, grouped
from relbox.boards.runs import BoardRun, Note
from relbox.boards.wording import count, listing
from relbox.core.settings import ASSETS

DEFAULT_FOLDER = Path("results")


@dataclass(frozen=True)
class Entrant:
    """One version of a method, with at most one result for each task and seed."""

    name: str
    """The method's name, with whatever tells it from another entrant of the same method."""
    results: list[BoardRun]
    outdated: bool = False

    @cached_property
    def finished(self) -> dict[str, list[BoardRun]]:
        return grouped((result for result in self.results if result.test_score is not None), lambda result: result.task)

    @cached_property
    def tunes(self) -> bool:
        return any(len(result.trials) > 1 for result in self.results)

    @property
    def any_run(self) -> BoardRun:
        """One of its runs, from which to read what they all have in common."""
        return self.results[0]


@cache
def built_in_names() -> set[str]:
    manifests = [tomllib.loads(path.read_text(encoding="utf-8")) for path in ASSETS.glob("methods/*/method.toml")]
    return {method["name"] for manifest in manifests for method in manifest.get("methods", [manifest])}


def folder_option(folder: Path) -> list[str]:
    return [] if folder == DEFAULT_FOLDER else ["--results", str(folder)]


def choose_entrants(
    results: list[BoardRun], choices: Choices, folder: Path, notes: list[Note]
) -> tuple[list[Entrant], list[str]]:
    """One entrant for each method, complete or not, and the board's tasks."""
    methods = _versions(results, choices, notes)
    tasks = _choose_tasks(methods, choices)
    explainer = _Explainer(results, folder)
    entrants = []
    for versions in methods:
        newest = versions[0]
        entrant = next((version for version in versions if version.finished.keys() >= tasks), newest)
        if entrant is not newest:
            entrant = Entrant(entrant.name, entrant.results, outdated=True)
        notes.extend(explainer.notes(entrant, versions, tasks))
        entrants.append(entrant)
    if dropped := {result.task for result in results} - tasks:
        notes.append(
            Note(
                f"Left out {count(len(dropped), 'task')} that only some methods have finished: {listing(dropped)}. "
                "`--cover all` requires every task and prints the commands for what is missing."
            )
        )
    return entrants, sorted(tasks)


def _versions(results: list[BoardRun], choices: Choices, notes: list[Note]) -> list[list[Entrant]]:
    """For each name on the board, its versions, newest first."""

    def traits(result: BoardRun) -> tuple[str, ...]:
        custom = "trials" in choices.mix and result.custom_budget
        return (
            result.method,
            "" if result.source == "run" else result.source,
            "" if result.source == "published" else result.profile,
            count(result.trial_budget, "trial") if custom else "",
            result.version[:12] if "version" in choices.mix and result.source != "published" else "",
        )

    groups = grouped(results, traits)
    methods: dict[str, list[Entrant]] = {}
    repeats: list[BoardRun] = []
    for key, group in sorted(groups.items()):
        # "(published)" is enough to tell the paper's row from the others.
        rivals = [other for other in groups if other[0] == key[0] and other[1] != "published"]
        details = [trait for at, trait in enumerate(key) if trait and any(other[at] != trait for other in rivals)]
        name = f"{key[0]} ({', '.join(details)})" if details else key[0]
        while name in methods:
            name += "'"
        versions = list(grouped(group, lambda result: result.version).values())
        pinned = [runs for runs in versions if runs[0].version.startswith(tuple(choices.versions))]
        ordered = sorted(pinned or versions, key=lambda runs: (max(run.created for run in runs), runs[0].trial_budget))
        methods[name] = [Entrant(name, _without_repeats(runs, repeats)) for runs in reversed(ordered)]
    if repeats:
        notes.append(
            Note(
                f"Left out {count(len(repeats), 'duplicate')} of {listing(result.method for result in repeats)}: "
                "a method, task and seed count once, by the newest isolated run, or else the newest."
            )
        )
    return list(methods.values())


def _without_repeats(results: list[BoardRun], repeats: list[BoardRun]) -> list[BoardRun]:
    kept = []
    for _, runs in sorted(grouped(results, lambda result: (result.task, result.seed)).items()):
        *others, best = sorted(runs, key=lambda run: (run.test_score is not None, not run.unisolated, run.created))
        kept.append(best)
        repeats += [run for run in others if run.test_score is not None]
    return kept


def _choose_tasks(methods: list[list[Entrant]], choices: Choices) -> frozenset[str]:
    """By default the most tasks that half of the methods, and at least two, have all finished.

    So one method's failure does not shrink the others' board, and one method's extra tasks do not empty it.
    """
    everything = frozenset(result.task for versions in methods for version in versions for result in version.results)
    cover = choices.cover or ("all" if choices.tasks else "most")
    if cover == "all":
        return everything
    published = [versions[0] for versions in methods if versions[0].any_run.source == "published"]
    scope = frozenset(published[0].finished) if published else everything
    # The paper's methods are there to be ranked against, so the others decide which of its tasks count.
    done = [
        [scope.intersection(version.finished) for version in versions]
        for versions in methods
        if versions[0].any_run.source != "published"
    ]
    done = [versions for versions in done if any(versions)]
    if not done:
        return scope
    sets = {tasks for versions in done for tasks in versions}
    shared = frozenset.intersection(*(max(versions, key=len) for versions in done))
    candidates = {*(first & second for first in sets for second in sets), shared} - {frozenset()}
    quorum = len(done) if cover == "shared" else max(2, math.ceil(len(done) / 2))

    def merit(tasks: frozenset[str]) -> tuple[int, int, int, list[str]]:
        complete = sum(any(version >= tasks for version in versions) for versions in done)
        return min(complete, quorum), len(tasks), complete, sorted(tasks)

    return max(candidates, key=merit)


class _Explainer:
    """Says why a method or a version is not ranked, with the command that would complete it."""

    def __init__(self, results: list[BoardRun], folder: Path) -> None:
        self.folder = folder
        self.relbench3_tasks = {result.task for result in results if result.data_state.startswith("relbench-3")}
        self.task_files = {
            result.task: normpath(folder / Path(result.record.task_file).expanduser())
            for result in sorted(results, key=lambda result: result.created)
            if result.record and result.record.task_file
        }

    def notes(self, entrant: Entrant, versions: list[Entrant], tasks: frozenset[str]) -> Iterator[Note]:
        name, newest, version = entrant.name, versions[0], entrant.any_run.version[:12]
        if missing := tasks - newest.finished.keys():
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

    def _command(self, any_run: BoardRun, tasks: Collection[str], seeds: Collection[int]) -> str | None:
        if any_run.record is None:
            return None
        # A record holds no path of a method's folder or of RelBench 3's data, so capitals stand for them.
        image = any_run.record.image and any_run.record.image.digest
        method = any_run.method if any_run.method in built_in_names() else image or f"FOLDER_OF_{any_run.method}"
        words = ["relbox", "bench", method]
        for task in sorted(tasks):
            words += ["--task", self.task_files.get(task, task)]
        for seed in sorted(seeds):
            words += ["--seed", str(seed)]
        words += [
            "--profile",
            any_run.profile,
            *(["--trials", str(any_run.trial_budget)] if any_run.custom_budget else []),
        ]
        words += ["--relbench3", "SOURCE"] if self.relbench3_tasks.intersection(tasks) else []
        return shlex.join(words + folder_option(self.folder))


def _failure(failed: list[BoardRun]) -> str:
    if not failed:
        return ""
    error = " ".join((failed[0].error or "no error was recorded").split())
    return f" It failed on {failed[0].task}: {error[:200]}{'...' if len(error) > 200 else ''}"
