"""The harness in a container of its own, as `make bench` runs it.

The host does what needs the network or the user's files: it builds the images, fetches weights and censors the data.
The container, without a network, streams the splits, tunes, scores and writes the records. Run as a module, this file
is the container's side.
"""

import contextlib
import dataclasses
import os
import pickle
import sys
from collections.abc import Sequence
from pathlib import Path

import docker
from docker.types import LogConfig, Mount

from relbox.core import janitor
from relbox.core.console import say
from relbox.core.errors import RelboxError
from relbox.core.image import Image
from relbox.core.machine import proxy_variables
from relbox.core.settings import Settings
from relbox.packaging import images
from relbox.packaging.builder import LOCAL_PREFIX
from relbox.packaging.engine import connect, engine_errors, remove_container
from relbox.protocol.method import ReadyMethod
from relbox.runtimes.base import SOCKET_MOUNT, Runtime
from relbox.runtimes.docker import DockerRuntime, cannot_see_files
from relbox.sources.loading import censored_task
from relbox.workflows.bench.job import Job, run_job
from relbox.workflows.bench.summary import report

_ENGINE_SOCKET = "/var/run/docker.sock"
_JOB_FILE = "/run/job"


def tag_harness_image(settings: Settings) -> str:
    api, name = connect(settings), f"{LOCAL_PREFIX}harness"
    with engine_errors():
        api.tag(images.harness_image(api, settings)["Id"], name, "latest")
    return f"{name}:latest"


def run_in_container(job: Job, methods: Sequence[ReadyMethod], runtime: Runtime, *, as_json: bool) -> int:
    """Returns the command's exit status."""
    assert isinstance(runtime, DockerRuntime)
    # A rootless engine's container could neither write the user's files nor use the engine's socket.
    if runtime.shares_folders and not runtime.rootless:
        with engine_errors():
            try:
                return _run(job, methods, runtime, as_json=as_json)
            except docker.errors.APIError as error:
                if not cannot_see_files(error):
                    raise
    say("This engine cannot hold the harness, which stays on this machine. The methods run in containers as usual.")
    return report(run_job(job, methods, runtime), job.results, as_json=as_json)


def _run(job: Job, methods: Sequence[ReadyMethod], runtime: DockerRuntime, *, as_json: bool) -> int:
    api, settings, labels = runtime.api, runtime.settings, runtime.labels
    censored = {task: censored_task(task, settings) for task in job.tasks}
    job = dataclasses.replace(job, results=job.results.resolve(), censored=censored)
    socket = runtime.socket
    assert socket
    with contextlib.ExitStack() as cleanup:
        image = images.harness_image(api, settings)["Id"]
        job_file = runtime.sockets / "job"
        job_file.write_bytes(pickle.dumps((job, methods, Image(id=image), as_json)))
        volume = api.create_volume(labels=labels)["Name"]
        cleanup.callback(api.prune_volumes, filters={"label": f"{janitor.OWNER_LABEL}={runtime.owner}"})
        mounts = [
            Mount(SOCKET_MOUNT, volume, type="volume"),
            Mount(_ENGINE_SOCKET, str(socket), type="bind"),
            Mount(_JOB_FILE, str(job_file), type="bind", read_only=True),
            *(Mount(str(folder), str(folder), type="bind") for folder in {settings.cache, job.results}),
        ]
        container = api.create_container(
            image,
            entrypoint=["python", "-m", "relbox.workflows.bench.in_container"],
            hostname="relbox",
            network_disabled=True,
            user=f"{os.getuid()}:{os.getgid()}",
            environment={
                **proxy_variables(settings.environ),  # For the methods that were granted the network.
                "OPENBLAS_NUM_THREADS": "1",
                "HOME": str(Path.home()),
                "RELBOX_CACHE_DIR": str(settings.cache),
                "RELBOX_OWNER": runtime.owner,
                "RELBOX_SOCKET_VOLUME": volume,
            },
            labels=labels,
            host_config=api.create_host_config(
                network_mode="none",
                security_opt=["no-new-privileges"],
                group_add=[socket.stat().st_gid],
                mounts=mounts,
                log_config=LogConfig(type="none"),
            ),
            use_config_proxy=False,
        )["Id"]
        cleanup.callback(remove_container, api, container)
        output = api.attach(container, stream=True, demux=True)
        api.start(container)
        for blocks in output:
            for stream, block in zip((sys.stdout, sys.stderr), blocks, strict=True):
                stream.buffer.write(block or b"")
                stream.flush()
        status = api.wait(container)["StatusCode"]
    if status not in (0, 1):
        raise RelboxError(f"The harness's container ended with status {status}; repeat the command to resume.")
    return status


def _run_job_file() -> int:
    job, methods, image, as_json = pickle.loads(Path(_JOB_FILE).read_bytes())
    try:
        with contextlib.closing(DockerRuntime(Settings.from_environment())) as runtime:
            return report(run_job(job, methods, runtime, image), job.results, as_json=as_json)
    except (RelboxError, OSError) as error:
        print(f"relbox: {error}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(_run_job_file())
