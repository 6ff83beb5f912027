"""One phase of a run: a fresh server with its splits loaded and prepared, and the fits that are made in it."""

import io
import json
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from relbox.core import files
from relbox.core.errors import MethodError, UnclearError
from relbox.protocol.client import Session
from relbox.protocol.prepare import max_output_bytes, prepare
from relbox.protocol.scoring import check_predictions
from relbox.protocol.work import Listener, Work
from relbox.tasks.splits import SplitFiles
from relbox_sdk.wire import method_pb2 as pb

# Up to here a fit gains little from a second core, and several fit in memory at once.
_SMALL_ROWS = 200_000
# A drawn configuration may need several times the memory of the default.
_MEMORY_MARGIN = 4
_MAX_JSON_BYTES = 64 << 10


@dataclass(frozen=True, kw_only=True)
class Fit:
    """One configuration to fit and predict with. A system's has no configuration."""

    step: str
    config: Mapping[str, Any] = field(default_factory=dict)
    carry: Any = None
    allowance: Callable[[], float] | None = None
    """Gives the seconds that it may take, when it starts. None: all that the run has left."""
    save_to: Path | None = None
    restore_from: Path | None = None
    """A file that `save_to` made, to predict with in place of fitting."""


@dataclass(kw_only=True)
class Outcome:
    predictions: np.ndarray = field(default_factory=lambda: np.empty(0))
    error: str | None = None
    fit_seconds: float = 0.0
    predict_seconds: float = 0.0
    peak_memory_bytes: int = 0
    carry: Any = None
    notes: dict[str, Any] = field(default_factory=dict)


