"""RelArena's results CSV, one row per trial: reading it, and writing results in its schema."""

import csv
import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from relbox.boards import paper
from relbox.boards.runs import TASK_TYPES, BoardRun, is_possible
from relbox.core.errors import RelboxError
from relbox.core.files import value_digest
from relbox.records.record import FinalFit, Trial

Name = Annotated[str, msgspec.Meta(pattern=r"^\S(.*\S)?\Z")]
Seconds = Annotated[float, msgspec.Meta(ge=0, le=1e12)]


class TrialRow(msgspec.Struct, kw_only=True, frozen=True):
    """An empty cell takes the default."""

    model: Name
    kind: Literal["model", "system"] | None = None
    dataset: Name
    task: Name
    seed: int
    n_trials: int = 0
    metric: str
    device: str = ""
    selected: bool
    config: str = "{}"
    config_tag: Name = ""
    val_score: float | None = None
    test_score: float | None = None
    fit_time_tuning: Seconds | None = None
    predict_time_tuning: Seconds | None = None
    fit_time_refit: Seconds | None = None
    predict_time_refit: Seconds | None = None
    time_total: Seconds | None = None
    error: str | None = None
    # The rest are relbox's own, so that an exported quick run does not come back as one of the paper's.
    time_prepare: Seconds | None = None
    profile: Name = paper.PROFILE
    custom_budget: bool = False
    data_state: Name = paper.DATA_STATE
    data_fingerprint: str = ""
    version: str = ""
    runtime: str = ""


REQUIRED = [field.name for field in msgspec.structs.fields(TrialRow) if field.required] + ["test_score"]


def read_relarena(path: Path) -> list[BoardRun]:
    """One result for each run in the file. A row that is repeated exactly counts once."""
    runs: dict[tuple, dict[TrialRow, int]] = defaultdict(dict)
    for line, row in _rows(path):
        conditions = (row.n_trials, row.metric, row.profile, row.data_state, row.data_fingerprint, row.version)
        runs[row.model, row.dataset, row.task, row.seed, conditions].setdefault(row, line)
    if not runs:
        raise RelboxError(f"{path} has a header but no results.")
    return [_result(path, lines) for lines in runs.values()]


