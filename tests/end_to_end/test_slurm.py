"""On the Slurm that SLURM_CONF names, which must have a GPU to hand out; `.ci/slurm.sh` starts one."""

import os
import re
import shutil
import subprocess

import pytest
from toy_sweeps import Workshop, until
from toy_tasks import relbox

from relbox.records.store import read_records
from relbox.workflows.sweep import queue

pytestmark = pytest.mark.cluster


@pytest.fixture
def shop(tmp_path, unavailable, request):
    if "SLURM_CONF" not in os.environ or not shutil.which("sbatch"):
        unavailable("SLURM_CONF names no Slurm to test on")
    shop = Workshop(tmp_path, gpu=getattr(request, "param", "optional"))
    # Answers only in a job that was given a device, as on a cluster whose other nodes have none.
    (tmp_path / "nvidia-smi").write_text('#!/bin/sh\n[ -n "$SLURM_JOB_GPUS" ] && echo Stand-in, 1 MiB, 580.1, 9.0\n')
    (tmp_path / "nvidia-smi").chmod(0o755)
    shop.environ |= {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    yield shop
    for job in jobs_of(shop):
        subprocess.run(["scancel", job])


def jobs_of(shop):
    return [job.id for key, job in queue.read().items() if (shop.cache / "sweeps" / key).exists()]


def test_a_cpu_job_prepares_for_the_gpu_jobs(shop):
    shop.environ |= {"A_TOKEN": "not-for-the-disk"}
    shop.environ |= {"SLURM_MEM_PER_CPU": "1"}  # As if it were submitted from inside a job.
    options = ["--slurm", "--gpus", "all", "--seed", 0, 1, "--trials", 0, "--sbatch", "mem=4000M"]
    assert set(shop.states(*options)) <= {"queued", "running"}
    assert shop.states(*options, "--wait") == ["done", "done"]

    assert shop.notes("prepare") == ["prepare cpu"] * 2
    assert shop.notes("trial") == ["trial cuda 1"] * 2
    hardware = {(each.hardware.device, each.hardware.memory_bytes) for each in read_records(shop.results)[0]}
    assert hardware == {("Stand-in", 3600 << 20)}
    scripts = [path.read_text() for path in shop.cache.glob("sweeps/*/*_submission.sh")]
    kinds = sorted(("--gres=gpu:1" in script, "--dependency=afterany" in script) for script in scripts)
    assert kinds == [(False, False), (True, True), (True, True)]
    assert not any(b"not-for-the-disk" in path.read_bytes() for path in shop.cache.glob("sweeps/*/[!.]*"))


@pytest.mark.parametrize("shop", ["required"], indirect=True)
def test_a_method_that_cannot_do_without_a_gpu_prepares_in_its_gpu_job(shop):
    assert shop.states("--slurm", "--gpus", "all", "--trials", 0, "--wait") == ["done"]
    assert shop.notes("prepare") == ["prepare cuda"] * 2
    assert len(list(shop.cache.glob("sweeps/*/*_submission.sh"))) == 1


def test_a_preempted_job_is_requeued_and_keeps_its_trials(shop):
    (shop.desk / "hold").touch()
    assert shop.run("--slurm").returncode == 0
    (job,) = jobs_of(shop)
    assert relbox("cache", "prune", "--kind", "labels", env=shop.environ).returncode == 1
    until((shop.desk / "held").exists)
    urgent = ["sbatch", "--partition=urgent", "--exclusive", "--output=/dev/null", "--wrap=true"]
    subprocess.run(urgent, check=True)
    until(lambda: "Restarts=1" in subprocess.check_output(["scontrol", "show", "job", job], text=True))
    (shop.desk / "hold").unlink()
    assert shop.states("--slurm", "--wait") == ["done"]
    assert len(shop.notes("trial")) == 4
    assert [re.match(r"\d+", path.name)[0] for path in shop.cache.glob("sweeps/*/*_submission.sh")] == [job]
    assert not any(trial.error for trial in read_records(shop.results)[0][0].trials)


def test_a_job_that_slurm_refuses_is_reported(shop):
    refused = shop.run("--slurm", "--sbatch", "partition=absent")
    assert refused.returncode == 1
    assert "invalid partition" in refused.stderr.lower() and "Traceback" not in refused.stderr
    assert shop.states("--slurm", "--status") == ["new"]