class Phase:
    def __init__(self, work: Work, splits: Mapping[pb.Phase, SplitFiles]) -> None:
        self._work = work
        self._splits = splits
        self._phase = max(splits)
        self._split = splits[self._phase]
        self._session: Session | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._drop_server()

    def open(self) -> Session:
        """The server, ready for fits. Raises MethodError if it cannot start or prepare."""
        try:
            return self._session or self._start()
        except UnclearError:
            self._drop_server()
            self._work.servers.discard_started()  # What killed this one, such as an engine's restart, killed those too.
            return self._start()

    def run(self, fits: Sequence[Fit]) -> Iterator[tuple[int, Outcome]]:
        """Each fit's position and outcome, as it finishes. A fit that fails affects no other."""
        left, launch = dict(enumerate(fits)), self._work.method.launch
        count = min(launch.cpus, len(fits)) if self._work.method.description.parallel_trials else 1
        if count > 1 and self._split.labels["train"].rows > _SMALL_ROWS:
            # The first fit shows how many memory can hold. Two rounds or more keep one long fit from idling the rest.
            first = self._alone(left.pop(0))
            yield 0, first
            room = launch.memory_bytes // (_MEMORY_MARGIN * (first.peak_memory_bytes or launch.memory_bytes))
            count = min(count, len(left) // 2, room)
        if count > 1:
            for position, outcome in self._side_by_side(dict(left), count):
                del left[position]
                yield position, outcome
            if left:
                self._drop_server()
        for position, fit in left.items():
            yield position, self._alone(fit)

    def _alone(self, fit: Fit) -> Outcome:
        for _ in range(2):
            outcome = Outcome()
            if self._attempt(self.open(), fit, self._work.method.launch.cpus, outcome):
                break
            self._drop_server()
        return outcome

    def _side_by_side(self, fits: Mapping[int, Fit], count: int) -> Iterator[tuple[int, Outcome]]:
        """Stops at the first unclear failure, which any of the fits in progress may have caused."""
        session = self.open()
        outcomes = {position: Outcome() for position in fits}
        pool = ThreadPoolExecutor(count)
        try:
            threads = self._work.method.launch.cpus // count
            futures = {pool.submit(self._attempt, session, fit, threads, outcomes[i]): i for i, fit in fits.items()}
            for future in as_completed(futures):
                if not future.result():
                    return
                yield futures[future], outcomes[futures[future]]
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _start(self) -> Session:
        work = self._work
        work.progress.show("starting")
        self._session = work.servers.take(work.seconds_left)
        for phase, split in self._splits.items():
            self._session.load_split(phase, split, work.deadline)
            prepare(work, self._session, phase, split)
        return self._session

    def _drop_server(self) -> None:
        if self._session:
            self._work.servers.retire(self._session)
            self._session = None

    def _attempt(self, session: Session, fit: Fit, threads: int, outcome: Outcome) -> bool:
        """Fill in `outcome`. False if it failed for a reason that may not be its own."""
        fit_id, start = uuid.uuid4().hex, time.monotonic()
        seconds = fit.allowance() if fit.allowance else self._work.seconds_left
        if seconds <= 0:
            outcome.error = "was not run, because the run's time limit was too near"
            return True
        try:
            self._fit_and_predict(session, fit, fit_id, threads, start + seconds, outcome)
        except (MethodError, TimeoutError) as error:
            timed_out = isinstance(error, TimeoutError)
            outcome.error = (
                f"exceeded its time limit of {seconds:.1f} s" if timed_out else self._work.log.clean(str(error))
            )
            outcome.predict_seconds = time.monotonic() - start - outcome.fit_seconds if outcome.fit_seconds else 0.0
            outcome.fit_seconds = outcome.fit_seconds or time.monotonic() - start
            if isinstance(error, UnclearError):
                return False
        session.release(fit_id)
        return True

    def _fit_and_predict(
        self, session: Session, fit: Fit, fit_id: str, threads: int, deadline: float, outcome: Outcome
    ) -> None:
        work, start = self._work, time.monotonic()
        rows = self._split.labels["val" if self._phase == pb.PHASE_INNER else "test"].rows
        answer = io.BytesIO()
        # Room for a wrong number of predictions, so that the message can say how many came.
        listen = Listener(work, fit.step, answer, 16 * rows + (64 << 20))
        common: dict[str, Any] = {"fit_id": fit_id, "seed": work.seed, "time_limit_seconds": deadline - start}
        work.progress.show(fit.step)
        if fit.restore_from:
            digest = files.file_digest(fit.restore_from)
            session.put(fit.restore_from, digest, deadline)
            done = session.call("Restore", pb.RestoreRequest(fit_id=fit_id, digest=digest), deadline, listen)
        elif work.method.is_system:
            done = session.call("Run", pb.RunRequest(**common), deadline, listen)
        else:
            request = pb.FitRequest(phase=self._phase, config_json=json.dumps(fit.config), threads=threads, **common)
            request.carry_json = "" if fit.carry is None else json.dumps(fit.carry)
            done = session.call("Fit", request, deadline, listen)
            outcome.carry = self._json("carry", done.carry_json or "null")
        outcome.fit_seconds = time.monotonic() - start
        if fit.restore_from or not work.method.is_system:
            done = session.call("Predict", pb.PredictRequest(fit_id=fit_id), deadline, listen)
            outcome.predict_seconds = time.monotonic() - start - outcome.fit_seconds
        outcome.peak_memory_bytes = min(done.peak_memory_bytes, 2**62)
        notes = self._json("notes", done.notes_json or "{}")
        outcome.notes = notes if isinstance(notes, dict) else {"notes": notes}
        predictions = np.frombuffer(answer.getvalue(), "<f8", answer.tell() // 8)
        check_predictions(self._split.task, predictions, rows)
        outcome.predictions = predictions
        if fit.save_to:
            with fit.save_to.open("wb") as file:
                saving = Listener(work, fit.step, file, max_output_bytes(self._split))
                session.call("Save", pb.FitHandle(fit_id=fit_id), deadline, saving)

    def _json(self, name: str, text: str) -> Any:
        if len(text) > _MAX_JSON_BYTES:
            raise MethodError(f"left {len(text)} bytes in `{name}`; the limit is {_MAX_JSON_BYTES}")
        try:
            return self._work.log.clean(json.loads(text, parse_constant=lambda _: None))
        except (ValueError, RecursionError):
            raise MethodError(f"left something other than JSON in `{name}`") from None
