"""`relbox build`."""

import argparse

from relbox.core.errors import RelboxError
from relbox.core.options import RUNTIMES
from relbox.core.settings import Settings
from relbox.packaging.manifest import require_folder
from relbox.runtimes.registry import open_runtime


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("methods", nargs="*", metavar="METHOD", help="a built-in name or a method folder")
    parser.add_argument("--harness", action="store_true", help="build the harness's own image, for Compose")
    parser.add_argument("--flavour", choices=["cpu", "cuda"], default="cpu", help="the build of torch; default: cpu")
    parser.add_argument("--runtime", choices=RUNTIMES, help="default: docker where an engine answers, else local")


def run(args: argparse.Namespace, settings: Settings) -> int:
    for method in args.methods:
        require_folder(method)
    if args.harness:
        from relbox.workflows.bench.in_container import tag_harness_image

        print(tag_harness_image(settings))
    elif not args.methods:
        raise RelboxError("Name a method to build, or pass --harness.")
    with open_runtime(args.runtime, settings) as runtime:
        for method in args.methods:
            print(runtime.resolve(method, args.flavour).location[0])
    return 0
