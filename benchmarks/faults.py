"""The fault campaign: break a small sweep at random moments, resume it, and compare it with an unbroken one.

Run it as root on Linux, which the small disk and the private Docker engine need. `--faults 200` is the whole campaign.
The seed fixes the faults and the draws; what a process is doing at a drawn moment still depends on the machine.
"""

import argparse
import collections
import contextlib
import itertools
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import docker
import psutil
from fault_kinds import FAULTS, Fault, Scene, fill_disk
from fault_rigs import Engine, Sweep, command_of, small_disk, working_in
from tabulate import tabulate

from relbox.core.errors import RelboxError
from relbox.core.settings import Settings
from relbox.records.folder import read_run
from relbox.records.journal import Journal
from relbox.records.store import read_records
from relbox.runtimes.registry import open_runtime

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from toy_sweeps import borrow_cache, write_steered_method  # noqa: E402
from toy_tasks import write_shop  # noqa: E402

_PATIENCE_SECONDS = 300
_AT_WORK = "runs to do"


class BrokenPromiseError(Exception):
    pass


class Arena:
    """One way to run the sweep: a runtime, or Slurm. A round lasts from an empty results folder to a full one."""

    def __init__(self, name: str, root: Path, method: str, engine: Engine | None, seed: int) -> None:
        self.name, self.root = name, root
        self.disk = root / "disk"
        self.environ = {"RELBOX_CACHE_DIR": str(self.disk / "cache")} | ({"DOCKER_HOST": engine.host} if engine else {})
        how = ["--runtime", "local", "--slurm", "--wait"] if name == "slurm" else ["--runtime", name]
        self.arguments = [method, "--task", str(root / "shop" / "churn.yaml"), "--seed", "0", "1", "--cpus", "1", *how]
        self.scene = Scene(
            random.Random(f"{seed} {name}"), self.disk / "cache", self.disk / "results", self.start, engine, root.name
        )
        self.finished_trials: dict[tuple[str, int], float] = {}
        self.rounds = 0
        self.commands = itertools.count()
        self.new_round()
        self.scene.sweeps = [self.start()]
        self.await_work()
        start = time.monotonic()
        if self.scene.sweep.process.wait():
            raise BrokenPromiseError(f"the unbroken sweep failed:\n{self.scene.sweep.log.read_text()}")
        self.work_seconds = time.monotonic() - start
        self.unbroken = self.scores()
        if any(record.steps < 2 for record in read_records(self.scene.results)[0]):
            raise BrokenPromiseError("the test period has no steps to break")
        self.new_round()

    def start(self) -> Sweep:
        jobs = str(self.scene.random.choice([1, min(2, psutil.cpu_count())]))
        log = self.root / f"{self.name}-{next(self.commands)}.log"
        return Sweep([*self.arguments, "--jobs", jobs], self.disk, self.environ, log)

    def new_round(self) -> None:
        cold = ["censored", "labels", "code", "descriptions"] * (self.scene.random.random() < 0.2)
        for folder in [self.scene.results, *(self.scene.cache / kind for kind in ["prepared", "scratch", *cold])]:
            shutil.rmtree(folder, ignore_errors=True)
        self.finished_trials.clear()
        self.scene.damaged_runs.clear()

    def await_work(self) -> None:
        while self.scene.sweep.running and _AT_WORK not in self.scene.sweep.log.read_text():
            time.sleep(0.01)

    def inflict(self, fault: Fault) -> None:
        """Start the sweep, as often as it takes for the fault to find it at work."""
        scene, landed = self.scene, False
        while not landed:
            scene.sweeps = [self.start()]
            if scene.random.random() < 0.9:
                self.await_work()
            with contextlib.suppress(subprocess.TimeoutExpired):
                scene.sweep.process.wait(scene.random.uniform(0, 0.8 * self.work_seconds))
            self.work_seconds *= 1.02 if scene.sweep.running else 0.9  # The machine's load changes.
            seen = scene.sweep.descendants()
            while scene.sweep.running and not landed:
                self.note_trials()
                seen += scene.sweep.descendants()
                landed = fault(scene)
                time.sleep(0 if landed else 0.05)
            if self.settle(seen) or not landed:
                self.end_round()

    def settle(self, seen: list[psutil.Process]) -> bool:
        """Wait for the commands, and check what must hold after any ending. Returns whether they succeeded."""
        for sweep in self.scene.sweeps:
            try:
                sweep.process.wait(_PATIENCE_SECONDS)
            except subprocess.TimeoutExpired:
                sweep.process.kill()
                raise BrokenPromiseError("the sweep hangs") from None
            output = sweep.log.read_text()
            if "Traceback" in output and "KeyboardInterrupt" not in output:
                raise BrokenPromiseError("the sweep printed a traceback")
        deadline = time.monotonic() + 30
        while left := self.leftovers(seen):
            if time.monotonic() > deadline:
                raise BrokenPromiseError(f"left behind: {left}")
            time.sleep(0.05)
        for folder in self.scene.results.glob("[!.]*"):
            try:
                if folder.name not in self.scene.damaged_runs and (run := read_run(folder)).record.status == "ok":
                    run.predictions("val"), run.predictions("test"), run.log()
            except (RelboxError, OSError, ValueError) as error:
                raise BrokenPromiseError(f"a record is half written: {error}") from None
        for record in read_records(self.scene.results)[0]:
            if record.fault == "method" and record.run_id not in self.scene.damaged_runs:
                raise BrokenPromiseError(f"the method was blamed: {record.error}")
        self.note_trials()
        return all(sweep.process.returncode == 0 for sweep in self.scene.sweeps)

    def leftovers(self, seen: list[psutil.Process]) -> list[str]:
        left = [command for process in {*seen, *working_in(self.disk)} if (command := command_of(process))]
        if engine := self.scene.engine:
            left += [f"container {each['Status']}" for each in engine.api.containers(all=True)]
            left += ["a volume" for _ in engine.api.volumes()["Volumes"] or ()]
        # Slurm's SIGKILL spares no janitor. What it leaves is for `relbox cache prune`.
        return left + [str(path) for path in self.scene.cache.glob("scratch/*") if self.name != "slurm"]

    def note_trials(self) -> None:
        """A trial that was done again has another duration, to the nanosecond."""
        records = read_records(self.scene.results)[0]
        found = [(record.run_id, trial) for record in records for trial in record.trials]
        for folder in self.scene.results.glob(".unfinished/[!.]*"):
            found += [(folder.name, entry[0]) for index in range(4) if (entry := Journal(folder).get(index))]
        for run, trial in found:
            if run in self.scene.damaged_runs or trial.error:
                continue
            if self.finished_trials.setdefault((run, trial.index), trial.fit_seconds) != trial.fit_seconds:
                raise BrokenPromiseError(f"trial {trial.index} of {run} was finished, and was done again")

    def end_round(self) -> None:
        """Resume without a fault, twice at most: damage that a run finds is repaired by the next command."""
        for _ in range(2):
            self.scene.sweeps = [self.start()]
            if self.settle([]):
                break
        else:
            raise BrokenPromiseError("the sweep does not recover")
        if (scores := self.scores()) != self.unbroken:
            raise BrokenPromiseError(f"the scores are {scores}, not {self.unbroken}")
        if litter := [path.name for path in self.scene.results.rglob(".*") if path.name != ".unfinished"]:
            raise BrokenPromiseError(f"left in the results: {litter}")
        self.rounds += 1
        self.new_round()

    def scores(self) -> dict[str, object]:
        return {
            record.run_id: [
                *(record.val_score, record.test_score, record.default_test_score, record.selected_trial),
                *(trial.val_metrics for trial in record.trials),
            ]
            for record in read_records(self.scene.results)[0]
        }


