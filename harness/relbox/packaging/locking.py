"""Writing locks: uv resolves the versions, and whatever has no ready wheel is built into one now.

So installing a lock runs nobody's build script, and needs neither git nor a compiler.
"""

import re
import shutil
import tempfile
import tomllib
from collections.abc import Sequence
from pathlib import Path

from relbox.core import files
from relbox.core.console import say
from relbox.core.errors import RelboxError
from relbox.core.settings import Settings
from relbox.packaging import locks
from relbox.packaging.environments import cpu_torch_source, run_uv
from relbox.packaging.manifest import DEFAULT_PYTHON, SDK_LOCK, Flavour, MethodFolder


def resolve(
    requirements: Sequence[Path],
    target: Path,
    settings: Settings,
    *,
    python: str = DEFAULT_PYTHON,
    cpu_torch: bool = False,
    folder: Path | None = None,
) -> None:
    """Resolve for Linux and macOS, with hashes and without index addresses. Pins in `target` stay where they can.

    Relative paths among the requirements start at `folder`.
    """
    arguments = ["pip", "compile", *map(str, requirements), "--universal", "--generate-hashes", "--no-header"]
    arguments += ["--python-version", python, "--fork-strategy", "fewest", "--no-annotate"]
    platforms = [f"python_version == '{python}' and sys_platform != 'win32'"]
    with tempfile.TemporaryDirectory() as project:
        # uv takes the platforms to resolve for from a project file only.
        Path(project, "pyproject.toml").write_text(f"[tool.uv]\nenvironments = {platforms}\n")
        arguments += ["--project", project, "--output-file", str(target)]
        run_uv([*arguments, *(cpu_torch_source(settings) if cpu_torch else [])], settings, folder)


def lock_method(method: MethodFolder, settings: Settings) -> list[Path]:
    """The locks and wheels that were written. A failure leaves the old ones as they were."""
    own = method.folder / "requirements.in"
    if not method.needs_lock:
        raise RelboxError(f"{own} does not exist. List the method's packages there; without it the SDK's lock is used.")
    flavours: list[Flavour] = ["cpu", "cuda"] if method.torch else ["cpu"]
    with tempfile.TemporaryDirectory() as name:
        draft, builder = Path(name), _WheelBuilder(method, Path(name), settings)
        (draft / "source.in").write_text("\n".join(method.source_requirements))
        inputs = [SDK_LOCK.with_suffix(".in"), draft / "source.in", *([own] if own.exists() else [])]
        texts = {}
        for flavour in flavours:
            target, resolved = method.lock_path(flavour), draft / f"{flavour}.lock"
            earlier = locks.Lock(target).requirements if target.exists() else []
            resolved.write_text("\n".join(filter(locks.FROM_INDEX.fullmatch, earlier)))
            cpu_torch = method.torch and flavour == "cpu"
            resolve(inputs, resolved, settings, python=method.python, cpu_torch=cpu_torch, folder=method.folder)
            text = builder.with_wheels(locks.Lock(resolved))
            texts[target] = "".join(f"# {note}\n" for note in _notes(method, flavour, builder, settings)) + text
        outdated = {path for target in texts if target.exists() for path in locks.Lock(target).wheels.values()}
        wheels = [method.folder / locks.WHEELS / wheel.name for wheel in builder.wheels.values()]
        for source, target in zip(builder.wheels.values(), wheels, strict=True):
            with files.atomic(target) as partial:
                shutil.copyfile(source, partial)
    for target, text in texts.items():
        with files.atomic(target) as partial:
            partial.write_text(text, encoding="utf-8")
    for path in outdated.difference(wheels):
        path.unlink(missing_ok=True)
    return [*texts, *wheels]


def _notes(method: MethodFolder, flavour: Flavour, builder: "_WheelBuilder", settings: Settings) -> list[str]:
    notes = [f"python: {method.python}"] if method.python != DEFAULT_PYTHON else []
    notes += [f"made from: {digest}" for digest in locks.wishes_digest(method)]
    for source in builder.wheels:
        if (folder := method.folder / source).is_dir():
            notes.append(f"source folder: {locks.folder_digest(folder)} {source}")
        else:
            notes.append(f"built from: {re.sub(r'//[^/@]+@', '//', source)}")  # Without a token in the address.
    if method.system_packages:
        from relbox.packaging.base_images import pin_system_packages

        notes += [f"system package: {pin}" for pin in pin_system_packages(method, flavour, settings)]
    return notes


class _WheelBuilder:
    def __init__(self, method: MethodFolder, draft: Path, settings: Settings) -> None:
        self.wheels: dict[str, Path] = {}
        """By what each was built from: a folder, an address with its commit, or `name==version`."""
        self._method, self._draft, self._settings = method, draft, settings

    def with_wheels(self, lock: locks.Lock) -> str:
        """The lock's text, with a wheel and its hash in place of each entry that needs a build."""
        from_source = self._names_to_build(lock)

        def replace(entry: re.Match[str]) -> str:
            requirement, _, marker = entry[1].removeprefix("-e ").partition(" ; ")
            if locks.FROM_INDEX.fullmatch(requirement) and _name(requirement) not in from_source:
                return entry[0]
            wheel = self._build(requirement.rpartition(" @ ")[2])
            pin = f"{_name(wheel.name.partition('-')[0])} @ ./{locks.WHEELS}/{wheel.name}"
            return f"{pin}{marker and ' ; '}{marker} \\\n    --hash=sha256:{files.file_digest(wheel)}"

        return re.sub(r"^([^#\s].*?)(?: \\\n +--hash=\S+)*$", replace, lock.text, flags=re.M)

    def _names_to_build(self, lock: locks.Lock) -> set[str]:
        """Those that method.toml lists, and those of which the index has no wheel."""
        if self._method.built_in:
            return set()
        pins = [pin for pin in lock.requirements if locks.FROM_INDEX.fullmatch(pin) and "+cpu" not in pin]
        (self._draft / "pins.in").write_text("\n".join(pins))
        arguments = ["pip", "compile", str(self._draft / "pins.in"), "--no-deps", "--format", "pylock.toml"]
        listing = run_uv([*arguments, "--python-version", self._method.python], self._settings, self._method.folder)
        unbuilt = {package["name"] for package in tomllib.loads(listing)["packages"] if not package.get("wheels")}
        return unbuilt | {_name(each) for each in self._method.source_requirements if locks.FROM_INDEX.fullmatch(each)}

    def _build(self, source: str) -> Path:
        if source not in self.wheels:
            say(f"Building a wheel of {source}...")
            folder = tempfile.mkdtemp(dir=self._draft)
            path = self._method.folder / source
            pip = ["tool", "run", "--python", self._method.python, "pip", "wheel", "--no-deps", "--wheel-dir", folder]
            only_source = ["--no-binary", _name(source)] if "==" in source else []
            run_uv([*pip, *only_source, str(path) if path.exists() else source], self._settings, self._method.folder)
            (self.wheels[source],) = Path(folder).glob("*.whl")
        return self.wheels[source]


def _name(requirement: str) -> str:
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", requirement)[0]).lower()
