"""From a new folder to a published image, and back to the same predictions by its digest."""

import json
import shutil
import urllib.request

import pyarrow.parquet as pq
import pytest
from toy_tasks import json_lines, relbox, write_method, write_shop

from relbox.records.store import read_records

NOISY = """
class Toy(Model):
    def fit(self, task, db, train_table, val_table, *, seed, time_limit=None):
        pass

    def predict(self, task, db, table):
        return np.full(len(table), 1 + 1e-5 * np.random.default_rng().random())
"""


def succeeds(*arguments, **options):
    result = relbox(*arguments, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def config_digest(reference):
    """What the registry says that the image's id is."""
    host, _, path = reference.replace("@", "/manifests/").partition("/")
    kinds = "application/vnd.docker.distribution.manifest.v2+json, application/vnd.oci.image.manifest.v1+json"
    with urllib.request.urlopen(urllib.request.Request(f"http://{host}/v2/{path}", headers={"Accept": kinds})) as file:
        return json.load(file)["config"]["digest"]


def change_one_cell(task):
    path = task.with_name("orders.parquet")
    orders = pq.read_table(path)
    pq.write_table(orders.set_column(3, "amount", [[0.01, *orders["amount"].to_pylist()[1:]]]), path)


@pytest.mark.docker
def test_a_result_is_reproduced_by_digest_after_its_tag_moved(docker_engine, registry, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    server, host = registry
    task, tag = write_shop(tmp_path / "shop"), f"{host}/me/shrunk:v1"
    succeeds("new", "shrunk")
    (early,) = json_lines(succeeds("bench", "shrunk", "--task", task, "--trials", 2, "--json"))
    assert (early["image"]["digest"], early["built_in"]) == (None, False)
    digest = succeeds("publish", "shrunk", tag).stdout.strip()
    found = docker_engine.inspect_image(digest)  # In the containerd store its id is not the recorded one.
    labels = found["Config"]["Labels"]
    assert labels["org.relbox.protocol"] == "2" and labels["org.relbox.lock"].startswith("sha256:")
    (line,) = json_lines(succeeds("bench", tag, "--task", task, "--trials", 2, "--json"))
    assert (line["method"], line["image"]["digest"]) == ("shrunk", digest)
    assert (line["run_id"], line["created"]) == (early["run_id"], early["created"])
    assert read_records(tmp_path / "results")[0][0].image.digest == digest
    assert line["image"]["id"] == config_digest(digest)
    succeeds("export", line["run_id"], "--out", "run.zip")

    model = tmp_path / "shrunk" / "model.py"
    model.write_text(model.read_text().replace('self.config["strength"]', "1000"))
    assert succeeds("publish", "shrunk", tag).stdout.strip() != digest
    shutil.rmtree("shrunk")
    docker_engine.remove_image(found["Id"], force=True)
    reproduced = succeeds("reproduce", line["run_id"])
    assert reproduced.stdout.startswith("identical") and f"Pulling {digest}" in reproduced.stderr

    server.kill()
    docker_engine.remove_image(found["Id"], force=True)
    missing = relbox("reproduce", line["run_id"])
    assert missing.returncode == 1 and f"The image {digest} of run {line['run_id']} is missing" in missing.stderr
    shutil.rmtree("results")
    assert succeeds("reproduce", "run.zip", "--mode", "refit").stdout.startswith("identical")

    change_one_cell(task)
    changed = relbox("reproduce", "run.zip")
    assert changed.returncode == 1 and "These differ: inner/db/orders, outer/db/orders." in changed.stderr


def test_a_new_method_passes_its_own_test(tmp_path):
    succeeds("new", tmp_path / "My Idea")
    assert "1 passed" in succeeds("test", tmp_path / "My Idea", cwd=tmp_path).stdout
    assert "is not empty" in relbox("new", tmp_path / "My Idea").stderr


def test_a_difference_is_shown_and_judged_by_the_tolerance(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    task, method = write_shop(tmp_path / "shop").with_name("orders.yaml"), write_method(tmp_path / "toy", NOISY)
    (line,) = json_lines(succeeds("bench", method, "--task", task, "--runtime", "local", "--json"))
    reproduce = ["reproduce", line["run_id"][:8], "--method", method]
    near = succeeds(*reproduce).stdout
    assert "different, within the tolerance" in near and "40 of 40 predictions differ" in near and "hardware:" in near
    far = relbox(*reproduce, "--tolerance", 0, "--mode", "refit")
    assert far.returncode == 1 and "beyond the tolerance" in far.stdout

    write_method(method, NOISY + "# edited")
    assert "is not that of run" in relbox(*reproduce).stderr
    assert succeeds(*reproduce, "--mode", "scores").stdout.startswith("identical")
    record = tmp_path / "results" / line["run_id"] / "run.json"
    record.write_text(json.dumps({**json.loads(record.read_text()), "test_score": 0.1}))
    assert "does not match its checksum" in relbox(*reproduce, "--mode", "scores").stderr
