"""What a method can reach from inside its container or sandbox. The local runtime shows that each probe can succeed."""

import io
import os
import socket
import uuid

import psutil
import pytest
from toy_tasks import relbox as command
from toy_tasks import write_method, write_shop

import relbox
from relbox.core.settings import Settings

PROBE = """
import socket
from pathlib import Path

def connects(address, family=socket.AF_INET):
    with socket.socket(family) as client:
        return client.connect_ex(address) == 0

class Toy(Model):
    def fit(self, task, db, train_table, val_table, *, seed, time_limit=None):
        status = Path("/proc/self/status").read_text()
        test = self.context.split.test
        own = socket.create_server(("localhost", 0))
        self.notes = {
            "loopback": connects(own.getsockname()),
            "listener": [connects(%r), connects(%r, socket.AF_UNIX), connects(%r, socket.AF_UNIX)],
            "harness": os.path.exists("/proc/%d/cmdline"),
            "folders": [os.path.exists(path) for path in %r],
            "variable": "HOST_ONLY" in os.environ,
            "test columns": test and test.schema.names,
            "root": os.getuid() == 0,
            "capable": "CapBnd:\\t0000000000000000" not in status,
            "read-only": [bool(os.statvfs(path).f_flag & os.ST_RDONLY) for path in ("/", self.context.weights["net"])],
            "weights": (self.context.weights["net"] / "w.txt").read_text(),
        }

    def predict(self, task, db, table):
        return np.zeros(len(table))

    net = Weights(name="net", repository="a/b", revision="main", files={"w.txt": None})
    profiles = {"quick": Profile(weights=[net])}
"""
GRANTED = """
import socket, ssl

class Toy(Model):
    needs = Needs(network="a listener of the test")

    def fit(self, task, db, train_table, val_table, *, seed, time_limit=None):
        socket.create_connection(("localhost", %d)).close()
        certificates = ssl.create_default_context().cert_store_stats()["x509_ca"] > 0
        self.notes = {"proxy": os.environ["ALL_PROXY"], "certificates": certificates}

    def predict(self, task, db, table):
        return np.zeros(len(table))
"""
LITTERER = """
import subprocess, tempfile
from pathlib import Path

MARKER, FOLDERS = %r, %r
if FOLDERS:
    os.mkdir("/tmp/from-import")

def running():
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            yield MARKER.encode() in path.read_bytes()
        except OSError:
            pass

class Toy(Model):
    search_space = Grid([{"a": 1}, {"a": 2}])

    def fit(self, task, db, train_table, val_table, *, seed, time_limit=None):
        paths = [Path(folder, MARKER) for folder in [*FOLDERS, tempfile.gettempdir(), Path.home()]]
        self.notes = {"files": [str(path) for path in paths if path.exists()], "processes": sum(running())}
        for path in paths:
            path.touch()
        subprocess.run(["sh", "-c", "(sleep 60; true) &", MARKER], start_new_session=True)
        assert any(running())

    def predict(self, task, db, table):
        return np.zeros(len(table))
"""
LISTENER = """
from multiprocessing.connection import Listener

class Toy(Model):
    def fit(self, task, db, train_table, val_table, *, seed, time_limit=None):
        Listener().close()  # As the workers of torch's DataLoader do.

    def predict(self, task, db, table):
        return np.zeros(len(table))
"""
ONLINE = """
class Toy(Model):
    needs = Needs(network="a service", secrets=[Secret(name="TOY_TOKEN", advice="Ask us.")])

    def fit(self, task, db, train_table, val_table, *, seed, time_limit=None):
        print("token:", os.environ["TOY_TOKEN"])
        raise ValueError(os.environ["TOY_TOKEN"] + " is wrong")

    def predict(self, task, db, table):
        pass
"""


