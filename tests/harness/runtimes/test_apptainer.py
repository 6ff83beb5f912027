import contextlib
import dataclasses
import io
import os
import shutil
import tarfile
import uuid
from pathlib import Path

import pytest
from toy_tasks import json_lines, relbox, write_method, write_shop

from relbox.core import files
from relbox.core.errors import RelboxError
from relbox.core.options import Options
from relbox.core.settings import Settings
from relbox.protocol.method import ready_method
from relbox.records.store import read_records
from relbox.runtimes import sif
from relbox.runtimes.apptainer import ApptainerRuntime
from relbox_sdk.wire import PROTOCOL_VERSION

pytestmark = [pytest.mark.cluster, pytest.mark.docker, pytest.mark.usefixtures("apptainer")]

OBSERVER = """
import socket

class Toy(Model):
    profiles = {"quick": Profile(weights=[Weights(name="w", repository="a/b", revision="c", files={"w.txt": None})])}

    def fit(self, task, db, train_table, val_table, *, seed, time_limit=None):
        self.means = train_table.df.groupby(task.entity_col)[task.target_col].mean()
        weights = self.context.weights["w"]
        self.notes = {
            "interfaces": [name for _, name in socket.if_nameindex()],
            "variables": sorted(os.environ),
            "threads": os.environ["OMP_NUM_THREADS"],
            "writable": [path for path in ("/opt/relbox/code", str(weights), "/tmp") if os.access(path, os.W_OK)],
            "sees_host": os.path.exists((weights / "w.txt").read_text()),
        }

    def predict(self, task, db, table):
        return self.means.reindex(table.df[task.entity_col], fill_value=0.5)
"""


@pytest.fixture
def engineless(tmp_path):
    environ = os.environ | {"DOCKER_HOST": f"unix://{tmp_path}/no-engine"}
    settings = dataclasses.replace(Settings.from_environment(environ), cache=tmp_path / "cache")
    with contextlib.closing(ApptainerRuntime(settings)) as runtime:
        yield runtime


@pytest.fixture
def tiny_image(docker_engine):
    """Makes an image of one file, which can be converted in an instant but not run."""
    made = []

    def make(repository, version=PROTOCOL_VERSION):
        content = io.BytesIO()
        with tarfile.open(fileobj=content, mode="w") as archive:
            archive.addfile(tarfile.TarInfo(uuid.uuid4().hex))
        changes = [f"LABEL org.relbox.protocol={version}"]
        docker_engine.import_image_from_data(content.getvalue(), repository, "1", changes=changes)
        made.append(docker_engine.inspect_image(f"{repository}:1")["Id"])
        return made[-1]

    yield make
    for image in made:
        docker_engine.remove_image(image, force=True)


def save(docker_engine, image, path):
    path.write_bytes(b"".join(docker_engine.get_image(image)))
    return path


def test_the_same_image_gives_the_same_score_and_is_contained(tmp_path, monkeypatch):
    method, task = write_method(tmp_path / "toy", OBSERVER), write_shop(tmp_path / "shop")
    (tmp_path / "weights").mkdir()
    (tmp_path / "weights" / "w.txt").write_text(str(task))
    # As a site's module file would set them.
    site = {"APPTAINER_BIND": str(tmp_path), "APPTAINERENV_LEAK": "1", "LEAK": "1"}
    scratch = {"RELBOX_SCRATCH_DIR": str(tmp_path / "my scratch")}
    runs = {}
    for runtime in ("docker", "apptainer"):
        options = ["--runtime", runtime, "--results", tmp_path / runtime, "--weights", f"w={tmp_path / 'weights'}"]
        result = relbox(
            "bench", method, "--task", task, *options, "--cpus", 1, "--json", env=os.environ | site | scratch
        )
        (runs[runtime],) = json_lines(result)
        assert (runs[runtime]["error"], runs[runtime]["runtime"]) == (None, runtime)
    for name in ("run_id", "code_digest", "test_score"):
        assert runs["apptainer"][name] == runs["docker"][name]
    assert runs["apptainer"]["image"]["id"] == runs["docker"]["image"]["id"]
    assert runs["apptainer"]["image"]["sif_digest"].startswith("sha256:")

    notes = read_records(tmp_path / "apptainer")[0][0].trials[0].notes
    assert "LEAK" not in notes.pop("variables")
    assert notes == {"interfaces": ["lo"], "threads": "1", "writable": ["/tmp"], "sees_host": False}
    assert not list((tmp_path / "my scratch").iterdir())

    monkeypatch.setattr("relbox.runtimes.apptainer.can_mount", lambda: False)
    with contextlib.closing(ApptainerRuntime(Settings.from_environment())) as runtime:
        ready = ready_method(str(method), runtime, Options(weights={"w": tmp_path / "weights"}))
        assert Path(ready.program.target).is_dir()
        with contextlib.closing(ready.start(runtime)) as session:
            assert session.description.name == "toy"


