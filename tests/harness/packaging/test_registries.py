"""An image's id and digest under Docker's containerd image store, against a stand-in for its API."""

import hashlib
import io
import json
import tarfile

import docker
import pytest

from relbox.core.image import Image
from relbox.core.settings import Settings
from relbox.packaging.registries import ImageStore

MANIFEST, CONFIG = "sha256:" + "a" * 64, "sha256:" + hashlib.sha256(b"{}").hexdigest()


class ContainerdEngine:
    """It holds one image. Its id is its manifest's digest, and each tag has a repository digest, pushed or not."""

    def __init__(self, *tags, pushed=()):
        self.tags, self.pushed, self.calls = list(tags), pushed, []

    def inspect_image(self, reference):
        digests = [f"{tag.rpartition(':')[0]}@{MANIFEST}" for tag in self.tags]
        if reference not in (MANIFEST, *self.tags, *digests):
            raise docker.errors.NotFound("no such image")
        return {"Id": MANIFEST, "RepoTags": self.tags, "RepoDigests": digests}

    def inspect_distribution(self, reference):
        if reference.partition("@")[0] not in self.pushed:
            raise docker.errors.APIError("denied")
        return {"Descriptor": {"digest": MANIFEST}}

    def pull(self, reference, **options):
        self.calls.append("pull")
        return []

    def tag(self, image, repository, tag):
        self.tags.append(f"{repository}:{tag}")

    def get_image(self, image):
        self.calls.append("save")
        content = io.BytesIO()
        with tarfile.open(fileobj=content, mode="w") as archive:
            for name, data in {"manifest.json": json.dumps([{"Config": "c"}]).encode(), "c": b"{}"}.items():
                member = tarfile.TarInfo(name)
                member.size = len(data)
                archive.addfile(member, io.BytesIO(data))
        return [content.getvalue()]


@pytest.fixture
def identify(tmp_path):
    def find(engine, reference):
        store = ImageStore(engine, Settings(cache=tmp_path, relbench_cache=tmp_path), containerd=True)
        return store.identify(reference, store.fetch(reference))

    return find


def test_an_unpushed_tag_is_used_as_it_is_and_gets_the_classic_id(identify):
    engine = ContainerdEngine("mine:1")
    assert identify(engine, "mine:1") == identify(engine, CONFIG) == Image(id=CONFIG, digest=None)
    assert engine.calls == ["save"]


def test_a_pushed_tag_is_looked_up_again_and_has_a_digest(identify):
    engine = ContainerdEngine("mine:1", "host.example/me/m:1", pushed=["host.example/me/m"])
    published = Image(id=CONFIG, digest=f"host.example/me/m@{MANIFEST}")
    assert identify(engine, "mine:1") == identify(engine, CONFIG) == published and "pull" not in engine.calls
    assert identify(engine, "host.example/me/m:1") == published and "pull" in engine.calls
