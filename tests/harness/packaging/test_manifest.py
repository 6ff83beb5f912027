import re

import pytest
from toy_tasks import write_method

from relbox.core.errors import RelboxError
from relbox.packaging.catalog import built_in_summaries
from relbox.packaging.code import code_digest
from relbox.packaging.manifest import built_in_methods, find_folder


@pytest.mark.parametrize("text", ["ghcr.example/me/model", "127.0.0.1:5000/m:v1", "m@sha256:" + "0" * 64])
def test_image_references_are_not_folders(text):
    assert find_folder(text) is None


def test_a_misspelt_method_gets_the_nearest_name():
    with pytest.raises(RelboxError, match="Did you mean `lightgbm`"):
        find_folder("lightgmb")


def test_a_folder_with_several_methods_needs_a_name():
    folder = built_in_methods()["constant-global"].folder
    assert find_folder(f"{folder}:constant-per-entity").name == "constant-per-entity"
    with pytest.raises(RelboxError, match="offers constant-global, constant-per-entity"):
        find_folder(str(folder))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('name = "../x"\nentry = "a:B"', "`name` must be"),
        ('name = "x"', "`entry` must name"),
        ('name = "x"\nentry = "a:B"\nentri = 1', "unknown key `entri`"),
        ("name = ", "not valid TOML"),
    ],
)
def test_a_bad_manifest_is_refused_by_key(tmp_path, text, message):
    (tmp_path / "method.toml").write_text(text)
    with pytest.raises(RelboxError, match=message):
        find_folder(str(tmp_path))


def test_the_digest_follows_code_but_not_tests_results_or_hidden_files(tmp_path):
    method = find_folder(str(write_method(tmp_path, "")))
    before = code_digest(method, "cpu")
    (tmp_path / "results").mkdir()
    for name in (".env", "test_model.py", "README.md", "results/run.json"):
        (tmp_path / name).write_text("x")
    assert code_digest(method, "cpu") == before
    (tmp_path / "helper.py").write_text("x")
    assert code_digest(method, "cpu") != before


@pytest.mark.parametrize("method", built_in_methods().values(), ids=built_in_methods())
def test_every_lock_has_hashes_and_no_address(method):
    for flavour in ("cpu", "cuda"):
        text = method.lock(flavour).read_text()
        assert "://" not in text
        assert len(re.findall(r"^\w.*\\\n +--hash=sha256:", text, re.M)) == len(re.findall(r"^\w", text, re.M)) > 0


def test_the_quick_list_of_built_ins_agrees_with_the_manifests():
    assert built_in_summaries() == {name: method.summary for name, method in built_in_methods().items()}