def test_an_archive_and_a_sif_file_need_no_engine(engineless, tiny_image, docker_engine, tmp_path, monkeypatch):
    monkeypatch.setattr("relbox.runtimes.apptainer.can_mount", lambda: True)
    image = tiny_image("tiny-archived")
    program = engineless.resolve(f"docker-archive:{save(docker_engine, image, tmp_path / 'tiny:1, saved.tar')}", "cpu")
    digest = f"sha256:{files.file_digest(Path(program.target))}"
    assert (program.image.id, program.image.digest, program.image.sif_digest) == (image, None, digest)

    copied = engineless.resolve(f"sif:{shutil.copy(program.target, tmp_path / 'tiny.sif')}", "cpu")
    assert (copied.image.id, copied.identity) == (None, digest)


def test_a_predictor_fitted_with_a_sif_file_opens_after_the_file_is_gone(tmp_path):
    with contextlib.closing(ApptainerRuntime(Settings.from_environment())) as runtime:
        converted = sif.find(runtime.resolve("constant-per-entity", "cpu").image, runtime.settings).path
    file, task = shutil.copy(converted, tmp_path / "m.sif"), write_shop(tmp_path / "shop")
    options = ["--method", f"sif:{file}", "--runtime", "apptainer", "--save", tmp_path / "p.zip"]
    fitted = relbox("predict", task, *options, "--out", tmp_path / "fitted.csv")
    assert fitted.returncode == 0, fitted.stderr
    Path(file).unlink()
    reused = relbox("predict", task, "--predictor", tmp_path / "p.zip", "--out", tmp_path / "reused.csv")
    assert reused.returncode == 0, reused.stderr
    assert (tmp_path / "fitted.csv").read_text() == (tmp_path / "reused.csv").read_text()


def test_a_registrys_image_is_recorded_by_digest(engineless, tiny_image, docker_engine, registry):
    _, host = registry

    def push():
        image = tiny_image(f"{host}/tiny")
        docker_engine.push(f"{host}/tiny", "1")
        return image, docker_engine.inspect_image(image)["RepoDigests"][0]

    first = push()
    by_tag = engineless.resolve(f"{host}/tiny:1", "cpu").image
    assert (by_tag.id, by_tag.digest) == first
    moved = push()
    assert engineless.resolve(f"{host}/tiny:1", "cpu").image.digest == moved[1]
    assert engineless.resolve(first[1], "cpu").image == by_tag
    shutil.rmtree(engineless.settings.cache)
    assert engineless.resolve(first[1], "cpu").identity == first[0]
    with pytest.raises(RelboxError, match="absent"):
        engineless.resolve(f"{host}/absent:1", "cpu")


def test_what_cannot_run_is_refused_with_advice(engineless, tiny_image, docker_engine, tmp_path):
    (tmp_path / "text").write_text("no image")
    refusals = {
        f"docker-archive:{save(docker_engine, tiny_image('tiny-future', 99), tmp_path / 'a.tar')}": "version '99'",
        f"docker-archive:{tmp_path}/text": "docker save",
        f"sif:{tmp_path}/text": "apptainer inspect",
        f"sif:{tmp_path}/absent.sif": "not a file",
        "lightgbm": "needs Docker",
    }
    for method, message in refusals.items():
        with pytest.raises(RelboxError, match=message):
            engineless.resolve(method, "cpu")
