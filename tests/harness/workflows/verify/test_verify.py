"""`relbox verify` passes every built-in method, and tells a faulty one what to change."""

import shutil

import pytest
from toy_tasks import relbox, write_method

from relbox.packaging.manifest import built_in_methods

# These need weights or a service, and are verified with stand-ins in test_tabpfn.py.
WITH_STAND_INS = {"rdblearn", "tabpfn-rel-client", "tabpfn-rel-local"}
SAME_AS_RELGNN = "relgnn-es"
NEEDS_GPU = "rt-plurel"

TEMPLATE = """
class Toy(Model):
    search_space = Sampled({{"k": Float(1, 2)}}, default={{"k": {default}}})
    task_types = [TaskType.BINARY_CLASSIFICATION]

    def fit(self, task, db, train_table, val_table, *, seed, time_limit=None):
        rows = {rows}
        self.rates = rows.groupby(task.entity_col)[task.target_col].mean()

    def predict(self, task, db, table):
        raw = table.df[task.entity_col].map(self.rates).to_numpy()
        good = np.nan_to_num(raw, nan=0.5)
        return {answer}
"""


@pytest.mark.parametrize(
    ("changes", "check", "advice"),
    [
        ({"default": 5}, "search space and default", "widen the space or move the default"),
        ({"answer": "good * 2"}, "shape and range", "outside [0, 1]"),
        ({"answer": "raw"}, "unseen entities", "a fallback"),
        ({"answer": "good * np.random.default_rng().random()"}, "repeatability", "randomness from `seed`"),
        ({"answer": "np.sort(good)"}, "independence of row order", "in the order of `table`"),
        ({"rows": "val_table.df"}, "refit regime", "`val_table` is None"),
        ({"rows": "self.context.split.train.df"}, "refit regime", "ignores the validation labels"),
    ],
    ids=["default", "range", "unseen", "repeatability", "order", "needs val", "ignores val"],
)
def test_a_fault_fails_its_check_with_advice(tmp_path, changes, check, advice):
    code = TEMPLATE.format(**{"default": 1, "rows": "train_table.df", "answer": "good", **changes})
    result = relbox("verify", write_method(tmp_path, code), "--runtime", "local")
    (failed,) = [line for line in result.stdout.splitlines() if line.startswith("FAILED")]
    assert (result.returncode, check in failed, advice in result.stdout) == (1, True, True), result.stdout


RECENT_ORDERS = """
class Toy(Model):
    task_types = [TaskType.REGRESSION]
    sees_anchor_time = {declared}

    def fit(self, task, db, train_table, val_table, *, seed, time_limit=None):
        pass

    def predict(self, task, db, table):
        orders = db.table_dict["orders"]
        delay = orders.numpy("time") - table.numpy(task.time_col)[:, None]
        return ((orders.numpy("user") == table.numpy(task.entity_col)[:, None]) & ({counted})).sum(axis=1)
"""


@pytest.mark.parametrize(
    ("declared", "counted", "failed"),
    [
        (False, "delay < 0", []),
        (False, "delay <= 0", ["sees_anchor_time"]),
        (True, "delay < 0", ["sees_anchor_time"]),
        (True, "abs(delay) <= task.timedelta.total_seconds() * 1e9", ["rows after the anchor"]),
    ],
)
def test_rows_at_and_after_the_anchor_are_checked(tmp_path, declared, counted, failed):
    code = RECENT_ORDERS.format(declared=declared, counted=counted)
    result = relbox("verify", write_method(tmp_path, code), "--runtime", "local")
    found = [line.removeprefix("FAILED ") for line in result.stdout.splitlines() if line.startswith("FAILED")]
    assert (found, result.returncode) == (failed, len(failed)), result.stdout + result.stderr


def test_a_method_that_reads_its_validation_labels_is_named(shared):
    result = relbox("verify", shared / "leaks" / "reads-validation", "--runtime", "local")
    assert "FAILED validation labels\n       With {'use_val': True} it predicts validation rows" in result.stdout


@pytest.mark.download
def test_a_method_that_forgets_its_anchor_is_named(shared, tmp_path):
    folder = shutil.copytree(shared / "leaks" / "forgets-anchor", tmp_path / "method", copy_function=shutil.copyfile)
    folder.chmod(0o755)
    assert relbox("lock", folder).returncode == 0
    assert "FAILED rows after the anchor" in relbox("verify", folder, "--runtime", "local").stdout


@pytest.mark.docker
@pytest.mark.download
@pytest.mark.parametrize("name", sorted(built_in_methods().keys() - WITH_STAND_INS - {NEEDS_GPU, SAME_AS_RELGNN}))
def test_a_built_in_method_conforms(docker_engine, name):
    # The bridge's image would be one more with torch, which takes a minute to build.
    result = relbox("verify", name, "--runtime", "local" if name == "relarena-lightgbm" else "docker", "--cpus", 1)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "ok     independence of row order" in result.stdout


def test_a_method_that_needs_a_gpu_is_described_and_then_refused():
    result = relbox("verify", NEEDS_GPU, "--runtime", "local")
    assert (result.returncode, result.stdout.splitlines()) == (
        1,
        ["ok     description", "ok     search space and default"],
    )
    assert f"{NEEDS_GPU} needs a CUDA GPU" in result.stderr
