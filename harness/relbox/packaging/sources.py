"""Which files of a folder are packed: code by default, and other files only where `method.toml` names them."""

import hashlib
import importlib.util
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from relbox.core.errors import RelboxError

_CODE_SUFFIXES = {".py", ".pyi", ".pyx", ".pxd", ".so", ".c", ".cc", ".cpp", ".h", ".hpp", ".cu", ".cuh", ".sh"}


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
        elif path.suffix not in {".md", ".lock", ".in", ".typed"}:
            files[path.name] = path
    return files


def code_files(folder: Path, leave_out: Collection[str] = ()) -> dict[str, Path]:
    return {name: path for name, path in source_files(folder, leave_out).items() if is_code(path)}


def is_code(path: Path) -> bool:
    """A link counts only if what it points to is code as well."""
    return path.suffix in _CODE_SUFFIXES and (not path.is_symlink() or path.resolve().suffix in _CODE_SUFFIXES)


def named_files(folder: Path, patterns: Sequence[str]) -> dict[str, Path]:
    """The files that `data` names: by path, by glob pattern, or by a folder around them."""
    files: dict[str, Path] = {}
    for pattern in patterns:
        if Path(pattern).is_absolute() or ".." in Path(pattern).parts or not Path(pattern).parts:
            raise RelboxError(f"{folder / 'method.toml'}: `data` names `{pattern}`; name files inside the folder.")
        matches = sorted(folder.glob(pattern))
        if not (found := [path for match in matches for path in (match, *match.rglob("[!.]*")) if path.is_file()]):
            raise RelboxError(f"{folder / 'method.toml'}: `data` names `{pattern}`, and there is no such file.")
        files |= {path.relative_to(folder).as_posix(): path for path in found}
    for name, path in files.items():
        # Otherwise a stranger's folder could bring any of the user's files into the sandbox.
        if not path.resolve().is_relative_to(folder):
            raise RelboxError(f"{folder / name} is a link to a file outside the method's folder; copy the file in.")
    return files


def tree_digest(files: Mapping[str, Path], *extra: str) -> str:
    lines = [f"{name} {hashlib.sha256(path.read_bytes()).hexdigest()}" for name, path in sorted(files.items())]
    return hashlib.sha256("\n".join([*lines, *extra]).encode()).hexdigest()
