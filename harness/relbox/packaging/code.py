"""A method's code as it runs: a frozen, compiled copy of its sources with the SDK, named by their digest."""

import json
import shutil
import textwrap
from collections.abc import Mapping
from pathlib import Path

from relbox.core import cache, files
from relbox.core.console import say
from relbox.core.errors import RelboxError
from relbox.core.settings import Settings
from relbox.packaging.environments import compile_all, site_packages
from relbox.packaging.locks import WHEELS, current_lock
from relbox.packaging.manifest import Flavour, MethodFolder
from relbox.packaging.sources import tree_digest

IMAGE_CODE = "/opt/relbox/code"
LOCK_FILE = "requirements.lock"
MAX_SOURCE_BYTES = 256 << 20


def code_digest(method: MethodFolder, flavour: Flavour) -> str:
    sources = method.sources()
    if (size := sum(path.stat().st_size for path in sources.values())) > MAX_SOURCE_BYTES:
        raise RelboxError(
            f"{method.folder} has {size >> 20} MiB of code and `data`, over the limit of {MAX_SOURCE_BYTES >> 20} MiB. "
            "Declare large model files as `Weights`."
        )
    return tree_digest(sources, method.name, method.entry, files.file_digest(method.lock(flavour)))


def method_code(method: MethodFolder, flavour: Flavour, digest: str, venv: Path, settings: Settings) -> Path:
    """With its lock, so that the folder alone is enough to run the same code again."""
    lock, entry = current_lock(method, flavour), json.dumps({"name": method.name, "entry": method.entry})
    if left_out := [name for name in method.unpacked_files() if not name.startswith(f"{WHEELS}/")]:
        names = textwrap.shorten(", ".join(left_out), 200, placeholder=" ...")
        say(f"{method.name} gets only code, and the files that `data` in method.toml names. Left out: {names}")
    sources = {**method.sources(), **lock.wheels, LOCK_FILE: lock.path}
    return frozen_code(sources, digest, venv, settings, {"entry.json": entry})


def kept_code(folder: Path) -> tuple[dict[str, Path], str]:
    """The files and the digest of a frozen copy that was kept elsewhere, as in a saved predictor."""
    if not (folder / LOCK_FILE).is_file():
        raise RelboxError("The file names no image, and holds no code with a lock.")
    paths = [path for path in folder.rglob("*") if path.is_file() and path.parent.name != "__pycache__"]
    sources = {str(path.relative_to(folder)): path for path in paths}
    return sources, tree_digest(sources)


def frozen_code(
    sources: Mapping[str, Path], digest: str, venv: Path, settings: Settings, texts: Mapping[str, str]
) -> Path:
    """Editing the sources during a run changes nothing that runs."""

    def build(folder: Path) -> bool:
        for name, path in sources.items():
            (folder / "code" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, folder / "code" / name)
        for name, text in texts.items():
            (folder / "code" / name).write_text(text)
        # A file that does not compile is reported when it is imported, with its line.
        compile_all(venv, folder / "code", IMAGE_CODE, "--invalidation-mode", "unchecked-hash")
        return True

    entry = cache.entry_path(
        settings.cache, "code", [digest, site_packages(venv).parent.name]
    )  # Bytecode fits one Python.
    cache.cached(entry, bool, build)
    return entry / "code"
