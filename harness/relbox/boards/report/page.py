"""The HTML page. It loads nothing, and whatever came from a method or a file is escaped or set as text."""

import base64
import hashlib
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
import msgspec
from markupsafe import Markup

from relbox.boards import Leaderboard, formats
from relbox.boards.entrants import folder_option
from relbox.boards.ranking import Board, Score
from relbox.boards.runs import BoardRun
from relbox.boards.wording import duration, score_text
from relbox_sdk.metrics import METRICS

_HERE = Path(__file__).parent


@dataclass(frozen=True)
class Picture:
    name: str
    board: str | None
    title: str
    caption: str
    svg: bytes
    png: bytes


def page(leaderboard: Leaderboard, pictures: list[Picture]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"score": score_text, "base64": _base64, "cells": formats.board_cells}
    table = list(zip(*(leaderboard.scores[row.method] for row in leaderboard.all.rows), strict=True))
    details = [[_details(score, leaderboard.folder) for score in line] for line in table]
    script = (_HERE / "page.js").read_text(encoding="utf-8")
    return environment.get_template("page.html").render(
        leaderboard=leaderboard,
        titles=formats.TITLES,
        metrics=METRICS,
        table=table,
        pictures={picture.name: picture for picture in pictures},
        position=_position,
        is_close=_is_close,
        details=Markup(msgspec.json.encode(details).decode().replace("<", "\\u003c")),
        script=Markup(script),
        script_hash=_base64(hashlib.sha256(script.encode()).digest()),
    )


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _position(board: Board, elo: float) -> float:
    """Where a rating lies on the board's line, in percent."""
    least, most = board.elo_range
    return round(100 * (min(max(elo, least), most) - least) / (most - least or 1), 1)


def _is_close(score: Score, best: Score) -> bool:
    """Whether the task's best score lies in this score's interval."""
    return score.low is not None and score.high is not None and score.low <= best.score <= score.high


def _details(score: Score, folder: Path) -> dict[str, Any]:
    cells = formats.score_cells(score)
    return {
        "method": score.method,
        "task": score.task,
        "figures": {f"Test {cells['Metric']}": cells["Score"]}
        | {name: cells[name] for name in ("95% interval", "Default", "Time") if cells[name] != "-"},
        "runs": [_run_details(run, folder) for run in score.runs],
    }


def _run_details(run: BoardRun, folder: Path) -> dict[str, Any]:
    tested = {fit.trial: fit.test_metrics.get(run.metric) for fit in run.final_fits}
    facts = {"Profile": run.profile, "Data state": run.data_state, "Data fingerprint": run.data_fingerprint}
    command = None
    if record := run.record:
        command = shlex.join(["relbox", "reproduce", record.run_id, *folder_option(folder)])
        image, hardware, seconds = record.image, record.hardware, msgspec.structs.asdict(record.seconds)
        facts |= {
            "Code digest": record.code_digest,
            "Image digest": image and image.digest or "",
            "Local image id": image and image.id or "",
            "SIF digest": image and image.sif_digest or "",
            **{f"Weights {name}": digest for name, digest in record.weights.items()},
            "Runtime": record.runtime + (" (no isolation)" if run.unisolated else ""),
            "Hardware": f"{hardware.cpus} × {hardware.cpu}, {hardware.memory_bytes / 2**30:.1f} GiB, {hardware.device}",
            "Time": ", ".join(f"{step} {duration(value)}" for step, value in seconds.items()),
            "Peak memory": f"{record.peak_memory_bytes / 2**20:,.0f} MiB",
            "Rows": f"{record.rows.train:,} train, {record.rows.val:,} validation, {record.rows.test:,} test",
            "Finished": f"{record.created} with relbox {record.harness_version}",
        }
    else:
        origin = "Printed in arXiv:2608.16319" if run.source == "published" else "Imported from a RelArena results file"
        facts |= {"Device": run.device, "Source": f"{origin}; there is no record to reproduce."}
    return {
        "title": f"Seed {run.seed}: {score_text(run.test_score)}",
        "command": command,
        "facts": {name: text for name, text in facts.items() if text},
        "selected": run.final_fits[0].trial if run.final_fits else None,
        "trials": [
            (
                trial.index,
                trial.val_metrics.get(run.metric),
                tested.get(trial.index),
                duration(trial.fit_seconds + trial.predict_seconds),
                trial.config,
                trial.error,
            )
            for trial in run.trials
        ],
    }
