"""Drafting the YAML files for a user's tables, or writing the demo's."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from relbox.core.errors import RelboxError
from relbox.core.settings import Settings
from relbox.sources.user import DEMO_TASKS, write_demo
from relbox.sources.user.draft.writing import write_draft
from relbox.sources.user.spec.urls import is_url


@dataclass(frozen=True)
class Started:
    written: Sequence[Path]
    problems: Sequence[str]
    """What the user has to settle."""
    task: Path


def init(source: str, settings: Settings, *, out: Path | None = None, demo: bool = False) -> Started:
    """Writes in `out`. That defaults to the source's folder, and for a server to the current one."""
    if demo:
        if out or is_url(source):
            raise RelboxError("With --demo, give one folder to write in: relbox init FOLDER --demo")
        return Started(write_demo(Path(source)), [], Path(source, f"{DEMO_TASKS[0]}.yaml"))
    folder = out or (Path() if is_url(source) else Path(source) if Path(source).is_dir() else Path(source).parent)
    return Started(*write_draft(source, folder, settings), folder / "task.yaml")
