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

import numpy as np

from relbox.core import files
from relbox.core.errors import MethodError
from relbox.protocol.client import Session
from relbox.protocol.loaded import LoadedServer
from relbox.protocol.prepare import max_output_bytes
from relbox.protocol.runner import Listener
from relbox.protocol.scoring import check_predictions
from relbox_sdk.wire import method_pb2 as pb

_MAX_JSON_BYTES = 64 << 10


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
        self._facts: dict[str, Any] = {"fit_seconds": 0.0, "predict_seconds": 0.0}

    def result(self, predictions: np.ndarray) -> FitResult:
        return FitResult(predictions=predictions, **self._facts)

    def failure(self, error: MethodError) -> FitResult:
        return FitResult(error=self._runner.log.clean(str(error)), **self._facts)

    def fit_and_predict(self) -> np.ndarray:
        """The predictions for the split's validation rows, or in the outer split for its test rows."""
        rows = self._server.split.labels["val" if self._server.phase == pb.PHASE_INNER else "test"].rows
        common: dict[str, Any] = {"fit_id": self._id, "seed": self._runner.seed, "time_limit_seconds": self._seconds}
        self._runner.progress.show(self.fit.title)
        with self._timed("fit_seconds"):
            if self.fit.restore_from:
                self._restore(self.fit.restore_from)
            elif self._runner.method.is_system:
                return self._ask("Run", pb.RunRequest(**common), rows)
            else:
                config, carry = json.dumps(self.fit.config), self.fit.carry
                request = pb.FitRequest(phase=self._server.phase, config_json=config, threads=self._threads, **common)
                request.carry_json = "" if carry is None else json.dumps(carry)
                self._facts["carry"] = self._json("carry", self._call("Fit", request).carry_json or "null")
        with self._timed("predict_seconds"):
            return self._ask("Predict", pb.PredictRequest(fit_id=self._id), rows)

    def save(self, target: Path) -> None:
        with target.open("wb") as file, self._timed(None):
            self._call("Save", pb.FitHandle(fit_id=self._id), file, max_output_bytes(self._server.split))

    def release(self) -> None:
        self._session.release(self._id)

    def _restore(self, source: Path) -> None:
        digest = files.file_digest(source)
        self._session.put(source, digest, self._deadline)
        self._call("Restore", pb.RestoreRequest(fit_id=self._id, digest=digest))

    def _ask(self, name: str, request: object, rows: int) -> np.ndarray:
        answer = io.BytesIO()
        # Leave room for too many predictions, so that the error can say how many came.
        done = self._call(name, request, answer, 16 * rows + (64 << 20))
        notes = self._json("notes", done.notes_json or "{}")
        self._facts["notes"] = notes if isinstance(notes, dict) else {"notes": notes}
        self._facts["peak_memory_bytes"] = min(done.peak_memory_bytes, 2**62)
        predictions = np.frombuffer(answer.getvalue(), "<f8", answer.tell() // 8)
        check_predictions(self._server.split.task, predictions, rows)
        return predictions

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

    def _json(self, name: str, text: str) -> Any:
        if len(text) > _MAX_JSON_BYTES:
            raise MethodError(f"left {len(text)} bytes in `{name}`; the limit is {_MAX_JSON_BYTES}")
        try:
            return self._runner.log.clean(json.loads(text, parse_constant=lambda _: None))
        except (ValueError, RecursionError):
            raise MethodError(f"left something other than JSON in `{name}`") from None
