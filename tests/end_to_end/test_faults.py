"""The short version of `benchmarks/faults.py`, and the faults that a random moment would rarely find."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from toy_sweeps import Workshop

CAMPAIGN = Path(__file__).resolve().parents[2] / "benchmarks" / "faults.py"
# The first import describes the method. The next two are those of the servers that are started ahead.
KILLED_TOGETHER = """
note("import")
if (DESK / "notes").read_text().count("import") in (2, 3):
    note("killed")
    os.kill(os.getpid(), 9)
"""


@pytest.mark.parametrize(
    ("where", "faults", "tool"),
    [
        pytest.param("local", 7, "mount", marks=pytest.mark.cluster),
        pytest.param("sandbox", 2, "mount", marks=pytest.mark.cluster),
        pytest.param("docker", 1, "dockerd", marks=pytest.mark.docker),
        pytest.param("slurm", 1, "sbatch", marks=pytest.mark.cluster),
    ],
)
def test_a_broken_sweep_resumes_to_the_unbroken_scores(where, faults, tool, unavailable, request):
    if where == "docker":
        request.getfixturevalue("docker_engine")  # It builds the image that the campaign's own engine runs.
    if os.getuid() or not shutil.which(tool) or (where == "slurm" and "SLURM_CONF" not in os.environ):
        unavailable(f"the campaign needs root and {tool}")
    command = [sys.executable, CAMPAIGN, "--where", where, "--faults", str(faults)]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert f"{faults} faults, 0 broke a promise" in result.stdout


def test_a_damaged_environment_is_not_blamed_on_the_method(tmp_path):
    shop = Workshop(tmp_path)
    (shop.cache / "environments").unlink()
    assert shop.states("--trials", 0) == ["done"]
    # Removed and not edited, because uv links the file from its own cache.
    next(shop.cache.glob("environments/*/lib/*/site-packages/numpy/__init__.py")).unlink()
    assert shop.states("--trials", 1) == ["infrastructure-fault"]
    assert shop.states("--trials", 1) == ["done"]


@pytest.mark.cluster
def test_a_full_disk_is_the_machines_fault_whatever_the_library_calls_it(tmp_path, unavailable):
    shop, disk = Workshop(tmp_path), tmp_path / "disk"
    code = (shop.method / "model.py").read_text()
    (shop.method / "model.py").write_text(code.replace("range(1000)", "range(1_000_000)"))
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", disk], capture_output=True).returncode:
        unavailable("a tmpfs cannot be mounted")
    try:
        shop.environ["RELBOX_SCRATCH_DIR"] = str(disk)
        assert shop.states() == ["infrastructure-fault"]
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)
    assert len(shop.notes("prepare")) == 3


def test_one_blow_to_all_started_servers_is_not_the_methods_fault(tmp_path):
    shop = Workshop(tmp_path)
    with (shop.method / "model.py").open("a") as code:
        code.write(KILLED_TOGETHER)
    assert shop.states("--trials", 0) == ["done"]
    assert len(shop.notes("killed")) == 2
