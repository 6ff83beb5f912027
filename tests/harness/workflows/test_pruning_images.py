import contextlib
import io
import json
import os
import shutil
import tarfile
from pathlib import Path

import pytest

from relbox.cli import main


@pytest.mark.docker
def test_only_relboxs_unused_images_are_pruned_and_only_when_named(tmp_path_factory, monkeypatch, capsys, unavailable):
    if os.getuid() or not shutil.which("dockerd"):
        unavailable("an engine of the test's own needs root and dockerd")
    monkeypatch.syspath_prepend(Path(__file__).resolve().parents[3] / "benchmarks")
    from fault_rigs import Engine

    folder = tmp_path_factory.mktemp("e")  # Short, for the engine's sockets.
    with contextlib.closing(Engine(folder / "e")) as engine:
        monkeypatch.setenv("DOCKER_HOST", engine.host)
        monkeypatch.setenv("RELBOX_CACHE_DIR", str(folder / "cache"))
        for repository in ("localhost/relbox/idle", "localhost/relbox/busy", "theirs"):
            content = io.BytesIO()
            with tarfile.open(fileobj=content, mode="w") as archive:
                archive.add(__file__, repository)
            engine.api.import_image_from_data(content.getvalue(), repository, "1")
        engine.api.create_container("localhost/relbox/busy:1", "none")

        def tags():
            return sorted(tag for image in engine.api.images() for tag in image["RepoTags"])

        assert main(["cache", "--json"]) == 0
        size = 2 * Path(__file__).stat().st_size
        assert json.loads(capsys.readouterr().out) == {"kind": "images", "entries": 2, "size_bytes": size}
        assert main(["cache", "prune", "--older-than", "0"]) == 0
        assert len(tags()) == 3
        assert main(["cache", "prune", "--older-than", "0", "--kind", "images"]) == 0
        assert tags() == ["localhost/relbox/busy:1", "theirs:1"]
