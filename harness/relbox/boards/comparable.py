"""Narrowing results to those that may share a board: sealed or not, one profile, one budget, one data set a task."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from typing import Any, TypeVar

from relbox.boards.choices import MIXABLE, Choices
from relbox.boards.runs import ANCHOR_TITLES, BoardRun, Note
from relbox.boards.wording import count, listing
from relbox.core.errors import RelboxError

UNSEALED = "nothing kept the method from using later test anchors to predict earlier ones."
Key = TypeVar("Key", bound=Hashable)


def grouped(results: Iterable[BoardRun], key: Callable[[BoardRun], Key]) -> dict[Key, list[BoardRun]]:
    groups = defaultdict(list)
    for result in results:
        groups[key(result)].append(result)
    return dict(groups)


def comparable(results: list[BoardRun], choices: Choices, notes: list[Note]) -> list[BoardRun]:
    if "profile" not in choices.mix:
        results = _one_profile(results, notes)
    if "trials" not in choices.mix:
        results = _one_budget(results, choices.trials, notes)
    return _one_data_set_per_task(results, choices, notes)


def asked_for(results: list[BoardRun], choices: Choices) -> list[BoardRun]:
    if unknown := set(choices.mix) - set(MIXABLE):
        raise RelboxError(f"Cannot mix {listing(unknown)}; choose from {listing(MIXABLE)}.")
    kinds = {choices.task_type} if isinstance(choices.task_type, str) else set(choices.task_type or ())
    filters: list[tuple[str, Collection[Any], Callable[[BoardRun], Collection[Any]]]] = [
        ("profile", [choices.profile] if choices.profile else [], lambda result: [result.profile]),
        ("database", choices.databases, lambda result: [result.database]),
        ("task type", kinds - ANCHOR_TITLES.keys(), lambda result: result.kinds),
        ("task type", kinds & ANCHOR_TITLES.keys(), lambda result: result.kinds),
        ("task", choices.tasks, lambda result: [result.task]),
        ("method", choices.methods, lambda result: [result.method, result.name, result.label or result.method]),
        ("seed", choices.seeds, lambda result: [result.seed]),
    ]
    for noun, wanted, values in filters:
        if wanted := set(wanted):
            present = {value for result in results for value in values(result)}
            if absent := wanted - present:
                raise RelboxError(
                    f"No results have the {noun} {listing(map(str, absent))}; "
                    f"choose from {listing(map(str, present), limit=30)}."
                )
            results = [result for result in results if wanted.intersection(values(result))]
    if choices.metric and all(result.metric != choices.metric for result in results):
        known = listing(result.metric for result in results)
        raise RelboxError(f"No results have the metric {choices.metric}; choose from {known}.")
    for prefix in choices.versions:
        if not any(result.version.startswith(prefix) for result in results):
            known = listing((f"{result.version[:12]} ({result.method})" for result in results), limit=30)
            raise RelboxError(f"No results have the version {prefix}; choose from {known}.")
    for text in choices.data:
        if not any(_has_data(result, text) for result in results):
            raise RelboxError(f"No results have the data {text}; choose from {listing(map(_data_name, results), 30)}.")
    return results


def _largest(groups: Mapping[Key, list[BoardRun]], preferred: Collection[Key] = ()) -> Key:
    """The group that compares methods, then the one with most scores, then a preferred one, then the newest."""

    def size(key: Key) -> tuple[bool, int, bool, str, str]:
        cells = {(result.name, result.source, result.task) for result in groups[key] if result.test_score is not None}
        newest = max(result.created for result in groups[key])
        return len({cell[:2] for cell in cells}) > 1, len(cells), key in preferred, newest, str(key)

    return max(groups, key=size)


def _left_out(results: list[BoardRun]) -> str:
    return f"Left out {count(len(results), 'result')} of {listing(result.name for result in results)}"


def split_by_seal(results: list[BoardRun], choices: Choices, notes: list[Note]) -> list[list[BoardRun]]:
    """The results for the board, and after them any of the other sort. A failed run stays with the first, as a note."""
    groups = grouped((result for result in results if result.test_score is not None), lambda result: result.sealed)
    if choices.unsealed and False not in groups:
        raise RelboxError("No results are unsealed; leave out `--unsealed`.")
    if len(groups) < 2 or "sealed" in choices.mix:
        return [results]
    kept, others = groups[not choices.unsealed], groups[choices.unsealed]
    states = {result.task: result.data_state for result in kept}
    differences = {
        "sealed": True,
        "profile": {result.profile for result in kept}.isdisjoint(result.profile for result in others),
        "data": any(states.get(result.task, result.data_state) != result.data_state for result in others),
    }
    mix = " ".join(name for name, differs in differences.items() if differs)
    reason = "sealed." if choices.unsealed else f"unsealed: {UNSEALED} `--unsealed` ranks them instead."
    notes.append(Note(f"{_left_out(others)}, because they are {reason} `--mix {mix}` ranks all on one board."))
    return [kept + [result for result in results if result.test_score is None], others]


def _one_profile(results: list[BoardRun], notes: list[Note]) -> list[BoardRun]:
    groups = grouped(results, lambda result: result.profile)
    chosen = _largest(groups)
    states = {result.task: result.data_state for result in groups[chosen]}
    for profile in sorted(groups.keys() - {chosen}):
        other_data = any(states.get(result.task, result.data_state) != result.data_state for result in groups[profile])
        notes.append(
            Note(
                f"{_left_out(groups[profile])} with the profile {profile}, because this board's is {chosen}. "
                f"`--profile {profile}` ranks them instead, and `--mix profile{' data' if other_data else ''}` as well."
            )
        )
    return groups[chosen]


def _fits(result: BoardRun, budget: int | None) -> bool:
    """None stands for the profile's own budgets. A method that tunes nothing is the same under any other."""
    if budget is None:
        return not result.custom_budget
    return result.trial_budget == budget or (result.trial_budget == 0 and not result.custom_budget)