def test_a_container_finds_no_labels_no_data_and_no_network(runtime, tmp_path, monkeypatch):
    monkeypatch.setenv("HOST_ONLY", "1")
    task = write_shop(tmp_path / "shop")
    (tmp_path / "net").mkdir()
    (tmp_path / "net" / "w.txt").write_text("numbers")
    folders = [str(task.parent), str(tmp_path / "results"), str(Settings.from_environment().cache)]
    with (
        socket.create_server(("127.0.0.1", 0)) as port,
        socket.create_server(f"{tmp_path}/s", family=socket.AF_UNIX) as named,
        socket.create_server(f"\0{uuid.uuid4()}", family=socket.AF_UNIX) as abstract,
    ):
        addresses = [listener.getsockname() for listener in (port, named, abstract)]
        method = write_method(tmp_path / "toy", PROBE % (*addresses, os.getpid(), folders))
        (record,) = relbox.bench(
            method, tasks=task, runtime=runtime, results=folders[1], weights={"net": tmp_path / "net"}
        )
    seen, exposed = record.final_fits[0].notes, runtime == "local"
    assert [*seen["listener"], *seen["folders"], seen["harness"]] == [exposed] * 7
    assert not seen["variable"]
    assert (seen["test columns"], seen["weights"], list(record.weights)) == (
        ["timestamp", "customer"],
        "numbers",
        ["net/w.txt"],
    )
    assert seen["loopback"]
    if not exposed:
        assert (seen["root"], seen["capable"], seen["read-only"]) == (False, False, [True, True])
    if runtime == "docker":
        assert record.image.id.startswith("sha256:") and record.image.digest is None


def test_a_method_that_was_granted_the_network_gets_it_and_the_proxy(runtime, tmp_path, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "socks5://proxy.invalid")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        method = write_method(tmp_path / "toy", GRANTED % listener.getsockname()[1])
        task = write_shop(tmp_path / "shop")
        (record,) = relbox.bench(method, tasks=task, runtime=runtime, results=tmp_path / "r", allow_network=True)
    assert record.final_fits[0].notes == {"proxy": "socks5://proxy.invalid", "certificates": True}


def test_a_trial_finds_nothing_that_the_one_before_left(runtime, tmp_path):
    marker = uuid.uuid4().hex
    # The local runtime has no /tmp of its own, and must leave the user's alone.
    folders = [] if runtime == "local" else ["/tmp", "/tmp/from-import", "/dev/shm", "/run/relbox"]
    method = write_method(tmp_path / "toy", LITTERER % (marker, folders))
    (record,) = relbox.bench(method, tasks=write_shop(tmp_path / "shop"), runtime=runtime, results=tmp_path / "r")
    assert [trial.notes for trial in record.trials] == [{"files": [], "processes": 0}] * 2
    assert not [each for each in psutil.process_iter(["cmdline"]) if marker in (each.info["cmdline"] or ())]


def test_sockets_under_tmpdir_work_however_deep_the_cache_is(tmp_path, monkeypatch):
    monkeypatch.setenv("RELBOX_SCRATCH_DIR", str(tmp_path / ("deep" * 30)))
    method = write_method(tmp_path / "toy", LISTENER)
    (record,) = relbox.bench(method, tasks=write_shop(tmp_path / "shop"), runtime="local", results=tmp_path / "r")
    assert record.error is None


def test_the_network_and_secrets_need_consent_and_secrets_are_never_kept(tmp_path, monkeypatch):
    monkeypatch.setenv("TOY_TOKEN", "hunter2hunter2")
    method, task = write_method(tmp_path / "toy", ONLINE), write_shop(tmp_path / "shop")
    bench = ["bench", method, "--task", task, "--runtime", "local", "--results", tmp_path / "results"]
    assert "pass `--secret TOY_TOKEN`" in command(*bench, "--allow-network").stderr
    assert "to a service. Pass `--allow-network`" in command(*bench, "--secret", "TOY_TOKEN").stderr
    result = command(*bench, "--secret", "TOY_TOKEN", "--allow-network")
    kept = b"".join(path.read_bytes() for path in (tmp_path / "results").rglob("*") if path.is_file())
    assert "<secret> is wrong" in result.stderr and b"token: <secret>" in kept
    assert b"hunter2" not in kept + result.stderr.encode()


@pytest.mark.docker
def test_an_image_of_another_protocol_version_is_refused_by_name(docker_engine, tmp_path):
    image = command("build", "constant-global", "--runtime", "docker").stdout.strip()
    recipe = io.BytesIO(f"FROM {image}\nLABEL org.relbox.protocol=7".encode())
    list(docker_engine.build(fileobj=recipe, tag="relbox-test-future:7", rm=True))
    result = command("bench", "relbox-test-future:7", "--task", write_shop(tmp_path), "--results", tmp_path)
    docker_engine.remove_image("relbox-test-future:7")
    assert result.returncode == 1
    assert "relbox-test-future:7 speaks protocol version '7', and this relbox speaks versions up to" in result.stderr
