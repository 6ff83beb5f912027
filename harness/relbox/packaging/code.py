"""A method's code as it runs: a frozen, compiled copy of its sources with the SDK, named by their digest."""

import json
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from relbox.core import cache, files
from relbox.core.errors import RelboxError
from relbox.core.settings import Settings
from relbox.packaging.manifest import Flavour, MethodFolder, tree_digest

IMAGE_CODE = "/opt/relbox/code"
LOCK_FILE = "requirements.lock"
MAX_SOURCE_BYTES = 256 << 20


def code_digest(method: MethodFolder, flavour: Flavour) -> str:
    sources = method.sources()
    if (size := sum(path.stat().st_size for path in sources.values())) > MAX_SOURCE_BYTES:
        raise RelboxError(
            f"{method.folder} holds {size >> 20} MiB, over the limit of {MAX_SOURCE_BYTES >> 20} MiB. All of it would "
            "go into the image: move data elsewhere, and declare large model files as `Weights`."
        )
    return tree_digest(sources, method.name, method.entry, files.file_digest(method.lock(flavour)))


def method_code(method: MethodFolder, flavour: Flavour, digest: str, venv: Path, settings: Settings) -> Path:
    """With its lock, so that the folder alone is enough to run the same code again."""
    entry = json.dumps({"name": method.name, "entry": method.entry})
    return frozen_code(
        {**method.sources(), LOCK_FILE: method.lock(flavour)}, digest, venv, settings, {"entry.json": entry}
    )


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
        options = ["-qq", "--invalidation-mode", "unchecked-hash", "-d", IMAGE_CODE]
        subprocess.run([venv / "bin" / "python", "-S", "-m", "compileall", *options, folder / "code"], check=False)
        return True

    entry = cache.entry_path(settings.cache, "code", digest)
    cache.cached(entry, bool, build)
    return entry / "code"
