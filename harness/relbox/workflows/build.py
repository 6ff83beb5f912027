"""Building methods' images or environments, and the harness's own image."""

from collections.abc import Iterator, Sequence

from relbox.core.errors import RelboxError
from relbox.core.settings import Settings
from relbox.packaging.manifest import Flavour, require_folder
from relbox.runtimes.registry import open_runtime
from relbox.workflows.authoring.packed_data import refuse_task_data


def build(
    methods: Sequence[str], flavour: Flavour, runtime_name: str | None, settings: Settings, *, harness: bool
) -> Iterator[str]:
    """The name of each thing, as soon as it is built."""
    for method in methods:
        require_folder(method)
        refuse_task_data(method, [], settings)
    if harness:
        from relbox.workflows.bench.in_container import tag_harness_image

        yield tag_harness_image(settings)
    elif not methods:
        raise RelboxError("Name a method to build, or pass --harness.")
    with open_runtime(runtime_name, settings) as runtime:
        for method in methods:
            yield runtime.resolve(method, flavour).target
