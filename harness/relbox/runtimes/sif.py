"""SIF files in the cache: converted once from an OCI image, or copied, and kept with the digests of their source."""

import json
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

import docker
import msgspec

from relbox.core import cache, files
from relbox.core.console import say
from relbox.core.errors import RelboxError
from relbox.core.image import Image, is_digest_reference
from relbox.core.settings import Settings
from relbox.packaging.registries import archived_id

_SIF_FILE = "image.sif"
_KEPT = "predictor-images"


class Sif(msgspec.Struct):
    image: Image
    labels: dict[str, str]
    path: str = ""


def from_engine(api: docker.APIClient, name: str, image_id: str, settings: Settings) -> Sif:
    """`name` is what this engine calls the image."""

    def make(target: Path) -> Image:
        _convert(api.get_image(name), target, settings)
        return Image(id=image_id)

    return _stored(image_id, make, settings)


def from_archive(archive: Path, settings: Settings) -> Sif:
    """`archive` is what `docker save` wrote. The image keeps the id that it had in its engine."""
    image_id = archived_id(archive)

    def make(target: Path) -> Image:
        _convert(archive, target, settings)
        return Image(id=image_id)

    return _stored(image_id, make, settings)


def from_file(file: Path, settings: Settings) -> Sif:
    """Copied, so that replacing the file changes nothing that runs. Its hash is all that identifies it."""

    def make(target: Path) -> Image:
        shutil.copyfile(file, target)
        return Image()

    return _stored(files.file_stamp(file), make, settings)


def from_registry(reference: str, settings: Settings) -> Sif:
    """A digest is pulled once. A tag may have moved, so it is pulled each time."""
    if is_digest_reference(reference):
        return _stored(reference, lambda target: _pull(reference, target, settings), settings)
    (settings.cache / "sif").mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(files.PARTIAL_SUFFIX, ".", settings.cache / "sif") as folder:
        staged = Path(folder, _SIF_FILE)
        image = _pull(reference, staged, settings)
        say(f"{reference} is {image.digest}. Name it so, and it is not pulled again.")

        def make(target: Path) -> Image:
            staged.rename(target)
            return image

        return _stored(image.digest, make, settings)


def find(image: Image, settings: Settings) -> Sif | None:
    """The file in the cache that is this image, however it came there."""
    for entry in sorted(path for kind in ("sif", _KEPT) for path in (settings.cache / kind).glob("[!.]*")):
        found = cache.lookup(entry, Sif)
        if found and (found.image.sif_digest == image.sif_digest or (image.id and found.image.id == image.id)):
            return msgspec.structs.replace(found, path=str(entry / _SIF_FILE))
    return None


def keep(sif: Sif, settings: Settings) -> None:
    """Copy the file to where pruning does not look."""

    def build(folder: Path) -> Sif:
        shutil.copyfile(sif.path, folder / _SIF_FILE)
        return sif

    cache.cached(cache.entry_path(settings.cache, _KEPT, sif.image.sif_digest), Sif, build)


def unpacked(sif: Sif, settings: Settings) -> Path:
    """The file's content as a folder. Apptainer's own `--unsquash` would unpack it again for every container."""

    def build(folder: Path) -> bool:
        say("FUSE is not available here; unpacking the image (once)...")
        _apptainer(["build", "--sandbox", "--fix-perms", "root", sif.path], folder, settings)
        return True

    entry = cache.entry_path(settings.cache, "unpacked", sif.image.sif_digest)
    cache.cached(entry, bool, build)
    return entry / "root"


def _stored(key: object, make: Callable[[Path], Image], settings: Settings) -> Sif:
    def build(folder: Path) -> Sif:
        image = make(folder / _SIF_FILE)
        image.sif_digest = f"sha256:{files.file_digest(folder / _SIF_FILE)}"
        found = json.loads(_apptainer(["inspect", "--json", "--labels", _SIF_FILE], folder, settings))
        return Sif(image, found["data"]["attributes"].get("labels") or {})

    entry = cache.entry_path(settings.cache, "sif", key)
    return msgspec.structs.replace(cache.cached(entry, Sif, build), path=str(entry / _SIF_FILE))


def _convert(archive: Path | Iterable[bytes], target: Path, settings: Settings) -> None:
    say("Converting the image to a SIF file (once)...")
    with tempfile.TemporaryDirectory(dir=target.parent) as name:
        # Under a plain name, because Apptainer reads a colon in a path as the start of a tag.
        source = Path(name, "image.tar")
        if isinstance(archive, Path):
            source.symlink_to(archive)
        else:
            with source.open("wb") as file:
                file.writelines(archive)
        _apptainer(["build", str(target), f"docker-archive:{source.name}"], source.parent, settings)


def _pull(reference: str, target: Path, settings: Settings) -> Image:
    say(f"Pulling {reference}...")
    with tempfile.TemporaryDirectory(dir=target.parent) as name:
        _apptainer(["build", str(target), f"docker://{reference}"], Path(name), settings)
        # Apptainer does not say what it pulled, but its cache, empty until now, is an OCI layout of that one image.
        layout = Path(name, "cache", "blob")
        digest = json.loads((layout / "index.json").read_bytes())["manifests"][0]["digest"]
        manifest = json.loads((layout / "blobs" / digest.replace(":", "/")).read_bytes())
    repository = docker.utils.parse_repository_tag(reference)[0]
    pullable = reference if is_digest_reference(reference) else f"{repository}@{digest}"
    return Image(id=manifest["config"]["digest"], digest=pullable)


def _apptainer(arguments: list[str], folder: Path, settings: Settings) -> str:
    """Run in `folder`, which also takes the place of Apptainer's cache in the user's home."""
    environ = {**settings.environ, "APPTAINER_CACHEDIR": str(folder), "APPTAINER_DISABLE_CACHE": "false"}
    command = ["apptainer", "--silent", *arguments]
    result = subprocess.run(command, cwd=folder, env=environ, capture_output=True, text=True)
    if result.returncode:
        raise RelboxError(f"`apptainer {arguments[0]}` failed on {arguments[-1]}: {result.stderr.strip()[-2000:]}")
    return result.stdout
