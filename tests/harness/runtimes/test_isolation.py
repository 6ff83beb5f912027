"""What a method can reach from inside its container. The local runtime shows that each probe can succeed."""

import io
import socket

import pytest
from toy_tasks import relbox as command
from toy_tasks import write_method, write_shop

import relbox
from relbox.core.settings import Settings

PROBE = """
import socket
from pathlib import Path

def connects(port):
    try:
        socket.create_connection(("127.0.0.1", port), 2).close()
        return True
    except OSError:
        return False

class Toy(Model):
    def fit(self, task, db, train_table, val_table, *, seed, time_limit=None):
        status = Path("/proc/self/status").read_text()
        test = self.context.split.test
        own = socket.create_server(("localhost", 0))
        self.notes = {
            "loopback": connects(own.getsockname()[1]),
            "listener": connects(%d),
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
    with socket.create_server(("127.0.0.1", 0)) as listener:
        method = write_method(tmp_path / "toy", PROBE % (listener.getsockname()[1], folders))
        (record,) = relbox.bench(
            method, tasks=task, runtime=runtime, results=folders[1], weights={"net": tmp_path / "net"}
        )
    seen, exposed = record.final_fits[0].notes, runtime == "local"
    assert (seen["listener"], seen["folders"], seen["variable"]) == (exposed, [exposed] * 3, False)
    assert (seen["test columns"], seen["weights"], list(record.weights)) == (
        ["timestamp", "customer"],
        "numbers",
        ["net/w.txt"],
    )
    assert seen["loopback"]
    if not exposed:
        assert (seen["root"], seen["capable"], seen["read-only"]) == (False, False, [True, True])
        assert record.image.id.startswith("sha256:") and record.image.digest is None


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
    assert "relbox-test-future:7 speaks protocol version '7', and this relbox speaks version 1" in result.stderr
