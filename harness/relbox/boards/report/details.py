"""What the page's dialog shows of a score, and keeping the author's paths out of everything that the page says."""

import json
import re
import shlex
from pathlib import Path
from typing import Any

import msgspec

from relbox.boards import formats
from relbox.boards.assembly import Leaderboard
from relbox.boards.choices import DEFAULT_FOLDER
from relbox.boards.runs import BoardRun, Note, built_in_names
from relbox.boards.scores import Score
from relbox.boards.tuning import run_curve
from relbox.boards.wording import MISSING, duration, score_texts
from relbox.records.record import Record, config_words

_FOLDERS = re.compile(r"""(?<![\w.:/@~-])(?:~|\.\.)?(?:/[^\s/'"<>]+)+/""")


def without_paths(text: str) -> str:
    """Each path is cut down to its last name."""
    return _FOLDERS.sub("", text)


def public_note(note: Note, folder: Path) -> tuple[str, str]:
    words = shlex.split(note.command or "")
    words = words[:-2] if words[-2:-1] == ["--results"] else words
    command = shlex.join(Path(word).name if word.endswith((".yaml", ".yml")) else word for word in words)
    return without_paths(re.sub(rf"(?<!\S){re.escape(str(folder))}/", "", note.text)), without_paths(command)


def score_details(leaderboard: Leaderboard, score: Score) -> dict[str, Any]:
    cells = formats.score_cells(leaderboard, score)
    seeds = score_texts(score.seed_scores) | {score.score: leaderboard.score_text(score)}
    return {
        "figures": {f"Test {cells['Metric']}": cells["Score"]}
        | {name: cells[name] for name in ("95% interval", "Default", "Time") if cells[name] != MISSING},
        "runs": [
            {"title": f"Seed {run.seed}: {seeds[run.test_score]}"} | _run_details(run, leaderboard.choices.folder)
            for run in score.runs
        ],
    }


def _run_details(run: BoardRun, folder: Path) -> dict[str, Any]:
    facts = {"Profile": run.profile, "Data state": run.data_state, "Data fingerprint": run.data_fingerprint}
    facts |= {"Settings": without_paths(" ".join(config_words(run.config))), "Sealed": "yes" if run.sealed else "no"}
    if run.record:
        facts |= _record_facts(run, run.record)
    else:
        origin = "Printed in arXiv:2608.16319" if run.source == "published" else "Imported from a RelArena results file"
        facts |= {"Device": run.device, "Source": f"{origin}, and not run here."}
    tested = {fit.trial: fit.test_metrics.get(run.metric) for fit in run.final_fits}
    validated = [trial.val_metrics.get(run.metric) for trial in run.trials]
    val_texts, test_texts = score_texts(validated), score_texts(tested.values())
    return {
        "reproduce": run.record and _reproduce(run.record, folder),
        "facts": {name: text for name, text in facts.items() if text},
        "selected": run.final_fits[0].trial if run.final_fits else None,
        "curve": [round(gain, 2) for gain in run_curve(run)],
        "trials": [
            (
                trial.index,
                val_texts[score],
                test_texts[tested.get(trial.index)],
                duration(trial.fit_seconds + trial.predict_seconds),
                without_paths("  ".join(f"{key}={_setting(value)}" for key, value in trial.config.items())),
                without_paths(trial.error or ""),
            )
            for trial, score in zip(run.trials, validated, strict=True)
        ],
    }


def _setting(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else value if isinstance(value, str) else json.dumps(value)


def _reproduce(record: Record, folder: Path) -> tuple[str, str]:
    """The command, and what the reader needs for it. `--results .` finds a run at any depth, and names no folder."""
    command, hint = f"relbox reproduce {record.run_id}", "Run it where the folder named results is."
    if folder != DEFAULT_FOLDER:
        command, hint = f"{command} --results .", "Run it in the folder that holds the runs."
    if not record.image and (record.built_in is False or record.method not in built_in_names()):
        hint += " This method has no image, so add --method and its folder."
    return command, hint


def _record_facts(run: BoardRun, record: Record) -> dict[str, str]:
    image, hardware, seconds = record.image, record.hardware, msgspec.structs.asdict(record.seconds)
    return {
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
