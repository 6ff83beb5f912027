"""Finding method folders and reading their `method.toml`."""

import hashlib
import importlib.util
import re
import tomllib
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from relbox.core.errors import RelboxError
from relbox.core.settings import ASSETS
from relbox.core.spelling import suggestion

METHODS = ASSETS / "methods"
NAME_PATTERN = re.compile(r"[a-z0-9]+([._-][a-z0-9]+)*")
Flavour = Literal["cpu", "cuda"]
_FOLDER_KEYS = {"shared", "torch", "test_requirements", "methods"}
_METHOD_KEYS = {"name", "entry", "summary"}


@dataclass(frozen=True, kw_only=True)
class MethodFolder:
    """One method that a folder offers."""

    name: str
    entry: str
    summary: str
    folder: Path
    shared: tuple[str, ...]
    """Packages under `methods/shared` that the code imports."""
    torch: bool
    """Whether it is locked twice, with torch's CPU build and with its CUDA build."""
    test_requirements: tuple[str, ...]

    @property
    def built_in(self) -> bool:
        return self.folder.parent == METHODS

    def lock_path(self, flavour: Flavour) -> Path:
        return self.folder / ("requirements.cuda.lock" if self.torch and flavour == "cuda" else "requirements.lock")

    def lock(self, flavour: Flavour) -> Path:
        """The lock to install: the SDK's for a folder without requirements."""
        if not (self.folder / "requirements.in").exists():
            return METHODS / "sdk" / "requirements.lock"
        if not self.lock_path(flavour).exists():
            raise RelboxError(f"{self.folder} has requirements but no lock; run `relbox lock {self.folder}`.")
        return self.lock_path(flavour)

    def sources(self) -> dict[str, Path]:
        """The files that run, by their path in the image's code folder."""
        libraries = [package_folder("relbox_sdk"), *(METHODS / "shared" / name for name in self.shared)]
        files = source_files(self.folder, leave_out={"method.toml", "results", "report", "tests"})
        for library in libraries:
            files |= {f"{library.name}/{name}": path for name, path in source_files(library).items()}
        return files


def package_folder(name: str) -> Path:
    spec = importlib.util.find_spec(name)
    assert spec and spec.origin
    return Path(spec.origin).parent


def source_files(folder: Path, leave_out: Collection[str] = ()) -> dict[str, Path]:
    """A folder's files, less hidden ones, bytecode, environments, tests, prose and requirements."""
    files: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        if path.name.startswith((".", "test_")) or path.name in ("__pycache__", *leave_out):
            continue
        if path.is_dir():
            if not (path / "pyvenv.cfg").exists():
                files |= {f"{path.name}/{name}": file for name, file in source_files(path).items()}
        elif path.suffix not in {".md", ".lock", ".in"}:
            files[path.name] = path
    return files


def tree_digest(files: dict[str, Path], *extra: str) -> str:
    lines = [f"{name} {hashlib.sha256(path.read_bytes()).hexdigest()}" for name, path in sorted(files.items())]
    return hashlib.sha256("\n".join([*lines, *extra]).encode()).hexdigest()


def read_folder(folder: Path) -> list[MethodFolder]:
    path = folder / "method.toml"
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        raise RelboxError(f"{folder} has no method.toml; `relbox new FOLDER` starts a method.") from None
    except ValueError as error:
        raise RelboxError(f"{path} is not valid TOML in UTF-8: {error}.") from None
    shared = document.get("shared", [])
    if not isinstance(shared, list) or not all((METHODS / "shared" / str(name)).is_dir() for name in shared):
        offered = ", ".join(sorted(library.name for library in (METHODS / "shared").glob("relbox_*")))
        raise RelboxError(f"{path}: `shared` must be a list of libraries out of {offered}.")
    entries = document.get("methods") or [{key: document[key] for key in document.keys() - _FOLDER_KEYS}]
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise RelboxError(f"{path}: write each of several methods as a [[methods]] table.")
    for entry in entries:
        if unknown := sorted(entry.keys() - _METHOD_KEYS):
            keys = ", ".join(sorted(_METHOD_KEYS | _FOLDER_KEYS))
            raise RelboxError(f"{path}: unknown key `{unknown[0]}`; the keys are {keys}.")
        if not NAME_PATTERN.fullmatch(str(entry.get("name", ""))):
            raise RelboxError(f'{path}: `name` must be lower-case letters, digits and dashes, such as "my-model".')
        if not re.fullmatch(r"[\w.]+:\w+", str(entry.get("entry", ""))):
            raise RelboxError(f'{path}: `entry` must name a module and a class, such as "model:Mean".')
    return [
        MethodFolder(
            name=str(entry["name"]),
            entry=entry["entry"],
            summary=str(entry.get("summary", "")),
            folder=folder.resolve(),
            shared=tuple(shared),
            torch=bool(document.get("torch")),
            test_requirements=tuple(document.get("test_requirements", ())),
        )
        for entry in entries
    ]


def built_in_methods() -> dict[str, MethodFolder]:
    methods = [method for path in METHODS.glob("*/method.toml") for method in read_folder(path.parent)]
    return {method.name: method for method in sorted(methods, key=lambda method: method.name)}


def find_folder(text: str) -> MethodFolder | None:
    """The method that `NAME`, `FOLDER` or `FOLDER:NAME` stands for, or None for what can only be an image."""
    built_in = built_in_methods()
    if text in built_in:
        return built_in[text]
    folder, _, name = text.rpartition(":") if not Path(text).is_dir() else (text, "", "")
    if folder and (not name or (Path(folder) / "method.toml").exists()):
        offered = read_folder(Path(folder))
        chosen = [method for method in offered if name in ("", method.name)]
        if len(chosen) != 1:
            raise RelboxError(f"{folder} offers {', '.join(each.name for each in offered)}; write {folder}:NAME.")
        return chosen[0]
    if re.search(r"[:@]|^[\w-][\w.-]*\.[\w-]+/", text):
        return None
    raise RelboxError(
        f"Unknown method `{text}`.{suggestion(text, built_in)} Give a built-in name "
        "(see `relbox list`), a method folder, an image with its tag or digest, or sif:FILE."
    )


def require_folder(text: str) -> MethodFolder:
    method = find_folder(text)
    if method is None:
        raise RelboxError(f"`{text}` is an image; this command needs a built-in name or a method folder.")
    return method
