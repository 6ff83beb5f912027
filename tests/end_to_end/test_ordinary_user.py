"""relbox without root: on rootless Podman, and in the sandbox. `.ci/podman.sh` sets up the user and the engine."""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from toy_tasks import write_method, write_shop

pytestmark = pytest.mark.docker

BENCH = ["--task", "shop/churn.yaml", "--trials", "0", "--json"]
READER = """
class Toy(Model):
    def fit(self, task, db, train_table, val_table, *, seed, time_limit=None):
        assert os.getuid() != 0 and not os.path.exists(%r), "sees the tables"

    def predict(self, task, db, table):
        return np.zeros(len(table))
"""


@pytest.fixture
def folder(unavailable):
    if not shutil.which("relbox-rootless"):
        unavailable("rootless Podman is not set up")
    with tempfile.TemporaryDirectory() as name:  # pytest's own folders are closed to other users.
        Path(name).chmod(0o777)
        yield write_shop(Path(name, "shop")).parents[1]


def as_user(folder, *arguments, status=0):
    result = subprocess.run(["relbox-rootless", *arguments], cwd=folder, capture_output=True, text=True)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout.strip()


def test_an_author_benches_publishes_reproduces_and_exports_on_podman(folder, registry):
    as_user(folder, "new", "mine")
    first = json.loads(as_user(folder, "bench", "mine", *BENCH))
    assert (first["runtime"], first["image"]["digest"]) == ("docker", None)
    digest = as_user(folder, "publish", "mine", f"{registry[1]}/mine:v1")
    assert as_user(folder, "reproduce", first["run_id"]).startswith("identical")
    as_user(folder, "export", first["run_id"], "--out", "run.zip")
    assert as_user(folder, "reproduce", "run.zip", "--mode", "refit").startswith("identical")
    second = json.loads(as_user(folder, "bench", digest, *BENCH))
    assert (second["run_id"], second["image"]) == (first["run_id"], first["image"] | {"digest": digest})


def test_the_sandbox_needs_no_root(folder):
    write_method(folder / "toy", READER % str(folder / "shop" / "orders.parquet"))
    inside = json.loads(as_user(folder, "bench", "./toy", *BENCH, "--runtime", "sandbox"))
    outside = json.loads(as_user(folder, "bench", "./toy", *BENCH, "--runtime", "local", status=1))
    assert (inside["runtime"], inside["error"]) == ("sandbox", None)
    assert "sees the tables" in outside["error"]
