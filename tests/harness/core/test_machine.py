import pytest

from relbox.core.machine import available_cpus, available_memory_bytes

VERSION_2 = {
    "proc/self/cgroup": "0::/pod/worker\n",
    "sys/fs/cgroup/pod/cpu.max": "150000 100000\n",
    "sys/fs/cgroup/pod/memory.max": "1000\n",
    "sys/fs/cgroup/pod/worker/cpu.max": "max 100000\n",
    "sys/fs/cgroup/pod/worker/memory.max": "max\n",
}
# In a container the listing gives the host's path, and the container's own group is mounted at the top.
VERSION_1 = {
    "proc/self/cgroup": "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc\n0::/\n",
    "sys/fs/cgroup/cpu/cpu.cfs_quota_us": "50000\n",
    "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000\n",
    "sys/fs/cgroup/memory/memory.limit_in_bytes": "1000\n",
}


@pytest.mark.parametrize("files", [VERSION_1, VERSION_2])
def test_a_pods_limits_cap_the_cores_and_the_memory(files, tmp_path):
    assert available_memory_bytes(tmp_path) > 2**28
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert (available_cpus(tmp_path), available_memory_bytes(tmp_path)) == (1, 900)
