"""Pulling and pushing images, and the two names that identify one in any engine: its id and its digest.

Docker has two image stores. In the classic one, as in Podman and Apptainer, an image's id is the digest of its
configuration, and only a pulled or pushed image has a repository digest. In the containerd store the id is the digest
of the manifest, and every tag has a repository digest. relbox records what the classic store would say.
"""

import hashlib
import json
import re
import tarfile
import tempfile
from pathlib import Path

import docker

from relbox.core.console import say
from relbox.core.errors import RelboxError
from relbox.core.image import Image, is_digest_reference
from relbox.core.scratch import scratch_folder
from relbox.core.settings import Settings
from relbox.packaging.builder import LOCAL_PREFIX, Inspected, inspect

# In the containerd store, a tag in this repository gives an image's classic id.
_IDS = f"{LOCAL_PREFIX}ids"


def pull(api: docker.APIClient, reference: str) -> Inspected:
    say(f"Pulling {reference}...")
    try:
        errors = [step["error"] for step in api.pull(reference, stream=True, decode=True) if "error" in step]
        if not errors:
            return api.inspect_image(reference)
    except docker.errors.APIError as error:
        errors = [str(error.explanation)]
    raise RelboxError(f"The image {reference} could not be pulled: {errors[0].rstrip('.')}.")


def push(api: docker.APIClient, image: str, repository: str, tag: str) -> str:
    """Returns `repository@sha256:...`. The login is the one that `docker login` stored."""
    say(f"Pushing {repository}:{tag}...")
    api.tag(image, repository, tag, force=True)
    steps = list(api.push(repository, tag, stream=True, decode=True))
    for step in steps:
        if found := re.search(r"digest: (sha256:[0-9a-f]{64})", step.get("status", "")):
            return f"{repository}@{found[1]}"
    reason = next((step["error"] for step in steps if "error" in step), "no digest came back")
    raise RelboxError(f"The push to {repository} failed: {reason}. If it needs a login, run `docker login`.")


def archived_id(archive: Path) -> str:
    """The id of the one image in a file that `docker save` wrote."""

    def read(content: tarfile.TarFile, name: str) -> bytes:
        member = content.extractfile(name)
        return member.read() if member else b""

    try:
        with tarfile.open(archive) as content:
            (image,) = json.loads(read(content, "manifest.json"))
            return f"sha256:{hashlib.sha256(read(content, image['Config'])).hexdigest()}"
    except (tarfile.TarError, EOFError, KeyError, TypeError, ValueError):
        raise RelboxError(f"{archive} is not what `docker save` writes for one image; save it again.") from None


class ImageStore:
    def __init__(self, api: docker.APIClient, settings: Settings, *, containerd: bool) -> None:
        self._api, self._settings, self._containerd = api, settings, containerd

    def fetch(self, reference: str) -> Inspected:
        """An id or a digest names one image for ever. A tag that came from a registry is looked up there again."""
        local = inspect(self._api, reference)
        if re.fullmatch(r"sha256:[0-9a-f]{64}", reference):
            if found := local or inspect(self._api, f"{_IDS}:{reference.removeprefix('sha256:')}"):
                return found
            raise RelboxError(f"This engine has no image {reference}, and a local id cannot be pulled.")
        if local and (is_digest_reference(reference) or not self._came_from_registry(reference, local)):
            return local
        return pull(self._api, reference)

    def identify(self, reference: str, image: Inspected) -> Image:
        """The digest is preferably in the repository that `reference` names."""
        digests = sorted(image.get("RepoDigests") or (), key=lambda each: not _same_repository(each, reference))
        digest = reference if is_digest_reference(reference) else next(filter(self._is_published, digests), None)
        return Image(id=self._classic_id(image), digest=digest)

    def load(self, archive: Path) -> None:
        with archive.open("rb") as file:
            for step in self._api.load_image(file):
                if "error" in step:
                    raise RelboxError(f"The file's image could not be loaded: {step['error']}.")
                if self._containerd and (loaded := re.search(r"sha256:[0-9a-f]{64}", step.get("stream", ""))):
                    self._classic_id(self._api.inspect_image(loaded[0]))

    def _came_from_registry(self, tag: str, image: Inspected) -> bool:
        return any(_same_repository(each, tag) and self._is_published(each) for each in image.get("RepoDigests") or ())

    def _is_published(self, digest: str) -> bool:
        if digest.startswith("localhost/"):  # relbox's own images, and whatever Podman built.
            return False
        try:
            return not self._containerd or bool(self._api.inspect_distribution(digest))
        except docker.errors.APIError:
            return False

    def _classic_id(self, image: Inspected) -> str:
        if not self._containerd:
            return image["Id"]
        for tag in image.get("RepoTags") or ():
            if tag.startswith(f"{_IDS}:"):
                return tag.replace(_IDS, "sha256")
        # This store tells the configuration's digest only to whoever saves the image, so that is done once.
        with tempfile.NamedTemporaryFile(dir=scratch_folder(self._settings)) as file:
            file.writelines(self._api.get_image(image["Id"]))
            file.flush()
            found = archived_id(Path(file.name))
        self._api.tag(image["Id"], _IDS, found.removeprefix("sha256:"))
        return found


def _same_repository(digest: str, reference: str) -> bool:
    """Podman writes out the default registry's name, and Docker leaves it out."""
    first, second = (docker.utils.parse_repository_tag(each)[0] for each in (digest, reference))
    return f"/{first}".endswith(f"/{second}") or f"/{second}".endswith(f"/{first}")
