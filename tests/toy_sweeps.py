"""A tuned toy method for sweeps and faults, which a test can watch and steer through files in one folder."""

import os
import time

from toy_tasks import json_lines, relbox, write_method, write_shop

from relbox.core.settings import Settings

_CODE = """
import time
from pathlib import Path

DESK, STEP_NAME = Path({desk!r}), {step_name!r}


def note(text):
    if DESK.is_dir():
        with (DESK / "notes").open("a") as file:
            print(text, file=file)


class Toy(Model):
    search_space = Sampled({{"noise": Float(0.0, 0.5)}}, default={{"noise": 0.25}})
    profiles = {{"quick": Profile(trials=3)}}
    needs = Needs(gpu={gpu!r})

    def prepare(self, task, split, folder):
        note(f"prepare {{self.context.device}}")
        train = split.train.df
        means = train.groupby(task.entity_col)[task.target_col].mean()
        np.save(folder / "means.npy", means.reindex(range(1000), fill_value=0.5))

    def fit(self, task, db, train_table, val_table, *, seed, time_limit=None):
        if (DESK / "fail").exists():
            raise ValueError("told to fail")
        # The third trial waits for as long as `hold` exists.
        while (DESK / "hold").exists() and (DESK / "notes").read_text().count("trial") >= 2:
            (DESK / "held").touch()
            time.sleep(0.02)
        note(f"{{'refit' if val_table is None else 'trial'}} {{self.context.device}} {{self.context.threads}}")
        time.sleep({pause})
        self.seed, self.answers = seed, 0

    def predict(self, task, db, table):
        self.answers += 1
        if STEP_NAME and self.answers == 2:  # It has answered one step, and is asked for the next.
            Path("/proc/self/comm").write_text(STEP_NAME)
            time.sleep(2 * {pause})
        means = np.load(self.context.split.prepared / "means.npy")
        noise = np.random.default_rng(self.seed).normal(0, self.config["noise"], len(means))
        return np.clip(means + noise, 0, 1)[table.df[task.entity_col]]
"""


def write_steered_method(folder, desk, *, gpu="unused", pause=0.0, step_name=""):
    """Between its first two test steps the method's process takes the name `step_name`, which shows in any runtime."""
    return write_method(folder, _CODE.format(desk=str(desk), gpu=gpu, pause=pause, step_name=step_name))


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError
        time.sleep(0.05)


class Workshop:
    """The toy task and method in one folder, with a cache of their own that borrows the usual one's large entries."""

    def __init__(self, folder, *, gpu="unused"):
        self.desk, self.results, self.cache = folder / "desk", folder / "results", folder / "cache"
        self.desk.mkdir()
        borrow_cache(self.cache)
        self.task = write_shop(folder / "shop")
        self.method = write_steered_method(folder / "toy", self.desk, gpu=gpu)
        self.environ = os.environ | {"RELBOX_CACHE_DIR": str(self.cache)}

    def arguments(self, *more):
        common = ["--task", self.task, "--results", self.results, "--runtime", "local"]
        return [str(each) for each in ("sweep", self.method, *common, *more)]

    def run(self, *more):
        return relbox(*self.arguments(*more), env=self.environ)

    def states(self, *more):
        return [line["state"] for line in json_lines(self.run("--json", *more))]

    def notes(self, kind):
        """One line for each `prepare`, `trial` or `refit` that began."""
        lines = (self.desk / "notes").read_text().splitlines() if (self.desk / "notes").exists() else []
        return [line for line in lines if line.startswith(kind)]


def borrow_cache(cache):
    usual = Settings.from_environment().cache
    cache.mkdir()
    for kind in ("environments", "sif", "unpacked"):
        (usual / kind).mkdir(parents=True, exist_ok=True)
        (cache / kind).symlink_to(usual / kind)
