"""Forecasts, backtests and open predictors from Python. Results are pandas frames."""

import contextlib
import datetime
import html
import os
import threading
import weakref
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Self

import pandas as pd

from relbox.core.errors import RelboxError
from relbox.core.options import Options, PathText
from relbox.core.settings import Settings
from relbox.workflows.forecast import backtest as backtests
from relbox.workflows.forecast import opened
from relbox.workflows.forecast.forecast import forecast
from relbox.workflows.forecast.question import Source, read_question
from relbox.workflows.forecast.request import Request, check_ids, read_time
from relbox.workflows.forecast.summary import backtest_rows, backtest_text, forecast_facts, forecast_text


class ResultFrame(pd.DataFrame):
    """A frame that a notebook shows below its summary. Frames made from it are plain ones."""

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self.attrs.get('summary', ''))}</pre>{super()._repr_html_() or ''}"


def predict(
    task: Source,
    method: PathText | None = None,
    *,
    ask: str | None = None,
    predictor: PathText | None = None,
    at: datetime.datetime | str | None = None,
    ids: Sequence[object] | None = None,
    explain: bool = False,
    raw: bool = False,
    out: PathText | None = None,
    save: PathText | None = None,
    report: PathText | None = None,
    seed: int = 0,
    **options: Any,
) -> pd.DataFrame:
    """What `relbox predict` does. `task` is a task file or, with `ask`, a database: also a dict of frames.

    The frame's `attrs` hold what `--json` prints, such as `metric` and the `held_out` scores.
    """
    request = Request(
        source=task,
        ask=ask,
        method=os.fspath(method) if method else None,
        predictor=_path(predictor),
        at=read_time(at),
        ids=ids,
        explain=explain,
        raw=raw,
        out=_path(out),
        save=_path(save),
        report=_path(report),
        seed=seed,
        options=Options(**options),
    )
    result = forecast(request, Settings.from_environment())
    frame = ResultFrame(result.table.to_pandas())
    frame.attrs = {**forecast_facts(result), "summary": forecast_text(result)}
    return frame


def backtest(
    task: Source,
    methods: PathText | Iterable[PathText] = (),
    *,
    ask: str | None = None,
    periods: int = backtests.DEFAULT_PERIODS,
    at: datetime.datetime | str | None = None,
    seed: int = 0,
    **options: Any,
) -> pd.DataFrame:
    """What `relbox backtest` does. The frame has a row for each method, the constants too, and each period."""
    request = backtests.BacktestRequest(
        source=task,
        ask=ask,
        methods=[os.fspath(each) for each in ([methods] if isinstance(methods, str | os.PathLike) else methods)],
        periods=periods,
        at=read_time(at),
        seed=seed,
        options=Options(**options),
    )
    result = backtests.backtest(request, Settings.from_environment())
    frame = ResultFrame(backtest_rows(result))
    frame.attrs = {"summary": backtest_text(result)}
    return frame


class OpenPredictor:
    """A saved predictor whose method keeps running, on the data as they were when it was opened."""

    def __init__(self, request: Request, source: Path, settings: Settings) -> None:
        question = read_question(request.source, request.ask, settings)
        self._stack, self._lock = contextlib.ExitStack(), threading.Lock()
        self._opened: opened.Opened | None = self._stack.enter_context(
            opened.open_predictor(request, question, source, settings, may_be_empty=True)
        )
        weakref.finalize(self, _abandon, self._stack)
        self._title = f"{self._opened.predictor.method} as of {self._opened.wanted.entities.when}. {question.words}"

    def predict(self, ids: Sequence[object] | None = None, *, explain: bool = False) -> pd.DataFrame:
        """The rows that `relbox.predict` would give for these ids. Calls from several threads take turns."""
        check_ids(ids)
        with self._lock:
            if self._opened is None:
                raise RelboxError("This predictor is closed; open it again with `relbox.open_predictor`.")
            return self._opened.table(ids, explain=explain).to_pandas()

    def close(self) -> None:
        with self._lock:
            self._opened = None
            self._stack.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<{'Open' if self._opened else 'Closed'} predictor: {self._title}>"


def _abandon(stack: contextlib.ExitStack) -> None:
    # Once Python is exiting, no thread can be started to stop the server. It then ends with its connection.
    with contextlib.suppress(RuntimeError):
        stack.close()


def open_predictor(
    task: Source,
    predictor: PathText,
    *,
    ask: str | None = None,
    at: datetime.datetime | str | None = None,
    raw: bool = False,
    **options: Any,
) -> OpenPredictor:
    """Open what `save` wrote, to score a few ids again and again. Close it, or use it in a `with` block."""
    request = Request(source=task, ask=ask, at=read_time(at), raw=raw, options=Options(**options))
    return OpenPredictor(request, Path(predictor), Settings.from_environment())


def _path(path: PathText | None) -> Path | None:
    return Path(path) if path else None
