"""Other users can read neither the cache nor a private file that was replaced."""

import pytest

from relbox.core import cache, files


def mode(path):
    return path.stat().st_mode & 0o777


@pytest.mark.parametrize(("kind", "file_mode"), [("censored", 0o600), ("weights", 0o644)])
def test_entries_are_closed_to_others_but_mounted_files_stay_readable(tmp_path, kind, file_mode):
    def build(folder):
        assert mode(folder.parent) == 0o700
        (folder / "rows").touch()
        (folder / "rows").chmod(0o644)
        return True

    (tmp_path / kind).mkdir(0o755)
    entry = cache.entry_path(tmp_path, kind, 1)
    cache.cached(entry, bool, build)
    assert mode(entry / "rows") == file_mode
    assert cache.lookup(entry, bool)


def test_a_replaced_file_keeps_its_permissions(tmp_path):
    (target := tmp_path / "forecast.json").touch(0o600)
    files.write_json(target, [1])
    assert mode(target) == 0o600
