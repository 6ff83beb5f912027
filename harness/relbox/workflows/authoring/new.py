"""Starting a method folder from the template."""

import re
import shutil
from pathlib import Path

from relbox.core.errors import RelboxError
from relbox.packaging.manifest import SDK_LOCK, built_in_methods
from relbox.packaging.sources import package_folder


def write_new_method(folder: Path) -> str:
    """Returns the method's name, which comes from the folder's."""
    name = "-".join(re.findall(r"[a-z0-9]+", folder.resolve().name.lower()))[:64].rstrip("-")
    if not name or name in built_in_methods():
        raise RelboxError(f"`{folder.resolve().name}` cannot name a method; use letters, and no built-in's name.")
    if folder.exists() and any(not path.name.startswith(".") for path in folder.iterdir()):
        raise RelboxError(f"{folder} is not empty; name a new folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for file in ("model.py", "test_model.py", "requirements.in"):
        shutil.copyfile(package_folder("relbox") / "packaging" / "template" / file, folder / file)
    shutil.copyfile(SDK_LOCK, folder / "requirements.lock")
    (folder / "method.toml").write_text(f'name = "{name}"\nentry = "model:ShrunkMean"\n')
    return name
