"""An image of protocol 1, made from the server that release 0.1.0 left in its saved predictor."""

import io
import zipfile
from pathlib import Path

import pytest
from toy_tasks import json_lines, relbox, write_shop

from relbox.core.settings import Settings
from relbox.runtimes.registry import open_runtime

V1_PREDICTOR = Path(__file__).resolve().parents[2] / "fixtures" / "v1" / "predictor.zip"


@pytest.mark.docker
def test_it_runs_sealed_and_reproduces(docker_engine, tmp_path):
    zipfile.ZipFile(V1_PREDICTOR).extractall(tmp_path / "old")
    with open_runtime("docker", Settings.from_environment()) as runtime:
        built = runtime.adopt("old", tmp_path / "old" / "code").target
    recipe = io.BytesIO(f"FROM {built}\nLABEL org.relbox.protocol=1".encode())
    list(docker_engine.build(fileobj=recipe, tag="relbox-test-old:1", rm=True))
    task = write_shop(tmp_path / "shop")
    task.write_text(task.read_text() + "num_eval_timestamps: 2\n")
    try:
        bench = relbox("bench", "relbox-test-old:1", "constant-per-entity", "--task", task, "--json", cwd=tmp_path)
        old, new = json_lines(bench)
        assert (old["sealed"], old["steps"], old["test_score"]) == (True, 2, new["test_score"])
        assert relbox("reproduce", old["run_id"], cwd=tmp_path).stdout.startswith("identical")
    finally:
        docker_engine.remove_image("relbox-test-old:1")
