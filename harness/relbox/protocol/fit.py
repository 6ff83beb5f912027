"""One fitted method inside a server: the calls that fit it, ask it for predictions and save it."""

import contextlib
import io
import json
import time
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from relbox.core import files
from relbox.core.errors import MethodError
from relbox.protocol.client import Session
from relbox.protocol.loaded import LoadedServer
from relbox.protocol.prepare import max_output_bytes
from relbox.protocol.runner import Listener
from relbox.protocol.scoring import read_predictions
from relbox.tasks.steps import Step
from relbox_sdk import Explanation
from relbox_sdk.wire import method_pb2 as pb

_MAX_JSON_BYTES = 64 << 10
_EXPLANATION_BYTES = 16 << 10


@dataclass(frozen=True, kw_only=True)
class Fit:
    """What to fit. A system has no configuration."""

    title: str
    config: Mapping[str, Any] = field(default_factory=dict)
    carry: Any = None
    save_to: Path | None = None
    restore_from: Path | None = None
    """A file that `save_to` made, to open in place of fitting."""


@dataclass(frozen=True, kw_only=True)
class FitResult:
    predictions: np.ndarray = field(default_factory=lambda: np.empty(0))
    error: str | None = None
    fit_seconds: float = 0.0
    predict_seconds: float = 0.0
    peak_memory_bytes: int = 0
    carry: Any = None
    notes: dict[str, Any] = field(default_factory=dict)
    sealed: bool = True
    """False if test anchors of several times were answered at once."""


class FitHandle:
    """Every call raises MethodError if the method fails, or if the fit's seconds have passed."""

    def __init__(self, server: LoadedServer, session: Session, fit: Fit, *, threads: int, seconds: float) -> None:
        self.fit = fit
        self._server = server
        self._session = session
        self._runner = server.runner
        self._threads = threads
        self._seconds = seconds
        self._deadline = time.monotonic() + seconds
        self._id = uuid.uuid4().hex
        split = server.split
        self._rows = split.labels["val" if server.phase == pb.PHASE_INNER else "test"].rows
        self._items = split.tables[split.task.item_table].rows if split.task.item_table else 0
        self._facts: dict[str, Any] = {"fit_seconds": 0.0, "predict_seconds": 0.0}

    def result(self, predictions: np.ndarray) -> FitResult:
        return FitResult(predictions=predictions, **self._facts)

    def failure(self, error: MethodError) -> FitResult:
        return FitResult(error=self._runner.log.clean(str(error)), **self._facts)

    def fit_and_predict(self) -> np.ndarray:
        """The predictions for the split's validation rows, or in the outer split for its test rows."""
        self._runner.progress.show(self.fit.title)
        common: dict[str, Any] = {"fit_id": self._id, "seed": self._runner.seed, "time_limit_seconds": self._seconds}
        common["config_json"] = json.dumps(dict(self.fit.config))
        if self.fit.restore_from:
            self.restore()
        elif self._runner.method.is_system:
            with self._timed("fit_seconds"):
                return self._ask("Run", pb.RunRequest(**common))
        else:
            request = pb.FitRequest(phase=self._server.phase, threads=self._threads, **common)
            request.carry_json = "" if self.fit.carry is None else json.dumps(self.fit.carry)
            with self._timed("fit_seconds"):
                self._facts["carry"] = self._carry(self._call("Fit", request).carry_json or "null")
        return self.predict()

    def restore(self) -> None:
        assert self.fit.restore_from
        with self._timed("fit_seconds"):
            digest = files.file_digest(self.fit.restore_from)
            self._session.put(self.fit.restore_from, digest, self._deadline)
            self._call("Restore", pb.RestoreRequest(fit_id=self._id, digest=digest))

    def predict(self, step: Step | None = None) -> np.ndarray:
        """The predictions for the step's anchors, which are none if it has none; or for the split's own."""
        with self._timed("predict_seconds"):
            request = pb.PredictRequest(fit_id=self._id)
            if step:
                request.step.CopyFrom(self._session.step_message(step, self._deadline))
                self._items += len(step.tables.get(self._server.split.task.item_table or "", ()))
                if step.anchors is None:
                    self._call("Predict", request)
                    return np.empty(0)
                self._rows = len(step.anchors)
            return self._ask("Predict", request)

    def explain(self) -> list[Explanation]:
        """For the anchors that were answered last."""
        answer = io.BytesIO()
        with self._timed(None):
            self._call("Explain", pb.FitHandle(fit_id=self._id), answer, _EXPLANATION_BYTES * self._rows)
        try:
            explanations = msgspec.json.decode(answer.getvalue(), type=list[Explanation])
        except msgspec.DecodeError as error:
            raise MethodError(f"returned something other than explanations: {error}") from None
        if len(explanations) != self._rows:
            raise MethodError(f"returned {len(explanations)} explanations for {self._rows} rows; return one per row")
        return explanations

    def restart_clock(self) -> None:
        self._deadline = time.monotonic() + self._seconds

    def save(self, target: Path) -> None:
        with target.open("wb") as file, self._timed(None):
            self._call("Save", pb.FitHandle(fit_id=self._id), file, max_output_bytes(self._server.split))

    def release(self) -> None:
        self._session.release(self._id)

    def _ask(self, name: str, request: object) -> np.ndarray:
        task, answer = self._server.split.task, io.BytesIO()
        # Leave room for too many predictions, so that the error can say how many came.
        done = self._call(name, request, answer, 16 * self._rows * task.kind.width(task) + (64 << 20))
        notes = self._runner.log.clean(_json("notes", done.notes_json or "{}", parse_constant=lambda _: None))
        self._facts["notes"] = notes if isinstance(notes, dict) else {"notes": notes}
        self._facts["peak_memory_bytes"] = min(done.peak_memory_bytes, 2**62)
        return read_predictions(task, answer.getvalue(), self._rows, self._items)

    def _carry(self, text: str) -> Any:
        """The refit must get it unaltered, also from a record, so nothing can be struck from it."""
        carry = _json("carry", text)
        try:
            json.dumps(carry, allow_nan=False, ensure_ascii=False).encode()
        except ValueError:
            raise MethodError(
                "left NaN, infinity or broken text in `carry`, which JSON cannot hold; use None"
            ) from None
        if any(json.dumps(secret)[1:-1] in json.dumps(carry) for secret in self._runner.method.secrets.values()):
            raise MethodError("left a secret in `carry`, which goes into the record; read it from the environment")
        return carry

    def _call(self, name: str, request: object, sink: Any = None, max_bytes: int = 0) -> pb.Event.Done:
        listener = Listener(self._runner, self.fit.title, sink, max_bytes)
        return self._session.call(name, request, self._deadline, listener)

    @contextlib.contextmanager
    def _timed(self, account: str | None) -> Iterator[None]:
        start = time.monotonic()
        try:
            yield
        except TimeoutError:
            raise MethodError(f"exceeded its time limit of {self._seconds:.1f} s") from None
        finally:
            if account:
                self._facts[account] += time.monotonic() - start


def _json(name: str, text: str, **options: Any) -> Any:
    if len(text) > _MAX_JSON_BYTES:
        raise MethodError(f"left {len(text)} bytes in `{name}`; the limit is {_MAX_JSON_BYTES}")
    try:
        return json.loads(text, **options)
    except (ValueError, RecursionError):
        raise MethodError(f"left something other than JSON in `{name}`") from None