def campaign(name: str, faults: list[Fault], root: Path, seed: int) -> tuple[collections.Counter[str], int]:
    """The number of broken promises by fault, and the number of rounds that were compared."""
    settings, method, engine = Settings.from_environment(), str(root / "toy"), None
    broken: collections.Counter[str] = collections.Counter()
    with contextlib.ExitStack() as stack:
        if name == "docker":
            with open_runtime("docker", settings) as runtime:
                method = runtime.resolve(method, "cpu").target
            engine = stack.enter_context(contextlib.closing(Engine(root / "engine")))
            list(engine.api.load_image(docker.from_env(timeout=600).api.get_image(method)))
        arena = Arena(name, root, method, engine, seed)
        arena.scene.random.shuffle(faults)
        for number, fault in enumerate(faults, 1):
            print(f"{name}: fault {number} of {len(faults)}, {fault.__name__}", file=sys.stderr, flush=True)
            try:
                arena.inflict(fault)
                if number == len(faults) and arena.scene.results.exists():
                    arena.end_round()
            except BrokenPromiseError as error:
                logs = sorted(root.glob(f"{name}-*.log"), key=lambda log: log.stat().st_mtime)[-3:]
                print(f"BROKEN: {error}", *(log.read_text() for log in logs), sep="\n---\n", file=sys.stderr)
                broken[fault.__name__] += 1
                arena.new_round()
    return broken, arena.rounds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=20, help="how many; default: 20")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--where", nargs="+", choices=FAULTS, default=list(FAULTS), help="default: all")
    args = parser.parse_args()
    menu = [(name, fault) for name in args.where for fault in FAULTS[name]]
    planned = list(itertools.islice(itertools.cycle(menu), args.faults))
    rows, rounds = [], 0
    with tempfile.TemporaryDirectory(prefix="faults-") as folder, small_disk(Path(folder, "disk")) as mounted:
        root = Path(folder)
        if not mounted and any(fault is fill_disk for _, fault in planned):
            sys.exit("Mounting a small tmpfs to fill was refused; run the campaign as root.")
        with write_shop(root / "shop").open("a") as task:
            task.write("num_eval_timestamps: 2\n")
        write_steered_method(root / "toy", "/unwatched", pause=0.1, step_name=root.name)
        borrow_cache(root / "disk" / "cache")
        for name in dict.fromkeys(name for name, _ in planned):
            faults = [fault for where, fault in planned if where == name]
            broken, compared = campaign(name, faults, root, args.seed)
            counts = collections.Counter(fault.__name__ for fault in faults)
            rows += [[name, fault, count, broken[fault]] for fault, count in sorted(counts.items())]
            rounds += compared
    print(tabulate(rows, ["where", "fault", "faults", "broke a promise"]))
    failures = sum(row[3] for row in rows)
    print(f"\n{len(planned)} faults, {failures} broke a promise; {rounds} resumed sweeps gave the unbroken scores.")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
