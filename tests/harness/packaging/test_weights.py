import hashlib
import io

import pytest
from loopback import COMMIT, serve_files

from relbox.core.errors import RelboxError
from relbox.core.settings import Settings
from relbox.packaging.weights import fetch_weights
from relbox_sdk.wire import method_pb2 as pb

DIGEST = hashlib.sha256(b"numbers").hexdigest()


def fetch(tmp_path, served, given=None, path="model.bin", licence="", accepted=""):
    weights = pb.Weights(
        name="net",
        repository="a/b",
        revision=COMMIT,
        files={path: DIGEST},
        advice="Accept the licence.",
        licence=licence,
    )
    with serve_files({f"/a/b/resolve/{COMMIT}/model.bin": served} if served else {}) as (url, _):
        environ = {"HF_ENDPOINT": url, "RELBOX_ACCEPT_LICENCES": accepted}
        settings = Settings(cache=tmp_path / "cache", relbench_cache=tmp_path, environ=environ)
        return fetch_weights(weights, given, settings)


def test_weights_are_fetched_once_and_hashed(tmp_path):
    folder, digests = fetch(tmp_path, b"numbers")
    assert ((folder / "model.bin").read_bytes(), digests) == (b"numbers", {"model.bin": DIGEST})
    assert fetch(tmp_path, None) == (folder, digests)


def test_missing_weights_say_how_to_get_them(tmp_path):
    with pytest.raises(RelboxError, match=r"Accept the licence\. .*`--weights net=FOLDER`"):
        fetch(tmp_path, None)


@pytest.mark.parametrize(("accepted", "typed"), [("other,net", None), ("", "yes\n")])
def test_terms_are_shown_and_accepted_before_the_download(tmp_path, capsys, monkeypatch, accepted, typed):
    monkeypatch.setattr("sys.stdin", io.StringIO(typed))
    with pytest.raises(RelboxError, match="not accepted.*RELBOX_ACCEPT_LICENCES"):
        fetch(tmp_path, b"numbers", licence="No commercial use.", accepted="network")
    assert "No commercial use." in capsys.readouterr().err and not (tmp_path / "cache" / "hub").exists()
    monkeypatch.setattr("sys.stdin.isatty", lambda: bool(typed))
    assert fetch(tmp_path, b"numbers", licence="No commercial use.", accepted=accepted)[1] == {"model.bin": DIGEST}
    assert fetch(tmp_path, None, licence="No commercial use.")[1] == {"model.bin": DIGEST}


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
