"""Who is ranked and on which tasks: one version of each method, on tasks that every one of them has finished."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

from relbox.boards.choices import Choices
from relbox.boards.comparable import grouped
from relbox.boards.runs import PER_ENTITY, PER_EVENT, TASK_TYPES, BoardRun, Note
from relbox.boards.wording import count, listing
from relbox_sdk import Method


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


Versions = list[Entrant]
"""The versions of one row of a board, newest first."""


def types_run(versions: Versions) -> frozenset[str]:
    return frozenset(TASK_TYPES[result.metric] for version in versions for result in version.results)


def own_kinds(versions: Versions) -> frozenset[str]:
    """The kinds that select a board on which this method can stand."""
    return types_run(versions).union([] if versions[0].any_run.takes_events else [PER_ENTITY])


def kinds_taken(versions: Versions) -> frozenset[str]:
    """Where a record does not say, a method takes the SDK's default kinds and those that it has run."""
    run = versions[0].any_run
    anchors = [PER_ENTITY, PER_EVENT] if run.takes_events else [PER_ENTITY]
    return types_run(versions).union(run.task_types or Method.task_types, anchors)


def only_on(methods: list[Versions], tasks: Collection[str]) -> list[Versions]:
    """With the results of these tasks alone, and without the versions and methods that have none."""
    cut = [
        [replace(version, results=[run for run in version.results if run.task in tasks]) for version in versions]
        for versions in methods
    ]
    return [kept for versions in cut if (kept := [version for version in versions if version.results])]


def choose_version(versions: Versions, tasks: frozenset[str]) -> Entrant:
    """The newest that has finished the tasks, or else the newest."""
    entrant = next((version for version in versions if version.finished.keys() >= tasks), versions[0])
    return entrant if entrant is versions[0] else replace(entrant, outdated=True)


def versions_by_row(results: list[BoardRun], choices: Choices, notes: list[Note]) -> list[Versions]:
    def traits(result: BoardRun) -> tuple[str, tuple[str, ...]]:
        custom = "trials" in choices.mix and result.custom_budget
        conditions = (
            "" if result.source == "run" else result.source,
            "" if result.source == "published" else result.profile,
            count(result.trial_budget, "trial") if custom else "",
            result.version[:12] if "version" in choices.mix and result.source != "published" else "",
        )
        return result.name, conditions

    groups = grouped(results, traits)
    methods: dict[str, Versions] = {}
    repeats: list[BoardRun] = []
    for (method, conditions), group in sorted(groups.items()):
        # "(published)" is enough to tell the paper's row from the others.
        rivals = [other for name, other in groups if name == method and other[0] != "published"]
        details = [trait for at, trait in enumerate(conditions) if trait and any(each[at] != trait for each in rivals)]
        name = f"{method} ({', '.join(details)})" if details else method
        while name in methods:
            name += "'"
        versions = list(grouped(group, lambda result: result.version).values())
        pinned = [runs for runs in versions if runs[0].version.startswith(tuple(choices.versions))]
        ordered = sorted(pinned or versions, key=lambda runs: (max(run.created for run in runs), runs[0].trial_budget))
        methods[name] = [Entrant(name, _without_repeats(runs, repeats)) for runs in reversed(ordered)]
    if repeats:
        notes.append(
            Note(
                f"Left out {count(len(repeats), 'duplicate')} of {listing(result.name for result in repeats)}: "
                "a method, task and seed count once, by a sealed run, then an isolated one, then the newest."
            )
        )
    return list(methods.values())


def _without_repeats(results: list[BoardRun], repeats: list[BoardRun]) -> list[BoardRun]:
    kept = []
    for _, runs in sorted(grouped(results, lambda result: (result.task, result.seed)).items()):
        *others, best = sorted(
            runs, key=lambda run: (run.test_score is not None, run.sealed, not run.unisolated, run.created)
        )
        kept.append(best)
        repeats += [run for run in others if run.test_score is not None]
    return kept


def choose_tasks(methods: list[Versions], choices: Choices) -> frozenset[str]:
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
