import signal
import subprocess

import pytest
from toy_sweeps import Workshop, until
from toy_tasks import RELBOX, json_lines, relbox

from relbox.core.machine import available_cpus, available_memory_bytes
from relbox.records.store import read_records


@pytest.fixture
def shop(tmp_path):
    return Workshop(tmp_path)


def test_a_file_of_parallel_runs_is_planned_done_and_then_skipped(shop, tmp_path):
    jobs = min(2, available_cpus())
    file = tmp_path / "sweep.toml"
    file.write_text(
        'methods = "toy"\ntasks = ["shop/churn.yaml"]\nseeds = [0, 1]\nresults = "results"\nruntime = "local"\n'
    )
    planned = relbox("sweep", file, "--dry-run", env=shop.environ)
    assert "2 of 2 runs would start" in planned.stdout
    assert not shop.results.exists() and not (shop.cache / "code").exists()

    assert relbox("sweep", file, "--jobs", jobs, env=shop.environ).returncode == 0
    caps = {(each.hardware.cpus, each.hardware.memory_bytes) for each in read_records(shop.results)[0]}
    assert caps == {(available_cpus() // jobs, available_memory_bytes() // jobs)}
    assert (len(shop.notes("prepare")), len(shop.notes("trial"))) == (2, 8)

    again = json_lines(shop.run("--seed", 0, 1, 2, "--dry-run", "--json"))
    assert [(line["state"], line["due"]) for line in again] == [("done", False), ("done", False), ("new", True)]
    assert not list(shop.results.rglob("*.lock"))


def test_a_methods_fault_is_repeated_only_on_request(shop):
    (shop.desk / "fail").touch()
    failed = shop.run("--trials", 0)
    assert failed.returncode == 1
    assert "method-fault" in failed.stdout and "told to fail" in failed.stdout
    (shop.desk / "fail").unlink()
    assert shop.states("--trials", 0) == ["method-fault"]
    assert shop.states("--trials", 0, "--retry-failed") == ["done"]


def test_an_interrupted_sweep_shows_so_and_keeps_its_trials(shop):
    (shop.desk / "hold").touch()
    with subprocess.Popen([*RELBOX, *shop.arguments()], env=shop.environ) as sweep:
        try:
            until((shop.desk / "held").exists)
            assert shop.states("--status") == ["running"]
            assert relbox("cache", "prune", "--kind", "labels", env=shop.environ).returncode == 1
        finally:
            sweep.send_signal(signal.SIGINT)
    until(lambda: not list(shop.cache.glob("scratch/*")))
    assert "interrupted: 2 trials finished" in shop.run("--status").stdout
    (shop.desk / "hold").unlink()
    assert shop.states() == ["done"]
    assert len(shop.notes("trial")) == 4


def test_prepare_alone_fills_the_cache_for_the_run(shop):
    prepared = relbox("prepare", shop.method, "--task", shop.task, "--runtime", "local", env=shop.environ)
    assert prepared.returncode == 0, prepared.stderr
    assert (len(shop.notes("prepare")), shop.notes("trial")) == (2, [])
    assert shop.states() == ["done"]
    assert len(shop.notes("prepare")) == 2
    assert read_records(shop.results)[0][0].seconds.prepare > 0

    record = next(shop.results.glob("*/run.json"))
    record.write_text(record.read_text().replace('"train": 320', '"train": 321'))
    assert shop.states("--status") == ["interrupted"]
