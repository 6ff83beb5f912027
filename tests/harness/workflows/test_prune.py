import json
import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from relbox.cli import main
from relbox.core import cache, files


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("RELBOX_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/no-engine")
    return tmp_path


def entry(root, kind, key, *, idle_days=0):
    path = cache.entry_path(root, kind, key)
    cache.cached(path, int, lambda folder: (folder / "data").write_bytes(bytes(10_000)))
    os.utime(path, (time.time() - idle_days * 86400,) * 2)
    return path


def test_sizes_are_shown_by_kind(root, capsys):
    entry(root, "prepared", 1), entry(root, "prepared", 2), entry(root, "labels", 1)
    assert main(["cache", "--json"]) == 0
    rows = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert {row["kind"]: (row["entries"], row["size_bytes"] // 10_000) for row in rows} == {
        "prepared": (2, 2),
        "labels": (1, 1),
    }


def test_pruning_goes_by_last_use(root):
    old, reused, new = (entry(root, "prepared", key, idle_days=days) for key, days in enumerate([40, 40, 2]))
    cache.lookup(reused, int)
    assert main(["cache", "prune", "--dry-run"]) == 0
    assert old.exists()
    assert main(["cache", "prune"]) == 0
    assert set((root / "prepared").iterdir()) == {reused, new}
    assert main(["cache", "prune", "--older-than", "1d", "--kind", "labels"]) == 0
    assert new.exists()
    assert main(["cache", "prune", "--older-than", "1d"]) == 0
    assert set((root / "prepared").iterdir()) == {reused}


def test_leftovers_go_unless_they_are_being_written(root):
    dead, scratch = root / "censored" / f".{'a' * 24}.12345678.partial", root / "scratch" / "tmpabc"
    dead.mkdir(parents=True), scratch.mkdir(parents=True)

    def build(folder):
        assert main(["cache", "prune"]) == 0
        return folder.exists()

    assert cache.cached(cache.entry_path(root, "censored", "live"), bool, build)
    assert not dead.exists() and not scratch.exists()


def test_files_that_are_not_relboxs_are_never_pruned(root):
    theirs = [root / "code" / "thesis", root / "photos" / ("a" * 24), root / "scratch" / "notes"]
    for folder in theirs:
        folder.mkdir(parents=True)
    assert main(["cache", "prune", "--older-than", "0"]) == 0
    assert all(folder.exists() for folder in theirs)


def test_nothing_is_pruned_under_a_running_command(root, capsys):
    old = entry(root, "censored", 1, idle_days=99)
    with cache.in_use(root):
        assert main(["cache", "prune"]) == 1
    assert "is using" in capsys.readouterr().err
    assert old.exists()


def test_a_lock_excludes_others_and_leaves_no_file(tmp_path):
    def count(_):
        with files.locked(tmp_path / "count"):
            (tmp_path / "count").write_text(str(int((tmp_path / "count").read_text()) + 1))

    (tmp_path / "count").write_text("0")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(count, range(200)))
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"count": "200"}


def test_doctor_names_what_is_missing(root, monkeypatch, capsys):
    (root / "nvidia-smi").write_text("#!/bin/sh\necho 'Stand-in, 1 MiB, 580.1, 9.0'\n")
    (root / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(root))
    assert main(["doctor", "--json"]) == 0
    findings = {each["subject"]: each for each in map(json.loads, capsys.readouterr().out.splitlines())}
    assert [name for name in ("local", "docker", "apptainer", "slurm", "gpu") if findings[name]["ok"]] == [
        "local",
        "gpu",
    ]
    assert "`apptainer` is not on PATH" in findings["apptainer"]["detail"]


def test_doctor_fails_when_the_cache_cannot_be_written(root, monkeypatch, capsys):
    (root / "file").touch()
    monkeypatch.setenv("RELBOX_CACHE_DIR", str(root / "file" / "cache"))
    monkeypatch.setenv("PATH", str(root))
    assert main(["doctor"]) == 1
    assert "RELBOX_CACHE_DIR" in capsys.readouterr().out
