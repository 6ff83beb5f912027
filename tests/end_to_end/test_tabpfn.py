"""The TabPFN methods in Docker, on tiny random checkpoints and a stand-in service. No score here is a result."""

import json
import os
import subprocess
from pathlib import Path

import docker
import pytest
import tabpfn_stand_in
from tabpfn_stand_in import TOKEN

from relbox.cli import main
from relbox.core.settings import Settings
from relbox.packaging.environments import environment
from relbox.packaging.manifest import METHODS, require_folder
from relbox.records.store import read_records

pytestmark = [pytest.mark.docker, pytest.mark.usefixtures("docker_engine")]

CLIENT = "tabpfn-rel-client"
WEIGHTS = {"tabpfn-rel-local": ["tabpfn-v3"], "rdblearn": ["tabpfn-v2-clf", "tabpfn-v2-reg"]}


@pytest.fixture(scope="module")
def checkpoints(tmp_path_factory):
    folder, method = tmp_path_factory.mktemp("checkpoints"), require_folder("rdblearn")
    python = environment(method.lock("cpu"), Settings.from_environment()) / "bin" / "python"
    path = os.pathsep.join(map(str, [method.folder, METHODS / "sdk", METHODS / "shared"]))
    script = Path(__file__).parents[1] / "tabpfn_checkpoints.py"
    subprocess.run([python, script, folder], env={**os.environ, "PYTHONPATH": path}, check=True)
    return folder


@pytest.fixture(autouse=True)
def service(monkeypatch):
    with tabpfn_stand_in.running() as server:
        monkeypatch.setenv("TABPFN_CLIENT_API_URL", server.url)
        monkeypatch.setenv("TABPFN_TOKEN", TOKEN)
        yield server


@pytest.fixture
def needs(checkpoints):
    """For each method, the options that give it what it needs."""
    local = {method: [f"--weights={name}={checkpoints / name}" for name in names] for method, names in WEIGHTS.items()}
    return {**local, CLIENT: ["--allow-network"]}


@pytest.fixture
def bench(shared, tmp_path):
    def run(method, *options):
        task = shared / "cases" / "base" / "task.yaml"
        where = ["--runtime", "docker", "--cpus", "1", "--results", str(tmp_path)]
        return main(["bench", method, "--task", str(task), *where, *options]), read_records(tmp_path)[0]

    return run


def contents(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize("method", WEIGHTS)
def test_a_local_method_runs_to_a_score_and_records_its_weights(bench, needs, service, method):
    status, (record,) = bench(method, *needs[method])
    assert (status, record.status, record.runtime) == (0, "ok", "docker")
    assert sorted({path.split("/")[0] for path in record.weights}) == WEIGHTS[method]
    assert not service.requests


@pytest.mark.parametrize("method", [*WEIGHTS, CLIENT])
def test_each_method_keeps_the_contract(needs, method):
    assert main(["verify", method, "--runtime", "docker", "--cpus", "1", *needs[method]]) == 0


def test_the_client_outlasts_throttling_and_leaves_its_token_in_no_record_or_image(bench, service, tmp_path, capfd):
    service.throttle = {"/tabpfn/predict": [{"Retry-After": 0}] * 2}
    status, (record,) = bench(CLIENT, "--allow-network")

    assert (status, record.status) == (0, "ok")
    assert [len(rows) for rows in service.tables("x_test")] == [record.rows.val, record.rows.test]
    assert b"throttling" in contents(tmp_path)
    assert TOKEN.encode() not in contents(tmp_path)
    assert TOKEN not in "".join(capfd.readouterr())
    engine = docker.from_env()
    image = engine.images.get(record.image.id)
    assert TOKEN not in json.dumps([image.attrs, image.history()])
    # The class's name is in the image, which shows that the search works.
    search = ["grep", "-rhoaF", "-e", TOKEN, "-e", "TabPFNRelClient", "--exclude-dir=proc", "--exclude-dir=sys", "/"]
    found = engine.containers.run(image.id, entrypoint=search, network_mode="none", remove=True)
    assert set(found.split()) == {b"TabPFNRelClient"}


def test_a_token_that_the_service_repeats_in_an_error_is_struck_out(bench, service, tmp_path, capfd):
    service.throttle = {"/tabpfn/fit": [{"Retry-After": 86_400}] * 9}
    status, (record,) = bench(CLIENT, "--allow-network")

    assert (status, record.status) == (1, "failed")
    assert "Too many requests from Bearer <secret>" in record.trials[0].error
    assert TOKEN.encode() not in contents(tmp_path)
    assert TOKEN not in "".join(capfd.readouterr())


def test_the_client_sends_nothing_without_consent_or_a_token(bench, service, monkeypatch, capfd):
    assert bench(CLIENT) == (1, [])
    assert "Prior Labs" in capfd.readouterr().err
    monkeypatch.delenv("TABPFN_TOKEN")
    assert bench(CLIENT, "--allow-network") == (1, [])
    assert "account/api-keys" in capfd.readouterr().err
    assert not service.requests