def _rows(path: Path) -> Iterator[tuple[int, TrialRow]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        reader = csv.reader(file, strict=True)
        try:
            header = next(reader, [])
            _check_header(path, header)
            for cells in filter(any, reader):
                if len(cells) != len(header):
                    raise ValueError(f"Expected {len(header)} cells, as in the header, got {len(cells)}")
                values = {name: cell for name, cell in zip(header, cells, strict=True) if cell}
                row = msgspec.convert(values, TrialRow, strict=False)
                if row.metric not in TASK_TYPES:
                    raise ValueError(f"Expected one of {', '.join(TASK_TYPES)} in `metric`, got {row.metric!r}")
                for score in (row.val_score, row.test_score):
                    if score is not None and not is_possible(row.metric, score):
                        raise ValueError(f"{score} is not a possible {row.metric}")
                _config(row)
                yield reader.line_num, row
        except UnicodeDecodeError:
            raise RelboxError(f"{path} is not UTF-8 text; save it as CSV in UTF-8.") from None
        except (ValueError, csv.Error) as error:
            raise RelboxError(f"{path}, line {reader.line_num}: {error}. Give the file as RelArena wrote it.") from None


def _config(row: TrialRow) -> dict[str, Any]:
    try:
        return {**json.loads(row.config)}
    except (ValueError, TypeError):
        raise ValueError(f"Expected a JSON object in `config`, got {row.config[:40]!r}") from None


def _check_header(path: Path, header: list[str]) -> None:
    known = TrialRow.__struct_fields__
    if missing := [name for name in REQUIRED if name not in header]:
        raise RelboxError(
            f"{path} is not a RelArena results CSV: its first line must name the columns, separated by commas, "
            f"and lacks {', '.join(missing)}."
        )
    # An optional column that went unread would change the board without a word.
    for name in header:
        if name.strip().lower() in known and (name not in known or header.count(name) > 1):
            raise RelboxError(f"{path}: the header must have `{name.strip().lower()}` once, spelled exactly so.")


def _result(path: Path, lines: dict[TrialRow, int]) -> BoardRun:
    rows = sorted(lines, key=lambda row: row.config_tag != "default")
    first = rows[0]
    selected = [row for row in rows if row.selected]
    if len(selected) > 1:
        raise RelboxError(
            f"{path}, lines {lines[selected[0]]} and {lines[selected[1]]}: {first.model} has two selected rows for "
            f"{first.dataset}/{first.task} with seed {first.seed}; keep one of the two runs."
        )
    scored = [row for row in rows if not row.error and (row.val_score, row.test_score) != (None, None)]
    if scored and not selected:
        raise RelboxError(
            f"{path}, line {lines[scored[0]]}: {first.model} has scores for {first.dataset}/{first.task} with seed "
            f"{first.seed} but no selected row. Is a row missing, or a name misspelt?"
        )
    kind = first.kind or ("system" if first.model in paper.SYSTEMS else "model")
    score = selected[0].test_score if selected else None
    times = [first.time_prepare, first.time_total]
    for row in rows:
        times += [row.fit_time_tuning, row.predict_time_tuning, row.fit_time_refit, row.predict_time_refit]
    trials = [
        Trial(
            index=index,
            config=_config(row),
            val_metrics={} if row.val_score is None else {row.metric: row.val_score},
            fit_seconds=row.fit_time_tuning or 0,
            predict_seconds=row.predict_time_tuning or 0,
            error=row.error,
        )
        for index, row in enumerate(rows)
    ]
    final_fits = [
        FinalFit(
            trial=None if kind == "system" else index,
            test_metrics={row.metric: row.test_score},
            fit_seconds=row.fit_time_refit or 0,
            predict_seconds=row.predict_time_refit or 0,
        )
        for index, row in sorted(enumerate(rows), key=lambda pair: not pair[1].selected)
        if row.test_score is not None
    ]
    return BoardRun(
        source="imported",
        method=first.model,
        kind=kind,
        version=first.version or f"trials={first.n_trials}",
        task=f"{first.dataset}/{first.task}",
        metric=first.metric,
        seed=first.seed,
        profile=first.profile,
        trial_budget=first.n_trials,
        custom_budget=first.custom_budget,
        data_state=first.data_state,
        data_fingerprint=first.data_fingerprint,
        test_score=score,
        default_test_score=first.test_score if first.config_tag == "default" else None,
        error=None if score is not None else first.error or "no selected row has a test score",
        trials=[] if kind == "system" else trials,
        final_fits=final_fits,
        total_seconds=sum(filter(None, times)) or None,
        prepare_seconds=first.time_prepare,
        runtime=first.runtime,
        device=first.device,
    )


def relarena_rows(name: str, result: BoardRun) -> Iterator[dict[str, Any]]:
    """The rows of one run: one for each trial, or a single one if it has no trials."""
    fits = {fit.trial: fit for fit in result.final_fits}
    chosen = result.final_fits[0] if result.final_fits and result.test_score is not None else None
    trials: list[Trial | None] = list(result.trials)
    for trial in trials or [None]:
        fit = fits.get(trial.index if trial else None)
        # RelArena adds `time_total` to a row's other times, so only a row without any carries it.
        timed_fit = fit if trial else None
        row: dict[str, Any] = {
            "model": name,
            "kind": result.kind,
            "dataset": result.database,
            "task": result.task.partition("/")[2],
            "task_type": TASK_TYPES[result.metric].upper(),
            "seed": result.seed,
            "n_trials": result.trial_budget,
            "metric": result.metric,
            "device": result.device,
            "selected": fit is not None and fit is chosen,
            "config": trial and json.dumps(trial.config, sort_keys=True),
            "config_id": trial and value_digest(trial.config)[:8],
            "config_tag": trial and (f"r{trial.index}" if trial.index else "default"),
            "val_score": trial and trial.val_metrics.get(result.metric),
            "test_score": fit and fit.test_metrics.get(result.metric),
            "fit_time_tuning": trial and trial.fit_seconds,
            "predict_time_tuning": trial and trial.predict_seconds,
            "fit_time_refit": timed_fit and timed_fit.fit_seconds,
            "predict_time_refit": timed_fit and timed_fit.predict_seconds,
            "time_total": None
            if trial or not result.total_seconds
            else result.total_seconds - (result.prepare_seconds or 0),
            "error": (trial and trial.error) or result.error,
            "time_prepare": result.prepare_seconds,
            "profile": result.profile,
            "custom_budget": result.custom_budget,
            "data_state": result.data_state,
            "data_fingerprint": result.data_fingerprint,
            "version": result.version,
            "runtime": result.runtime,
        }
        row |= {f"val_{metric}": value for metric, value in (trial.val_metrics if trial else {}).items()}
        yield row | {f"test_{metric}": value for metric, value in (fit.test_metrics if fit else {}).items()}
