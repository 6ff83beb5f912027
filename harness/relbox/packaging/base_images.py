"""The bottom of every image: a Python image, and on it the base with the method's system packages."""

import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence

import docker

from relbox.core import files
from relbox.core.console import say
from relbox.core.errors import RelboxError
from relbox.core.machine import proxy_variables
from relbox.core.settings import Settings
from relbox.packaging import builder
from relbox.packaging.builder import Inspected
from relbox.packaging.engine import connect, engine_errors, remove_container
from relbox.packaging.manifest import DEFAULT_PYTHON, Flavour, MethodFolder
from relbox.packaging.registries import pull

# Torch compiles CUDA kernels at run time, with the C compiler that the full image has.
_OFFICIAL_PYTHON = {"cpu": "python:{}-slim-bookworm", "cuda": "python:{}-bookworm"}
_BOOTSTRAPPED_PYTHON = "localhost/relbox-python"
_DEBIAN_RELEASES = {"3.11": "bookworm", "3.13": "trixie"}


def python_image(
    api: docker.APIClient, settings: Settings, version: str = DEFAULT_PYTHON, flavour: Flavour = "cpu"
) -> Inspected:
    official, chosen = _OFFICIAL_PYTHON[flavour].format(version), settings.environ.get("RELBOX_PYTHON_IMAGE")
    with files.locked(settings.cache / "locks" / "python-image"):
        for reference in [chosen] if chosen else [official, f"{_BOOTSTRAPPED_PYTHON}:{version}"]:
            if image := builder.inspect(api, reference):
                return image
        try:
            return pull(api, chosen or official)
        except RelboxError as error:
            if chosen or version not in _DEBIAN_RELEASES or not shutil.which("mmdebstrap"):
                raise RelboxError(
                    f"{error} Set RELBOX_PYTHON_IMAGE to an image with Python {version}, or use `--runtime sandbox`. "
                    f"With mmdebstrap installed, relbox makes one for {' or '.join(_DEBIAN_RELEASES)} by itself."
                ) from None
        return _bootstrap(api, version, settings)


def _bootstrap(api: docker.APIClient, version: str, settings: Settings) -> Inspected:
    say("No registry answers; making a Python image from Debian's packages (once)...")
    script = builder.IMAGES / "bootstrap-python.sh"
    with tempfile.NamedTemporaryFile() as archive:
        if subprocess.run(["sh", script, _DEBIAN_RELEASES[version]], stdout=archive, env=settings.environ).returncode:
            raise RelboxError(f"{script} failed; set RELBOX_PYTHON_IMAGE to an image with Python {version}.")
        api.import_image_from_file(archive.name, _BOOTSTRAPPED_PYTHON, version)
    return api.inspect_image(f"{_BOOTSTRAPPED_PYTHON}:{version}")


def base_key(python: Inspected, version: str, packages: Sequence[str]) -> object:
    return [python["Id"], version, packages, builder.dockerfile("base")]


def base_image(
    api: docker.APIClient, python: Inspected, version: str, packages: Sequence[str], settings: Settings
) -> Inspected:
    def build() -> str:
        arguments = {"PYTHON_IMAGE": python["Id"], "PYTHON_VERSION": version, "SYSTEM_PACKAGES": " ".join(packages)}
        try:
            return builder.build(api, "base", arguments | proxy_variables(settings.environ))
        except RelboxError as error:
            advice = "\nDebian withdraws old versions of its packages. `relbox lock` pins today's."
            raise RelboxError(f"{error}{advice * bool(packages)}") from None

    return builder.build_once(api, "base", base_key(python, version, packages), build, settings)


def pin_system_packages(method: MethodFolder, flavour: Flavour, settings: Settings) -> list[str]:
    """`name=version` of everything that apt would add to the base for the method's system packages."""
    api = connect(settings)
    script = 'apt-get update -qq && apt-get install --simulate --no-install-recommends "$@"'
    with engine_errors():
        python = python_image(api, settings, method.python, flavour)
        container = api.create_container(
            base_image(api, python, method.python, [], settings)["Id"],
            entrypoint=["sh", "-c", script, "sh", *method.system_packages],
            environment=proxy_variables(settings.environ) | {"LC_ALL": "C"},
            host_config=api.create_host_config(network_mode="host"),
        )["Id"]
        try:
            blocks = api.attach(container, stream=True)
            api.start(container)
            output = b"".join(blocks).decode(errors="replace")
            failed = api.wait(container)["StatusCode"]
        finally:
            remove_container(api, container)
    if failed:
        raise RelboxError(f"apt cannot install the system packages of {method.name}:\n{output.strip()[-2000:]}")
    added = re.findall(r"^Inst (\S+) (?:\[.*?\] )?\((\S+)", output, re.M)
    present = re.findall(r"^(\S+) is already the newest version \((\S+)\)", output, re.M)
    return sorted(f"{name}={version}" for name, version in added + present)
