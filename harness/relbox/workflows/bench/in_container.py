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

from docker.types import LogConfig, Mount

from relbox.core import janitor
from relbox.core.errors import RelboxError
from relbox.core.image import Image
from relbox.core.settings import Settings
from relbox.packaging import images
from relbox.protocol.method import ReadyMethod
from relbox.runtimes.base import SOCKET_MOUNT, Runtime
from relbox.runtimes.docker import DockerRuntime, connect, engine_errors, remove_container
from relbox.sources.loading import censored_task
from relbox.workflows.bench.job import Job, run_job
from relbox.workflows.bench.summary import report

_ENGINE_SOCKET = "/var/run/docker.sock"
_JOB_FILE = "/run/job"


def tag_harness_image(settings: Settings) -> str:
    api, name = connect(settings), f"{images.LOCAL_PREFIX}harness"
    with engine_errors():
        api.tag(images.harness_image(api, settings)["Id"], name, "latest")
    return f"{name}:latest"


def run_in_container(job: Job, methods: Sequence[ReadyMethod], runtime: Runtime, *, as_json: bool) -> int:
    """Returns the container's exit status."""
    assert isinstance(runtime, DockerRuntime)
    api, settings, labels = runtime.api, runtime.settings, {janitor.OWNER_LABEL: runtime.owner}
    censored = {task: censored_task(task, settings) for task in job.tasks}
    job = dataclasses.replace(job, results=job.results.resolve(), censored=censored)
    # On macOS the engine runs in a virtual machine, where its socket has the usual path and belongs to root.
    socket = Path(getattr(api.get_adapter(api.base_url), "socket_path", _ENGINE_SOCKET))
    engine, group = (str(socket), socket.stat().st_gid) if sys.platform == "linux" else (_ENGINE_SOCKET, 0)
    with engine_errors(), contextlib.ExitStack() as cleanup:
        image = images.harness_image(api, settings)["Id"]
        job_file = runtime.sockets / "job"
        job_file.write_bytes(pickle.dumps((job, methods, Image(id=image), as_json)))
        volume = api.create_volume(labels=labels)["Name"]
        cleanup.callback(api.prune_volumes, filters={"label": f"{janitor.OWNER_LABEL}={runtime.owner}"})
        mounts = [
            Mount(SOCKET_MOUNT, volume, type="volume"),
            Mount(_ENGINE_SOCKET, engine, type="bind"),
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
                group_add=[group],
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
            return report(run_job(job, methods, runtime, image), as_json=as_json)
    except (RelboxError, OSError) as error:
        print(f"relbox: {error}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(_run_job_file())
