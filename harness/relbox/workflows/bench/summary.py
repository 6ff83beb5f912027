"""Records on the screen: one JSON line for each run, or a closing table."""

import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec

from relbox.core.console import printable, say
from relbox.records.record import Record

_BULKY = ("trials", "final_fits", "fingerprints")


def score_texts(scores: Iterable[float | None]) -> dict[float | None, str]:
    return {score: "-" if score is None else f"{score:#.5g}" for score in scores}


def json_line(record: Record) -> str:
    fields = {name: value for name, value in msgspec.structs.asdict(record).items() if name not in _BULKY}
    return msgspec.json.encode({**fields, "failed_trials": _failed_trials(record)}).decode()


def closing_table(records: Sequence[Record]) -> str:
    from tabulate import tabulate

    texts = score_texts(score for record in records for score in _scores(record))
    headers = ["method", "task", "seed", "metric", "val", "test", "default", "seconds", "run id", "remarks"]
    rows = [
        [
            *(record.name, record.task, record.seed, record.metric),
            *(texts[score] for score in _scores(record)),
            *(f"{record.seconds.total:.1f}", record.run_id, _remark(record)),
        ]
        for record in records
    ]
    sides = ["left", "left", "right", "left", *["right"] * 4, "left", "left"]
    return printable(tabulate(rows, headers, colalign=sides if rows else None, disable_numparse=True))


def report(records: Iterable[Record], results: Path, *, as_json: bool) -> int:
    """Print the records as they come, or all at the end, and return the command's exit status."""
    seen = []
    for record in records:
        seen.append(record)
        if as_json:
            print(json_line(record), flush=True)
    if not as_json:
        print(f"\n{closing_table(seen)}")
    for record in [each for each in seen if each.fault == "method" or _failed_trials(each)][:1]:
        folder = "" if results.resolve() == Path("results").resolve() else f" --results {shlex.quote(str(results))}"
        say(f"For the method's output and tracebacks: relbox logs {record.run_id}{folder}")
    return 0 if all(record.status == "ok" for record in seen) else 1


def _scores(record: Record) -> tuple[float | None, ...]:
    return record.val_score, record.test_score, record.default_test_score


def _failed_trials(record: Record) -> int:
    return sum(trial.error is not None for trial in record.trials)


def _remark(record: Record) -> str:
    if record.status != "ok":
        return "FAILED"
    failed = [f"{_failed_trials(record)} of {len(record.trials)} trials failed"] if _failed_trials(record) else []
    return ", ".join(failed if record.sealed else ["unsealed", *failed])
