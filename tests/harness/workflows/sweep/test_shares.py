import pytest
from hypothesis import given
from hypothesis import strategies as st

from relbox.core.errors import RelboxError
from relbox.core.machine import available_memory_bytes
from relbox.core.options import Options
from relbox.workflows.sweep import slurm
from relbox.workflows.sweep.groups import Cluster
from relbox.workflows.sweep.local import shares


@pytest.fixture(autouse=True, scope="module")
def sixteen_cores():
    with pytest.MonkeyPatch.context() as patch:
        for module in ("relbox.core.options", "relbox.workflows.sweep.local"):
            patch.setattr(f"{module}.available_cpus", lambda: 16)
        yield


@given(parallel=st.integers(1, 16), spare_gpus=st.integers(0, 5))
def test_shares_are_equal_and_do_not_overlap(parallel, spare_gpus):
    found = shares(Options(gpus=",".join(map(str, range(parallel + spare_gpus)))), parallel)
    assert len(found) == parallel
    assert {(options.cpus, memory) for options, memory in found} == {(16 // parallel, found[0][1])}
    assert sum(memory for _, memory in found) <= available_memory_bytes()
    devices = [device for options, _ in found for device in options.gpus.split(",")]
    assert len(set(devices)) == len(devices)


@pytest.mark.parametrize(
    ("options", "parallel", "message"),
    [
        ({}, 0, "1 or more"),
        ({}, 17, "17 cores"),
        ({"cpus": 6}, 3, "18 cores"),
        ({"memory_bytes": available_memory_bytes()}, 2, "`--memory`"),
        ({"gpus": "all"}, 2, "a GPU each"),
        ({"gpus": "0,0"}, 2, "a GPU each"),
    ],
)
def test_jobs_that_would_compete_are_refused(options, parallel, message):
    with pytest.raises(RelboxError, match=message):
        shares(Options(**options), parallel)


@pytest.mark.parametrize(
    ("cluster", "options", "message"),
    [
        ({}, {"runtime": "docker"}, "outside a Slurm job"),
        ({}, {"gpus": "0"}, "Slurm chooses"),
        ({"job_seconds": 60}, {}, "5m or more"),
        ({"sbatch": {"time": "60"}}, {}, "--job-time"),
        ({"gpu_sbatch": {"p": "gpu"}}, {}, "long name"),
        ({"sbatch": {"account": "lab\necho"}}, {}, "long name"),
    ],
)
def test_what_slurm_cannot_honour_is_refused(cluster, options, message):
    with pytest.raises(RelboxError, match=message):
        slurm.check(Cluster(**cluster), Options(**options))
