"""Fixtures for every test, in the harness's environment and in the methods'."""

import json
import os
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path

import hypothesis
import pytest

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
hypothesis.settings.load_profile("seeded")

# A background job of a shell, as CI may be, inherits an ignored Ctrl-C and would pass it on to what the tests start.
signal.signal(signal.SIGINT, signal.default_int_handler)

ROOT = Path(__file__).resolve().parents[1]


@pytest.fixture(scope="session")
def unavailable():
    """Skips a test for lack of something. CI must have everything, so there it fails the test."""
    return pytest.fail if os.environ.get("CI") else pytest.skip


@pytest.fixture(scope="session")
def shared(unavailable):
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        unavailable("the shared data folder is not beside the checkout")
    return folder


@pytest.fixture(scope="session")
def docker_engine(unavailable):
    """The client of the engine that DOCKER_HOST names."""
    import docker

    try:
        return docker.from_env().api
    except docker.errors.DockerException:
        unavailable("no Docker engine answers")


@pytest.fixture
def registry(unavailable, tmp_path):
    """An image registry on loopback: its process and its address."""
    if not shutil.which("docker-registry"):
        unavailable("docker-registry is not installed")
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = free.getsockname()
    host = f"127.0.0.1:{address[1]}"
    config = {"version": "0.1", "storage": {"filesystem": {"rootdirectory": str(tmp_path / "registry")}}}
    (tmp_path / "registry.yml").write_text(json.dumps({**config, "http": {"addr": host}}))
    with subprocess.Popen(
        ["docker-registry", "serve", tmp_path / "registry.yml"], stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL
    ) as server:
        for _ in range(300):
            with socket.socket() as probe:
                if probe.connect_ex(address) == 0:
                    break
            time.sleep(0.1)
        yield server, host
        server.kill()


@pytest.fixture(scope="session")
def apptainer(docker_engine, unavailable):
    """With the engine that builds its images."""
    if not shutil.which("apptainer"):
        unavailable("apptainer is not installed")


@pytest.fixture(scope="session")
def sandbox(unavailable):
    from relbox.core.errors import InfrastructureError
    from relbox.runtimes.sandbox import check_sandbox

    try:
        check_sandbox()
    except InfrastructureError as error:
        unavailable(str(error))


@pytest.fixture(params=["local", "sandbox", pytest.param("docker", marks=pytest.mark.docker)])
def runtime(request):
    if request.param != "local":
        request.getfixturevalue({"docker": "docker_engine", "sandbox": "sandbox"}[request.param])
    return request.param


@pytest.fixture
def rel_f1(shared, monkeypatch):
    monkeypatch.setenv("RELBENCH_CACHE_DIR", str(shared / "data" / "relbench"))
