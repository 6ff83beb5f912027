"""What each version stored and spoke still works."""

import contextlib
import json
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest
from toy_tasks import relbox

from relbox.core.settings import Settings
from relbox.records.folder import read_run
from relbox.runtimes.base import Launch
from relbox.runtimes.local import LocalRuntime

V1 = Path(__file__).resolve().parents[1] / "fixtures" / "v1"
V2 = V1.with_name("v2")


@pytest.mark.parametrize("version", [V1, V2], ids=["1", "2"])
def test_a_record_opens_whole_and_matches_its_data(version):
    (folder,) = (version / "results").iterdir()
    opened = json.loads(msgspec.json.encode(read_run(folder).record))
    stored = json.loads((folder / "run.json").read_text())
    assert {name: opened[name] for name in stored} == stored
    result = relbox("reproduce", folder.name, "--results", version / "results", "--mode", "scores")
    assert result.stdout.startswith("identical"), result.stderr


@pytest.mark.parametrize(("version", "task"), [(V1, "churn.yaml"), (V2, "orders.yaml")], ids=["1", "2"])
def test_a_predictor_and_its_server_still_forecast(version, task, tmp_path):
    out = tmp_path / "forecast.csv"
    result = relbox("predict", V1 / "shop" / task, "--predictor", version / "predictor.zip", "--out", out)
    assert result.returncode == 0, result.stderr
    assert out.read_text() == (version / "forecast.csv").read_text()


@pytest.mark.parametrize(
    ("version", "answers"), [(V1, [2, 7.0, 1.5]), (V2, [True, [7.0, 1.5], [1.5, 7.0]])], ids=["1", "2"]
)
def test_a_client_is_served(version, answers):
    with contextlib.closing(LocalRuntime(Settings.from_environment())) as runtime:
        server = runtime.start(runtime.resolve("constant-per-entity", "cpu"), Launch(cpus=1, memory_bytes=2**30))
        try:
            printed = subprocess.check_output([sys.executable, version / "client.py", server.socket])
        finally:
            server.stop()
    assert json.loads(printed) == ["constant-per-entity", *answers]
