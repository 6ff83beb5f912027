"""What identifies a run, where it is kept, and whether it is finished."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from relbox.core import files
from relbox.core.errors import RelboxError
from relbox.core.image import Image
from relbox.core.options import Options
from relbox.protocol import scoring
from relbox.protocol.method import ReadyMethod
from relbox.protocol.procedure import budget
from relbox.records.folder import read_run
from relbox.records.journal import Journal
from relbox.records.record import FORMAT_VERSION, Record
from relbox.records.store import UNFINISHED
from relbox.tasks.splits import Splits


@dataclass(frozen=True, kw_only=True)
class Run:
    method: ReadyMethod
    task: str
    task_file: Path | None
    data_state: str
    splits: Splits
    seed: int
    options: Options
    results: Path
    harness_image: Image | None = None

    @cached_property
    def id(self) -> str:
        """A hash of what determines the result. Limits count, because they decide which trials finish."""
        method, options = self.method, self.options
        code = [method.program.identity, method.weight_digests, method.device, method.profile]
        data = [self.task, self.data_state, self.splits.fingerprints]
        limits = [float(options.time_limit), options.trial_time_limit, options.memory_bytes]
        return files.value_digest([FORMAT_VERSION, code, data, self.seed, budget(method, options), limits])[:16]

    @property
    def title(self) -> str:
        return f"{self.method.name} on {self.task}" + (f", seed {self.seed}" if self.seed else "")

    @property
    def folder(self) -> Path:
        return self.results / self.id

    @property
    def journal(self) -> Journal:
        """Whoever works on the run holds the lock of the journal's folder."""
        return Journal(self.results / UNFINISHED / self.id)

    def finished(self) -> Record | None:
        """The record, if the run succeeded and its files still agree with one another."""
        try:
            stored = read_run(self.folder)
            record = stored.record
            if record.status != "ok" or record.run_id != self.id:
                return None
            predictions = stored.predictions("test")["prediction"]
            if record.kind == "model":
                stored.predictions("val")
            stored.log()
        except RelboxError:
            return None
        task = self.splits.outer.task
        score = scoring.score(task, self.splits.test, predictions)[record.metric]
        return record if abs(score - (record.test_score or 0)) <= 1e-12 * abs(score) else None
