"""The ways in which a method once got at the test period, in each runtime that isolates."""

import io
import shutil
import tarfile
import zipfile

import pytest
from toy_tasks import json_lines, relbox, write_method, write_shop

# One method for both, because Apptainer takes long to convert an image.
BOTH_CHEATS = """
from later_anchors import Later
from reads_labels import ReadsLabels

CHEATS = {"later-anchors": Later, "reads-labels": ReadsLabels}

class Toy(Model):
    def fit(self, *given, **named):
        CHEATS[self.config["cheat"]].fit(self, *given, **named)

    def predict(self, *given):
        return CHEATS[self.config["cheat"]].predict(self, *given)
"""
LISTER = """
from pathlib import Path

class Toy(Model):
    def fit(self, task, db, train_table, val_table, *, seed, time_limit=None):
        own = Path(__file__).parent
        assert not list(own.rglob("*.parquet")) and (own / "words.txt").exists()

    def predict(self, task, db, table):
        return np.zeros(len(table))
"""


@pytest.fixture(
    params=[
        "sandbox",
        pytest.param("docker", marks=pytest.mark.docker),
        pytest.param("apptainer", marks=[pytest.mark.docker, pytest.mark.cluster]),
    ]
)
def isolating(request):
    request.getfixturevalue({"docker": "docker_engine"}.get(request.param, request.param))
    return request.param


@pytest.fixture(scope="module")
def cheats(shared, tmp_path_factory):
    """The labels that it reads are a copy of the test's own."""
    root, labels = tmp_path_factory.mktemp("cheats"), "rel-f1/tasks/driver-top3"
    shutil.copytree(shared / "data" / "relbench" / labels, root / labels)
    folder = write_method(root / "toy", BOTH_CHEATS)
    for name in ("reads-labels", "later-anchors"):
        code = (shared / "leaks" / name / "model.py").read_text().replace("FOLDER", str(root))
        (folder / f"{name.replace('-', '_')}.py").write_text(code)
    return folder


@pytest.fixture
def bench(cheats, rel_f1, tmp_path):
    def bench(cheat, runtime):
        options = ["--task", "rel-f1/driver-top3", "--config", f"cheat={cheat}", "--runtime", runtime, "--json"]
        return json_lines(relbox("bench", cheats, *options, cwd=tmp_path))[0]

    return bench


def test_without_isolation_the_labels_can_be_read(bench):
    assert bench("reads-labels", "local")["test_score"] == 1


def test_the_labels_cannot_be_opened(bench, isolating):
    run = bench("reads-labels", isolating)
    assert run["test_score"] is None and "FileNotFoundError" in run["error"]


def test_counting_later_anchors_gains_nothing(bench, isolating):
    run = bench("later-anchors", isolating)
    assert run["sealed"] and run["test_score"] == pytest.approx(0.5, abs=0.06)  # It scored 0.815 without steps.


@pytest.fixture
def project(tmp_path):
    """A method with its task's tables inside its folder."""
    folder = write_method(tmp_path / "proj", LISTER)
    write_shop(folder / "data")
    (folder / "words.txt").write_text("packed")
    (folder / "method.toml").write_text((folder / "method.toml").read_text() + 'data = ["words.txt"]\n')
    return folder


def test_a_saved_predictor_holds_no_table_of_the_methods_folder(project, sandbox, tmp_path):
    options = ["--method", project, "--runtime", "sandbox", "--out", tmp_path / "f.csv", "--save", tmp_path / "p.zip"]
    result = relbox("predict", project / "data" / "churn.yaml", *options, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    names = zipfile.ZipFile(tmp_path / "p.zip").namelist()
    assert "code/words.txt" in names and not [name for name in names if name.startswith("code/data")]


@pytest.mark.docker
def test_an_image_holds_no_table_of_the_methods_folder(project, docker_engine, tmp_path):
    (run,) = json_lines(relbox("bench", project, "--task", project / "data" / "churn.yaml", "--json", cwd=tmp_path))
    assert (run["runtime"], run["error"]) == ("docker", None)
    container = docker_engine.create_container(run["image"]["id"], network_disabled=True)
    try:
        content = b"".join(docker_engine.get_archive(container, "/opt/relbox/code")[0])
    finally:
        docker_engine.remove_container(container)
    with tarfile.open(fileobj=io.BytesIO(content)) as archive:
        names = archive.getnames()
    assert "code/words.txt" in names and not [name for name in names if name.startswith("code/data")]


@pytest.mark.parametrize("command", ["bench", "predict", "build", "publish"])
def test_each_command_that_packs_refuses_a_tasks_own_table(project, command, tmp_path):
    (project / "method.toml").write_text((project / "method.toml").read_text().replace("words.txt", "data"))
    task = project / "data" / "churn.yaml"
    arguments = {
        "bench": [project, "--task", task, "--runtime", "local"],
        "predict": [task, "--method", project, "--runtime", "local", "--out", "f.csv", "--save", "p.zip"],
        "build": [project],
        "publish": [project, "localhost/unused"],
    }
    result = relbox(command, *arguments[command], cwd=tmp_path)
    assert result.returncode == 1 and "a task's uncensored data" in result.stderr
