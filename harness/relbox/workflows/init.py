"""Drafting the YAML files for a folder of tables, or writing the demo's."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from relbox.core.settings import Settings
from relbox.sources.user import DEMO_TASKS, write_demo
from relbox.sources.user.draft.writing import write_draft


@dataclass(frozen=True)
class Started:
    written: Sequence[Path]
    problems: Sequence[str]
    """What the user has to settle."""
    task: Path


def init(folder: Path, settings: Settings, *, demo: bool) -> Started:
    if demo:
        return Started(write_demo(folder), [], folder / f"{DEMO_TASKS[0]}.yaml")
    return Started(*write_draft(folder, settings.cache), folder / "task.yaml")
