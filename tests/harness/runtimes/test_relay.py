"""Docker's engine as a remote one is: it cannot see the harness's files."""

import os
import subprocess

import pytest
from toy_tasks import RELBOX, json_lines, write_method, write_shop

from relbox.core.settings import Settings

WEIGHED = """
class Toy(Model):
    profiles = {"quick": Profile(weights=[Weights(name="w", repository="a/b", revision="c", files={"w.npy": None})])}

    def fit(self, task, db, train_table, val_table, *, seed, time_limit=None):
        import socket
        assert [name for _, name in socket.if_nameindex()] == ["lo"]
        assert socket.gethostbyname(socket.gethostname()) == socket.gethostbyname("localhost")
        assert not os.access(self.context.weights["w"], os.W_OK)

    def prepare(self, task, split, folder):
        np.save(folder / "large.npy", np.arange(1_000_000))  # It crosses the streams in many pieces.

    def predict(self, task, db, table):
        assert np.load(self.context.split.prepared / "large.npy").sum() == 499_999_500_000
        return np.full(len(table), float((self.context.weights["w"] / "w.npy").read_text()))
"""
# The harness gets a /tmp and a folder of weights that the engine does not have, and works on a copy in there.
HIDDEN = 'mount -t tmpfs none "$0" && mount -t tmpfs none /tmp && cp -r . /tmp/work && cd /tmp/work && exec "$@"'


@pytest.mark.docker
def test_a_method_runs_with_its_weights_on_an_engine_that_sees_no_file(docker_engine, tmp_path, unavailable):
    weights = Settings.from_environment().cache / "weights"
    if os.getuid() or weights.is_relative_to("/tmp"):
        unavailable("hiding the harness's files needs root, and a cache outside /tmp")
    weights.mkdir(parents=True, exist_ok=True)
    write_shop(tmp_path / "shop"), write_method(tmp_path / "toy", WEIGHED), (tmp_path / "w").mkdir()
    (tmp_path / "w" / "w.npy").write_text("0.25")
    bench = ["bench", "./toy", "--task", "shop/churn.yaml", "--weights", "w=w", "--json", "--harness", "container"]
    command = ["unshare", "--mount", "sh", "-c", HIDDEN, weights, *RELBOX, *bench]
    environ = os.environ | {"RELBOX_OWNER": tmp_path.name}
    result = subprocess.run(command, cwd=tmp_path, env=environ, capture_output=True, text=True)
    (run,) = json_lines(result)
    assert (run["error"], run["runtime"], run["harness_image"]) == (None, "docker", None)
    owned = {"label": f"org.relbox.owner={tmp_path.name}"}
    assert not docker_engine.containers(all=True, filters=owned) and not docker_engine.volumes(owned)["Volumes"]
