"""Reading a lock, and telling whether it still answers what the method asks for.

A lock is a requirements file with hashes. What that format cannot say is in comments at the top, which are called
notes here: the Python version, the system packages, and what the lock was made from.
"""

import functools
import re
from dataclasses import dataclass
from pathlib import Path

from relbox.core import files
from relbox.core.errors import RelboxError
from relbox.core.settings import ASSETS
from relbox.packaging.catalog import METHODS
from relbox.packaging.manifest import DEFAULT_PYTHON, PYTHON_PATTERN, Flavour, MethodFolder
from relbox.packaging.sources import code_files, tree_digest

WHEELS = "wheels"
"""The folder beside a lock that holds what `relbox lock` built from source."""
WHEEL_PATTERN = re.compile(rf"(?<= @ )\./({WHEELS}/[\w.+!-]+\.whl)")
# `name==1.0 ; marker`, as against an address, a path or an option.
FROM_INDEX = re.compile(r"(?!\S*\.(whl|zip|gz)$)\w[\w.-]* *(\[[^]]*\])? *([<>=!~(;][^@]*)?")


@dataclass(frozen=True)
class Lock:
    path: Path

    @functools.cached_property
    def text(self) -> str:
        return self.path.read_text(encoding="utf-8")

    @property
    def built_in(self) -> bool:
        return self.path.parent.parent == METHODS or self.path.parent == ASSETS / "images"

    def notes(self, name: str) -> list[str]:
        return re.findall(rf"^# {name}: (.+)$", self.text, re.M)

    @property
    def python(self) -> str:
        return next(filter(PYTHON_PATTERN.fullmatch, self.notes("python")), DEFAULT_PYTHON)

    @property
    def system_packages(self) -> list[str]:
        """Debian's, each as `name=version`."""
        return [each for each in self.notes("system package") if re.fullmatch(r"\w[\w.+:-]*=[\w.+:~-]+", each)]

    @property
    def wheels(self) -> dict[str, Path]:
        return {name: self.path.parent / name for name in WHEEL_PATTERN.findall(self.text)}

    @property
    def requirements(self) -> list[str]:
        """Each with its marker, and without its hashes."""
        return [entry.partition("--hash")[0].strip() for entry in entries(self.text)]


def entries(text: str) -> list[str]:
    """The entries of a requirements file, without comments."""
    lines = re.sub(r"(^|\s)#.*", "", text).replace("\\\n", " ").splitlines()
    return [line.strip() for line in lines if line.strip()]


def asked_for(method: MethodFolder) -> list[str]:
    """The entries of `requirements.in`, and of the files that it includes."""

    def read(path: Path) -> list[str]:
        found = []
        for entry in entries(path.read_text(encoding="utf-8-sig")):
            included = re.fullmatch(r"(?:-r|--requirement)[ =]*(.+)", entry)
            found += read(path.parent / included[1]) if included else [entry]
        return found

    own = method.folder / "requirements.in"
    return read(own) if own.exists() else []


def wishes_digest(method: MethodFolder) -> list[str]:
    """The note that stands for what the pins themselves do not show. Most methods ask for nothing of that kind."""
    direct = [entry for entry in asked_for(method) if not FROM_INDEX.fullmatch(entry) and "--" not in entry[:2]]
    wishes = [*method.system_packages, *method.source_requirements, *direct]
    return [files.value_digest(sorted(wishes))[:16]] if wishes else []


def folder_digest(folder: Path) -> str:
    """Of a package's source folder."""
    sources = code_files(folder, leave_out={"build"}) | {path.name: path for path in folder.glob("pyproject.toml")}
    return tree_digest(sources)[:16]


def current_lock(method: MethodFolder, flavour: Flavour) -> Lock:
    """The lock to install. One that is out of date is refused."""
    lock = Lock(method.lock(flavour))
    # The project's tests check the built-in locks, which spares every command the time.
    if not lock.built_in and (reason := why_stale(method, lock)):
        raise RelboxError(f"{lock.path} is out of date: {reason}. Run `relbox lock {method.folder}`.")
    return lock


def why_stale(method: MethodFolder, lock: Lock) -> str | None:
    from packaging.requirements import InvalidRequirement, Requirement
    from packaging.utils import canonicalize_name

    if lock.python != method.python:
        return f"it is for Python {lock.python}, and method.toml asks for {method.python}"
    if lock.notes("made from") != wishes_digest(method):
        return "the system packages, or the packages that are built from source, have changed"
    if missing := [name for name, path in lock.wheels.items() if not path.is_file()]:
        return f"{missing[0]} is missing"
    for digest, _, name in (note.partition(" ") for note in lock.notes("source folder")):
        # Whoever was handed the method with its wheels need not have their sources.
        if (method.folder / name).is_dir() and folder_digest(method.folder / name) != digest:
            return f"the code in {name} has changed"
    try:
        pins = [Requirement(entry) for entry in lock.requirements if not entry.startswith("-")]
        wanted = [Requirement(entry) for entry in asked_for(method) if FROM_INDEX.fullmatch(entry)]
    except InvalidRequirement as error:
        return str(error).partition("\n")[0]
    for each in wanted:
        found = [pin for pin in pins if canonicalize_name(pin.name) == canonicalize_name(each.name)]
        versions = [clause.version for pin in found for clause in pin.specifier]
        applies = not each.marker or each.marker.evaluate({"python_version": lock.python})
        if applies and not any(pin.url for pin in found) and not list(each.specifier.filter(versions)):
            return f"requirements.in asks for {each}, and the lock has {' and '.join(versions) or 'no such package'}"
    return None
