"""What the benchmarks of whole commands share: the three ways to call relbox, a large input, and the stopwatch."""

import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from large_database import generate

from relbox.core.options import RUNTIMES
from relbox.core.settings import ASSETS, Settings
from relbox.workflows.doctor import diagnose

SHARED = ASSETS.parent / "shared"
LARGE_TASK = "rel-avito/user-visits"
OUT = "{out}"
"""In a command, a new folder, so that no run is skipped."""

Command = Sequence[object]

# What is built once for a method, whatever the data.
_BUILT = ("environments", "code", "descriptions", "weights", "hub", "sif", "unpacked")


def cli(*arguments: object) -> Command:
    return [Path(sys.executable).with_name("relbox"), *arguments]


def python(function: str, *arguments: object, **options: object) -> Command:
    return [sys.executable, "-c", f"import relbox; relbox.{function}(*{arguments!r}, **{options!r})"]


def make(target: str, **variables: object) -> Command:
    return ["make", "-C", ASSETS, target, *(f"{name.upper()}={value}" for name, value in variables.items())]


def bench(method: str, tasks: Sequence[str], runtime: str, trials: int | None = None) -> dict[str, Command]:
    """The same run through each interface."""
    options = {"runtime": runtime, "results": OUT} | ({} if trials is None else {"trials": trials})
    return {
        "CLI": cli("bench", method, "--task", *tasks, *(f"--{name}={value}" for name, value in options.items())),
        "Python": python("bench", method, tasks=tasks, **options),
        "make": make("bench", method=method, task=" ".join(tasks), **options),
    }


def runtimes() -> list[str]:
    """Those that work here, `local` first."""
    return [each.subject for each in diagnose(Settings.from_environment()) if each.ok and each.subject in RUNTIMES]


@contextlib.contextmanager
def large_database(task: str) -> Iterator[None]:
    """The task's database, generated with 8 million rows, becomes RelBench's cache for the rest of this process."""
    with tempfile.TemporaryDirectory() as folder:
        generate(task.partition("/")[0], Path(folder), rows=8_000_000, anchors=400_000)
        os.environ["RELBENCH_CACHE_DIR"] = folder
        yield


def run(command: Command, *, cold: bool = False) -> tuple[float, str]:
    """Seconds and output. With `cold`, the cache holds the built methods and nothing made from data."""
    environ = dict(os.environ)
    with tempfile.TemporaryDirectory() as out, tempfile.TemporaryDirectory() as cache:
        if cold:
            for kind in _BUILT:
                (built := Settings.from_environment().cache / kind).mkdir(parents=True, exist_ok=True)
                Path(cache, kind).symlink_to(built)
            environ["RELBOX_CACHE_DIR"] = cache
        words = [str(word).replace(OUT, out) for word in command]
        start = time.perf_counter()
        result = subprocess.run(words, env=environ, capture_output=True, text=True)
        seconds = time.perf_counter() - start
    # A failed run is no error in Python, and would pass for a fast one.
    if result.returncode or "FAILED" in result.stderr:
        sys.exit(f"{' '.join(words)} failed:\n{result.stdout}{result.stderr}")
    return seconds, result.stdout


def timed(commands: Mapping[str, Command], repeats: int, *, cold: bool = False) -> dict[str, float]:
    """The median seconds of each command. They take turns, so that a slow minute falls on all."""
    rounds = [{name: run(command, cold=cold)[0] for name, command in commands.items()} for _ in range(repeats)]
    return {name: statistics.median(each[name] for each in rounds) for name in commands}
