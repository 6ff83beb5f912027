"""What a user asks for: a task or a question, and the choices of one forecast."""

import contextlib
import datetime
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from relbox.core.errors import RelboxError
from relbox.core.options import Options
from relbox.sources.user.labels.schedule import in_utc
from relbox.workflows.forecast.question import Source

DEFAULT_METHOD = "relboost"


@dataclass(frozen=True, kw_only=True)
class Request:
    source: Source
    """A task file or, with `ask`, a database."""
    ask: str | None = None
    method: str | None = None
    predictor: Path | None = None
    at: datetime.datetime | None = None
    ids: Sequence[object] | None = None
    ids_file: Path | None = None
    explain: bool = False
    raw: bool = False
    """The method's own predictions: no calibration, and no interval."""
    out: Path | None = None
    save: Path | None = None
    report: Path | None = None
    seed: int = 0
    options: Options

    def __post_init__(self) -> None:
        check_ids(self.ids)
        if self.predictor and (self.method or self.save):
            raise RelboxError(
                "A saved predictor is used as it is: give it without a method to fit or a file to save to."
            )

    def read_ids(self) -> Sequence[object] | None:
        if not self.ids_file:
            return self.ids
        try:
            return [line.strip() for line in self.ids_file.read_text(encoding="utf-8-sig").splitlines() if line.strip()]
        except UnicodeDecodeError:
            raise RelboxError(f"{self.ids_file} is not UTF-8 text; save it as UTF-8, with one id a line.") from None


def check_ids(ids: object) -> None:
    if isinstance(ids, str | int):
        raise RelboxError(f"`ids` must be a list of ids, such as [{ids!r}].")


def read_time(value: datetime.datetime | str | None) -> datetime.datetime | None:
    if value is None:
        return None
    with contextlib.suppress(ValueError):
        return in_utc(datetime.datetime.fromisoformat(str(value)))
    raise RelboxError(f"`{value}` is not a time from 1678 to 2261, such as 2024-01-31 or '2024-01-31 08:00+01:00'.")
