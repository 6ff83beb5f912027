"""Times every command but `bench`, through each interface and runtime that it has, on a small and a large input.

Methods are built beforehand. Each figure is a whole process that starts with none of its data in the cache: the median
of three, or one where it takes over five seconds.
"""

import argparse
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from tabulate import tabulate
from timing import OUT, SHARED, Command, cli, make, python, run, runtimes, timed

Case = tuple[str, str, Command]
"""A command's name, the way in which it is called, and the call."""

TASKS = {
    size: SHARED / "data" / name / "user-return.yaml"
    for size, name in [("small", "stack-quantum"), ("large", "stack-travel")]
}

GROUPS = ("without-data", "with-data", "questions")
_ACTIVE = "FOR EACH users.Id WHERE COUNT(comments.*, -90, 0) > 0"
QUESTIONS = {
    "a yes or no": f"PREDICT COUNT(comments.*, 0, 30) > 0 {_ACTIVE}",
    "a recommendation": f"PREDICT LIST_DISTINCT(comments.PostId, 0, 30) RANK TOP 10 {_ACTIVE}",
    "a number for each event": "PREDICT COUNT(comments.*, 0, 7) FOR EACH NEW posts.Id",
}


def seconds(command: Command, *, cold: bool) -> float:
    first = run(command, cold=cold)[0]
    return first if first > 5 else timed({"": command}, 3, cold=cold)[""]


def without_data(folder: Path, repository: str | None) -> Iterator[Case]:
    method = folder / "timed"
    run(cli("new", method))
    for name in ("list", "doctor", "cache"):
        yield name, "CLI", cli(name)
    yield "list", "make", make("list")
    yield "new", "CLI", cli("new", f"{OUT}/timed")
    yield "lock", "CLI", cli("lock", method)
    run(cli("test", method))
    yield "test", "CLI", cli("test", method)
    for runtime in runtimes():
        build = cli("build", method, "--runtime", runtime)
        run(build)
        edit = f"echo '# {OUT}' >> '{method}/model.py' && exec \"$@\""
        yield "build, after an edit", runtime, ["sh", "-c", edit, "sh", *build]
        yield "verify", runtime, cli("verify", method, "--runtime", runtime)
    if repository:
        yield "publish", "CLI", cli("publish", method, repository)
        yield "publish", "make", make("publish", method=method, repository=repository)


def with_data(task: Path, folder: Path) -> Iterator[Case]:
    tables = shutil.copytree(task.parent, folder / "tables", ignore=shutil.ignore_patterns("*.yaml", "*.json", "*.txt"))
    yield "init", "CLI", ["sh", "-c", f"cp -s '{tables}'/* {OUT} && exec \"$@\"", "sh", *cli("init", OUT)]
    yield "check", "CLI", cli("check", task)
    for runtime in runtimes():
        where, results, saved = f"--runtime={runtime}", folder / runtime, folder / f"{runtime}.relbox"
        run(cli("build", "dfs-lightgbm", "relboost", "constant-global", "constant-per-entity", where))
        yield "prepare dfs-lightgbm", runtime, cli("prepare", "dfs-lightgbm", "--task", task, where)
        sweep = ["constant-global", "constant-per-entity", "--seed", 0, 1, 2, "--jobs=2", "--results", OUT]
        yield "sweep, six constants' runs", runtime, cli("sweep", *sweep, "--task", task, where)
        out = f"{OUT}/forecast.csv"
        yield "predict", runtime, cli("predict", task, "--out", out, "--save", saved, where)
        yield "predict --predictor", runtime, cli("predict", task, "--out", out, "--predictor", saved)
        run(cli("bench", "lightgbm", "--task", task, "--results", results, where))
        run_id = next(results.glob("*/run.json")).parent.name
        yield "reproduce lightgbm", runtime, cli("reproduce", run_id, "--results", results)
        if runtime == "local":
            yield "predict", "Python, local", python("predict", str(task), out=out, runtime=runtime)
            yield "predict --predictor", "Python, local", python("predict", str(task), out=out, predictor=str(saved))
            yield "reproduce lightgbm", "make, local", make("reproduce", run_id=run_id, results=results)
        if runtime == "docker":
            yield "export lightgbm", "CLI", cli("export", run_id, "--results", results, "--out", f"{OUT}/run.zip")


def questions(task: Path) -> Iterator[Case]:
    database, out = str(task.with_name("db.yaml")), f"{OUT}/forecast.csv"
    run(cli("build", "relboost", "constant-global", "constant-per-entity", "--runtime=sandbox"))
    for name, question in QUESTIONS.items():
        yield name, "CLI", cli("predict", database, "--ask", question, "--out", out, "--runtime=sandbox")
    binary, report = QUESTIONS["a yes or no"], f"{OUT}/report.html"
    options = {"ask": binary, "out": out, "explain": True, "report": report, "runtime": "sandbox"}
    yield "a yes or no, with reasons and a report", "Python", python("predict", database, **options)
    yield "its backtest", "CLI", cli("backtest", database, "--ask", binary, "--runtime=sandbox")


def print_by_size(cases: Callable[[Path, Path], Iterator[Case]], folder: Path) -> None:
    found: dict[tuple[str, str], list[float]] = {}
    for size, task in TASKS.items():
        for name, way, call in cases(task, folder / size):
            found.setdefault((name, way), []).append(seconds(call, cold=True))
    rows = [[*case, *times] for case, times in sorted(found.items())]
    print(tabulate(rows, ["command", "through", *TASKS], floatfmt=".2f"), end="\n\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repository", help="where `publish` may push; without it that command is left out")
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=GROUPS)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if "without-data" in args.only:
            cases = without_data(folder, args.repository)
            rows = [[name, way, seconds(call, cold=False)] for name, way, call in cases]
            print(tabulate(sorted(rows), ["command", "through", "seconds"], floatfmt=".2f"), end="\n\n", flush=True)
        if "with-data" in args.only:
            print_by_size(with_data, folder)
        if "questions" in args.only:
            print_by_size(lambda task, _: questions(task), folder)


if __name__ == "__main__":
    main()
