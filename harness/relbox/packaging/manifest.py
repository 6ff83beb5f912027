"""Finding method folders and reading their `method.toml`."""

import re
import tomllib
from pathlib import Path
from typing import Literal

import msgspec

from relbox.core.errors import RelboxError
from relbox.core.image import is_digest_reference
from relbox.core.spelling import suggestion
from relbox.packaging.catalog import METHODS
from relbox.packaging.sources import code_files, is_code, named_files, package_folder, source_files

NAME_PATTERN = re.compile(r"[a-z0-9]+([._-][a-z0-9]+)*")
SDK_LOCK = METHODS / "sdk" / "requirements.lock"
DEFAULT_PYTHON = "3.11"
PYTHON_PATTERN = re.compile(r"3\.(1[1-9]|[2-9]\d)")
_NEVER_PACKED = ("method.toml", "results", "report", "tests")
Flavour = Literal["cpu", "cuda"]


class _Entry(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The keys of one method: at the top of the file, or in a [[methods]] table."""

    name: str = ""
    entry: str = ""
    summary: str = ""


class _Manifest(_Entry, frozen=True, kw_only=True):
    """All keys of `method.toml`."""

    methods: tuple[_Entry, ...] = ()
    shared: tuple[str, ...] = ()
    """Packages under `methods/shared` that the code imports."""
    torch: bool = False
    """Whether it is locked twice, with torch's CPU build and with its CUDA build."""
    test_requirements: tuple[str, ...] = ()
    data: tuple[str, ...] = ()
    """Files to pack besides the code: paths, folders or glob patterns."""
    python: str = DEFAULT_PYTHON
    system_packages: tuple[str, ...] = ()
    """Debian's, by name or as `name=version`."""
    source_requirements: tuple[str, ...] = ()
    """Python packages that `relbox lock` builds into wheels: from git, a folder, or the index's source."""


class MethodFolder(_Manifest, frozen=True, kw_only=True):
    """One method that a folder offers."""

    folder: Path

    @property
    def built_in(self) -> bool:
        return self.folder.parent == METHODS

    def lock_path(self, flavour: Flavour) -> Path:
        return self.folder / ("requirements.cuda.lock" if self.torch and flavour == "cuda" else "requirements.lock")

    @property
    def needs_lock(self) -> bool:
        """Whether it asks for anything that the SDK's lock lacks."""
        wishes = self.system_packages or self.source_requirements or self.python != DEFAULT_PYTHON
        return bool(wishes) or (self.folder / "requirements.in").exists()

    def lock(self, flavour: Flavour) -> Path:
        """The method's own lock, or the SDK's."""
        if not self.needs_lock:
            return SDK_LOCK
        if not self.lock_path(flavour).exists():
            raise RelboxError(f"{self.folder} has requirements but no lock; run `relbox lock {self.folder}`.")
        return self.lock_path(flavour)

    def data_files(self) -> dict[str, Path]:
        return named_files(self.folder, self.data)

    def sources(self) -> dict[str, Path]:
        """The files that are packed, by their path in the image's code folder."""
        libraries = [package_folder("relbox_sdk"), *(METHODS / "shared" / name for name in self.shared)]
        files = code_files(self.folder, _NEVER_PACKED) | self.data_files()
        for library in libraries:
            files |= {f"{library.name}/{name}": path for name, path in code_files(library).items()}
        return files

    def unpacked_files(self) -> list[str]:
        """Those that are neither code nor named in `data`."""
        named = self.data_files()
        found = source_files(self.folder, _NEVER_PACKED)
        return [name for name, path in found.items() if not is_code(path) and name not in named]


def read_folder(folder: Path) -> list[MethodFolder]:
    path = folder / "method.toml"
    try:
        manifest = msgspec.convert(tomllib.loads(path.read_text(encoding="utf-8-sig")), _Manifest)
    except FileNotFoundError:
        raise RelboxError(f"{folder} has no method.toml; `relbox new FOLDER` starts a method.") from None
    except msgspec.ValidationError as error:
        reason = str(error).replace("Object contains unknown field", "unknown key").replace("$.", "")
        raise RelboxError(f"{path}: {reason}. The keys are {', '.join(sorted(_Manifest.__struct_fields__))}.") from None
    except ValueError as error:
        raise RelboxError(f"{path} is not valid TOML in UTF-8: {error}.") from None
    if not all((METHODS / "shared" / name).is_dir() for name in manifest.shared):
        offered = ", ".join(sorted(library.name for library in (METHODS / "shared").glob("relbox_*")))
        raise RelboxError(f"{path}: `shared` must be a list of libraries out of {offered}.")
    if not PYTHON_PATTERN.fullmatch(manifest.python):
        raise RelboxError(f'{path}: `python` must be "3.11" or a later version, such as "3.12".')
    if not all(re.fullmatch(r"[a-z0-9][a-z0-9.+-]+(=[\w.+:~-]+)?", each) for each in manifest.system_packages):
        raise RelboxError(f'{path}: `system_packages` must list Debian\'s packages, such as ["libgeos-c1v5"].')
    entries = manifest.methods or (manifest,)
    if not all(NAME_PATTERN.fullmatch(each.name) for each in entries):
        raise RelboxError(f'{path}: `name` must be lower-case letters, digits and dashes, such as "my-model".')
    if not all(re.fullmatch(r"[\w.]+:\w+", each.entry) for each in entries):
        raise RelboxError(f'{path}: `entry` must name a module and a class, such as "model:Mean".')
    common = msgspec.structs.asdict(manifest)
    return [MethodFolder(**common | msgspec.structs.asdict(each), folder=folder.resolve()) for each in entries]


def built_in_methods() -> dict[str, MethodFolder]:
    methods = [method for path in METHODS.glob("*/method.toml") for method in read_folder(path.parent)]
    return {method.name: method for method in sorted(methods, key=lambda method: method.name)}


def find_folder(text: str) -> MethodFolder | None:
    """The method that `NAME`, `FOLDER` or `FOLDER:NAME` stands for, or None for what can only be an image."""
    built_in = built_in_methods()
    if text in built_in:
        return built_in[text]
    if is_digest_reference(text):
        return None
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
