import hashlib

import pytest
from loopback import COMMIT, serve_files

from relbox.core.errors import RelboxError
from relbox.core.settings import Settings
from relbox.packaging.weights import fetch_weights
from relbox_sdk.wire import method_pb2 as pb

DIGEST = hashlib.sha256(b"numbers").hexdigest()


def fetch(tmp_path, served, given=None, path="model.bin"):
    weights = pb.Weights(
        name="net", repository="a/b", revision=COMMIT, files={path: DIGEST}, advice="Accept the licence."
    )
    with serve_files({f"/a/b/resolve/{COMMIT}/model.bin": served} if served else {}) as (url, _):
        settings = Settings(cache=tmp_path / "cache", relbench_cache=tmp_path, environ={"HF_ENDPOINT": url})
        return fetch_weights(weights, given, settings)


def test_weights_are_fetched_once_and_hashed(tmp_path):
    folder, digests = fetch(tmp_path, b"numbers")
    assert ((folder / "model.bin").read_bytes(), digests) == (b"numbers", {"model.bin": DIGEST})
    assert fetch(tmp_path, None) == (folder, digests)


def test_missing_weights_say_how_to_get_them(tmp_path):
    with pytest.raises(RelboxError, match=r"Accept the licence\. .*`--weights net=FOLDER`"):
        fetch(tmp_path, None)


def test_a_corrupt_download_is_refused_and_fetched_afresh(tmp_path):
    with pytest.raises(RelboxError, match="corrupt"):
        fetch(tmp_path, b"number5")
    assert fetch(tmp_path, b"numbers")[1] == {"model.bin": DIGEST}


def test_a_users_folder_is_recorded_by_its_own_hash(tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "own" / "model.bin").write_bytes(b"mine")
    assert fetch(tmp_path, None, tmp_path / "own")[1] == {"model.bin": hashlib.sha256(b"mine").hexdigest()}


@pytest.mark.parametrize("path", ["../outside", "/absolute", "a/../../b"])
def test_an_images_file_names_cannot_leave_the_folder(tmp_path, path):
    with pytest.raises(RelboxError, match="not a plain relative path"):
        fetch(tmp_path, b"numbers", path=path)
