"""Nothing outlives the harness, and a broken run resumes."""

import signal
import subprocess
import time
import uuid

import psutil
import pytest
from toy_tasks import RELBOX, json_lines, relbox, write_method, write_shop

STUCK = """
import subprocess, sys, time

class Toy(Model):
    search_space = Grid([{"n": n} for n in range(3)])

    def fit(self, task, db, train_table, val_table, *, seed, time_limit=None):
        # Stuck only under a cap of one core, which is not part of the run's id.
        if self.config["n"] == 2 and self.context.threads == 1:
            subprocess.run([sys.executable, "-c", "import time; time.sleep(600)", %r])

    def predict(self, task, db, table):
        return np.zeros(len(table))
"""


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.1)
    return found


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.skipif(psutil.cpu_count() < 2, reason="needs two cores")
@pytest.mark.parametrize(
    ("runtime_name", "harness", "number"),
    [
        ("local", "host", signal.SIGINT),
        ("local", "host", signal.SIGKILL),
        pytest.param("docker", "host", signal.SIGKILL, marks=pytest.mark.docker),
        pytest.param("docker", "container", signal.SIGINT, marks=pytest.mark.docker),
        pytest.param("docker", "container", signal.SIGKILL, marks=pytest.mark.docker),
    ],
)
def test_a_stopped_harness_leaves_nothing_and_resumes(request, tmp_path, monkeypatch, runtime_name, harness, number):
    engine = request.getfixturevalue("docker_engine") if runtime_name == "docker" else None
    mark = uuid.uuid4().hex
    monkeypatch.setenv("RELBOX_OWNER", mark)
    method, task = write_method(tmp_path / "toy", STUCK % mark), write_shop(tmp_path / "shop")
    command = ["bench", method, "--task", task, "--runtime", runtime_name, "--harness", harness, "--results", tmp_path]
    with subprocess.Popen([*RELBOX, *map(str, command), "--cpus", "1"], stderr=subprocess.PIPE, text=True) as process:
        try:
            started = wait_for(
                lambda: [each for each in psutil.process_iter(["cmdline"]) if mark in (each.info["cmdline"] or ())], 300
            )
            started += psutil.Process(process.pid).children(recursive=True)
        finally:
            process.send_signal(number)
        assert "Traceback" not in process.communicate(timeout=60)[1]
    wait_for(lambda: all(map(is_gone, started)), 30)
    if engine:
        owned = {"label": f"org.relbox.owner={mark}"}
        wait_for(lambda: not engine.containers(all=True, filters=owned) and not engine.volumes(owned)["Volumes"], 30)
    assert not list(tmp_path.glob("*/run.json"))
    resumed = relbox(*command, "--json")
    assert "resuming after 2 finished trials" in resumed.stderr
    (line,) = json_lines(resumed)
    assert (line["status"], line["failed_trials"], bool(line["harness_image"])) == ("ok", 0, harness == "container")
