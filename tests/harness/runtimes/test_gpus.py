"""Against a stand-in for nvidia-smi."""

import pytest

from relbox.core.errors import RelboxError
from relbox.runtimes.gpus import gpu_name
from relbox.workflows.authoring.environment import selects_gpu_tests


@pytest.fixture
def machine_with(tmp_path, monkeypatch):
    def install(line):
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{line}'\n")
        (tmp_path / "nvidia-smi").chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path))

    return install


@pytest.mark.parametrize(
    ("line", "problem"),
    [("Tesla V100, 16384 MiB, 580.65.06, 7.0", "capability 7.0"), ("A100, 40960 MiB, 535.104.05, 8.0", "580 or later")],
)
def test_built_ins_are_refused_where_their_cuda_cannot_run(machine_with, line, problem):
    machine_with(line)
    with pytest.raises(RelboxError, match=problem):
        gpu_name("all", built_in=True)
    assert gpu_name("all", built_in=False) == line.partition(",")[0]


def test_a_current_gpu_is_named(machine_with):
    machine_with("NVIDIA RTX PRO 6000, 97887 MiB, 590.44, 12.0")
    assert gpu_name("0,1", built_in=True) == "NVIDIA RTX PRO 6000"


def test_the_marker_gpu_selects_the_cuda_lock():
    assert all(map(selects_gpu_tests, (["-m", "gpu"], ["tests", "-mgpu"], ["-m", "gpu and not download"])))
    assert not any(map(selects_gpu_tests, ([], ["-m", "not gpu"], ["tests/gpu"], ["-m", "download", "-k", "gpu"])))
