"""`relbox new`."""

import argparse
import re
import shlex
import shutil
from pathlib import Path

from relbox.core.errors import RelboxError
from relbox.core.settings import Settings
from relbox.packaging.manifest import METHODS, built_in_methods, package_folder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="a new or empty folder; it names the method")


def run(args: argparse.Namespace, settings: Settings) -> int:
    folder: Path = args.folder
    name = "-".join(re.findall(r"[a-z0-9]+", folder.resolve().name.lower()))[:64].rstrip("-")
    if not name or name in built_in_methods():
        raise RelboxError(f"`{folder.resolve().name}` cannot name a method; use letters, and no built-in's name.")
    if folder.exists() and any(not path.name.startswith(".") for path in folder.iterdir()):
        raise RelboxError(f"{folder} is not empty; name a new folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for file in ("model.py", "test_model.py", "requirements.in"):
        shutil.copyfile(package_folder("relbox") / "packaging" / "template" / file, folder / file)
    shutil.copyfile(METHODS / "sdk" / "requirements.lock", folder / "requirements.lock")
    (folder / "method.toml").write_text(f'name = "{name}"\nentry = "model:ShrunkMean"\n')
    quoted = shlex.quote(str(folder))
    print(f"Wrote the method {name}. Edit {folder / 'model.py'}, then:")
    print(f"  relbox test {quoted}\n  relbox bench {quoted}\n  relbox publish {quoted} REPOSITORY")
    return 0
