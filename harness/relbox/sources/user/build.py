"""Building the three label tables of a benchmark."""

from pathlib import Path

from relbox.sources.user.built import BuiltDatabase
from relbox.sources.user.built_task import BuiltTask
from relbox.sources.user.guards.run import guard_and_write
from relbox.sources.user.guards.splits import SPLIT_WORDS
from relbox.sources.user.labels.parts import Part, read_part, without_idle_start
from relbox.sources.user.labels.query import LabelQuery, open_query
from relbox.sources.user.labels.schedule import Schedule, read_schedule, show
from relbox.sources.user.spec import limits
from relbox.sources.user.spec.task import TaskFile


def build_benchmark(task: TaskFile, database: BuiltDatabase, folder: Path, time_limit: float | None) -> BuiltTask:
    with open_query(task, database, folder, time_limit) as query:
        schedule, parts = read_benchmark(query)
        built = guard_and_write(query, parts, schedule, schedule.val, schedule.test, folder)
    if task.spec.per_event:
        return built
    built.findings[:0] = [
        f"Only {count} of the {task.spec.num_eval_timestamps} {SPLIT_WORDS[split]} windows end by {limit}."
        for split, limit in (("val", "the test cut-off"), ("test", "the end of the data"))
        if (count := len(parts[split].times)) < task.spec.num_eval_timestamps
    ]
    if query.last < schedule.window.after(parts["test"].times[-1]):
        built.findings.append(
            f"The tables that the query reads end at {show(query.last)}, before the last test window does."
        )
    return built


def read_benchmark(query: LabelQuery) -> tuple[Schedule, dict[str, Part]]:
    """Each split's labels, before any guard has seen them."""
    schedule, end, last = read_schedule(query.task, query.first), query.end, query.database.last
    if query.last > schedule.test and not query.spec.per_event:
        # Rare events may well stop before the first test window does.
        end = max(end, min(last, schedule.window.after(schedule.test)))
    parts = {
        split: read_part(query, anchors, last if split == "test" else schedule.test)
        for split, anchors in schedule.splits(end).items()
    }
    parts["train"] = without_idle_start(query, parts["train"], limits.MIN_TRAIN_ANCHORS)
    return schedule, parts
