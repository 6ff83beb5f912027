"""Pushing a method's image to a registry, once it has passed `verify`."""

import contextlib
import re
import sys

import docker

from relbox.core.errors import RelboxError
from relbox.core.options import Options
from relbox.core.settings import Settings
from relbox.packaging.engine import engine_errors
from relbox.packaging.registries import push
from relbox.runtimes.docker import DockerRuntime
from relbox.workflows.authoring.packed_data import refuse_task_data
from relbox.workflows.verify.findings import report_findings
from relbox.workflows.verify.verify import verify


def publish(method: str, target: str, options: Options, settings: Settings) -> str:
    """`target` is a repository, with or without a tag. Returns `repository@sha256:...`."""
    refuse_task_data(method, [], settings)
    repository, tag = docker.utils.parse_repository_tag(target)
    if not re.fullmatch(r"([\w.-]+(:\d+)?/)?[a-z0-9][a-z0-9._/-]*(:\w[\w.-]*)?", target):
        raise RelboxError(f"`{target}` is not a repository; write it like registry.example.org/me/method:v1.")
    if options.runtime not in (None, "docker"):
        raise RelboxError("Publishing needs the docker runtime.")
    with contextlib.closing(DockerRuntime(settings)) as runtime:
        image = runtime.resolve(method, options.flavour).target
        if not report_findings(verify(method, runtime, options), sys.stderr):
            raise RelboxError(f"{method} failed verification, so nothing was pushed.")
        if runtime.resolve(method, options.flavour).target != image:
            raise RelboxError(f"{method} changed while it was verified, so nothing was pushed; try again.")
        with engine_errors():
            return push(runtime.api, image, repository, tag or "latest")