def _one_budget(results: list[BoardRun], wanted: int | None, notes: list[Note]) -> list[BoardRun]:
    budgets = {result.trial_budget if result.custom_budget else None for result in results}
    if wanted is not None and all(result.trial_budget != wanted for result in results):
        known = listing((str(result.trial_budget) for result in results), limit=30)
        raise RelboxError(f"No results have a budget of {count(wanted, 'trial')}; choose from {known}.")
    groups = {budget: [result for result in results if _fits(result, budget)] for budget in budgets}
    chosen = _largest(groups, preferred=[None]) if wanted is None else wanted
    others = grouped(
        (result for result in results if not _fits(result, chosen)),
        lambda result: result.trial_budget if result.custom_budget else -1,
    )
    for budget, group in sorted(others.items()):
        reason = (
            "the profile's own trial budget. `--mix trials` ranks them"
            if budget < 0
            else f"a budget of {count(budget, 'trial')}. `--trials {budget}` ranks them instead, and `--mix trials`"
        )
        notes.append(Note(f"{_left_out(group)} with {reason} as well."))
    return [result for result in results if _fits(result, chosen)]


def _has_data(result: BoardRun, text: str) -> bool:
    return result.data_state == text or result.data_fingerprint.startswith(text)


def _data_name(result: BoardRun) -> str:
    return f"{result.data_state} {result.data_fingerprint[:8]}".strip()


def _one_data_set_per_task(results: list[BoardRun], choices: Choices, notes: list[Note]) -> list[BoardRun]:
    kept, other_metric, other_data, mixed = [], [], [], []
    for task, runs in sorted(grouped(results, lambda result: result.task).items()):
        metrics = grouped(runs, lambda result: result.metric)
        metric = choices.metric if choices.metric in metrics else _largest(metrics)
        other_metric += [result for result in runs if result.metric != metric]
        groups = grouped(metrics[metric], lambda result: (result.data_state, result.data_fingerprint))
        # A result without a fingerprint joins every data set of its state.
        unknown = {state: groups[state, ""] for state, fingerprint in groups if not fingerprint}
        known = {key: group + unknown.get(key[0], []) for key, group in groups.items() if key[1]}
        joined = {state for state, _ in known}
        sets = known | {(state, ""): group for state, group in unknown.items() if state not in joined}
        if len(sets) > 1 and "data" in choices.mix:
            mixed.append(task)
            kept += metrics[metric]
            continue
        asked = {key: group for key, group in sets.items() if any(_has_data(group[0], text) for text in choices.data)}
        chosen = sets[_largest(asked or sets)]
        kept += chosen
        ids = set(map(id, chosen))
        other_data += [result for result in metrics[metric] if id(result) not in ids]
    for metric, group in sorted(grouped(other_metric, lambda result: result.metric).items()):
        notes.append(
            Note(
                f"{_left_out(group)} on {listing(result.task for result in group)}: they have another metric than the "
                f"task's other runs. `--metric {metric}` ranks them instead."
            )
        )
    for state, group in sorted(grouped(other_data, lambda result: result.data_state).items()):
        tasks = {result.task for result in group}
        here = [result for result in kept if result.task in tasks]
        same_state = any(result.data_state == state for result in here)
        option = listing(result.data_fingerprint[:8] for result in group).replace(",", "") if same_state else state
        notes.append(
            Note(
                f"{_left_out(group)} on {listing(tasks)}, because they saw other data "
                f"({listing(map(_data_name, group))}) than this board ({listing(map(_data_name, here))}). "
                f"`--data {option}` ranks them instead, and `--mix data` as well."
            )
        )
    if mixed:
        notes.append(Note(f"As asked, scores on different data share this board, for {listing(mixed)}."))
    return kept
