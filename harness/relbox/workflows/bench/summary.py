"""Records on the screen: one JSON line for each run, or a closing table."""

from collections.abc import Iterable, Sequence

import msgspec

from relbox.core.console import printable
from relbox.records.record import Record

_BULKY = ("trials", "final_fits", "fingerprints")


def json_line(record: Record) -> str:
    fields = {name: value for name, value in msgspec.structs.asdict(record).items() if name not in _BULKY}
    return msgspec.json.encode({**fields, "failed_trials": _failed_trials(record)}).decode()


def closing_table(records: Sequence[Record]) -> str:
    from tabulate import tabulate

    headers = ["method", "task", "seed", "metric", "val", "test", "default", "seconds", "run id", ""]
    rows = [
        [
            *(record.method, record.task, record.seed, record.metric),
            *(record.val_score, record.test_score, record.default_test_score, record.seconds.total),
            *(record.run_id, _remark(record)),
        ]
        for record in records
    ]
    formats = [""] * 4 + [".4f"] * 3 + [".1f", "", ""]
    return printable(tabulate(rows, headers, floatfmt=formats, missingval="-", disable_numparse=[0, 1, 8]))


def report(records: Iterable[Record], *, as_json: bool) -> int:
    """Print the records as they come, or all at the end, and return the command's exit status."""
    seen = []
    for record in records:
        seen.append(record)
        if as_json:
            print(json_line(record), flush=True)
    if not as_json:
        print(f"\n{closing_table(seen)}")
    return 0 if all(record.status == "ok" for record in seen) else 1


def _failed_trials(record: Record) -> int:
    return sum(trial.error is not None for trial in record.trials)


def _remark(record: Record) -> str:
    if record.status != "ok":
        return "FAILED"
    return f"{_failed_trials(record)} of {len(record.trials)} trials failed" if _failed_trials(record) else ""
