"""`relbox publish`."""

import argparse
import contextlib
import re
import sys

import docker

from relbox.cli import arguments
from relbox.core.errors import RelboxError
from relbox.core.settings import Settings
from relbox.packaging import images
from relbox.packaging.manifest import find_folder
from relbox.runtimes.docker import DockerRuntime, engine_errors
from relbox.workflows.verify.findings import report_findings
from relbox.workflows.verify.verify import verify


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("method", metavar="METHOD", help="a built-in name, a folder or a local image")
    parser.add_argument("repository", metavar="REPOSITORY", help="such as registry.example.org/me/method, or with :TAG")
    arguments.add_verification(parser)


def run(args: argparse.Namespace, settings: Settings) -> int:
    find_folder(args.method)
    options = arguments.options_of(args)
    repository, tag = docker.utils.parse_repository_tag(args.repository)
    if not re.fullmatch(r"([\w.-]+(:\d+)?/)?[a-z0-9][a-z0-9._/-]*(:\w[\w.-]*)?", args.repository):
        raise RelboxError(f"`{args.repository}` is not a repository; write it like registry.example.org/me/method:v1.")
    if options.runtime not in (None, "docker"):
        raise RelboxError("Publishing needs the docker runtime.")
    with contextlib.closing(DockerRuntime(settings)) as runtime:
        image = runtime.resolve(args.method, options.flavour).location[0]
        if not report_findings(verify(args.method, runtime, options), sys.stderr):
            raise RelboxError(f"{args.method} failed verification, so nothing was pushed.")
        if runtime.resolve(args.method, options.flavour).location[0] != image:
            raise RelboxError(f"{args.method} changed while it was verified, so nothing was pushed; try again.")
        with engine_errors():
            print(images.push(runtime.api, image, repository, tag or "latest"))
    return 0
