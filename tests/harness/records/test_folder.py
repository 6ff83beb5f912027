import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from relbox.core.errors import RelboxError
from relbox.records.folder import read_run
from relbox.records.store import find_run, read_records

(FROZEN,) = (Path(__file__).resolve().parents[2] / "fixtures" / "v1" / "results").iterdir()


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(FROZEN, tmp_path / FROZEN.name)


def edit(folder, **fields):
    path = folder / "run.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


def test_an_edited_record_is_named_and_not_read(folder):
    edit(folder, test_score=0.99)
    records, (problem,) = read_records(folder.parent)
    assert records == [] and "does not match its checksum" in problem


def test_other_line_endings_and_key_order_are_no_edit(folder):
    path = folder / "run.json"
    path.write_text(json.dumps(json.loads(path.read_text()), sort_keys=True, indent=4), newline="\r\n")
    assert read_run(folder).record == read_run(FROZEN).record


def test_a_later_format_asks_for_an_upgrade(folder):
    edit(folder, format_version=99)
    with pytest.raises(RelboxError, match="upgrade relbox"):
        read_run(folder)


def test_a_run_is_found_by_the_start_of_its_id(folder):
    assert find_run(folder.parent, folder.name[:4]).folder == folder
    with pytest.raises(RelboxError, match="No run starts with `x`"):
        find_run(folder.parent, "x")


@given(name=st.sampled_from(["run.json", "test.parquet"]), where=st.floats(0, 0.999), bit=st.integers(0, 7))
def test_a_flipped_bit_is_refused_or_changes_nothing(tmp_path_factory, name, where, bit):
    folder = shutil.copytree(FROZEN, tmp_path_factory.mktemp("run") / FROZEN.name)
    content = bytearray((folder / name).read_bytes())
    content[int(where * len(content))] ^= 1 << bit
    (folder / name).write_bytes(content)
    try:
        run = read_run(folder)
        predictions = run.predictions("test").selected
    except RelboxError:
        return
    assert run.record == read_run(FROZEN).record
    assert np.array_equal(predictions, read_run(FROZEN).predictions("test").selected)
