import json
import shutil
from pathlib import Path

import pytest

from relbox.cli import main
from relbox.records.folder import write_checksum

V1 = Path(__file__).resolve().parents[3] / "fixtures" / "v1"


@pytest.fixture
def folder(tmp_path):
    (found,) = (shutil.copytree(V1, tmp_path / "v1") / "results").iterdir()
    return found


def forge(folder, change):
    record = json.loads((folder / "run.json").read_text())
    change(record)
    (folder / "run.json").write_text(json.dumps(record))
    write_checksum(folder)


def rescore(folder):
    return main(["reproduce", folder.name, "--results", str(folder.parent), "--mode", "scores"])


@pytest.mark.parametrize("score", ["test_score", "val_score", "default_test_score"])
def test_a_forged_score_is_found(folder, capsys, score):
    forge(folder, lambda record: record.update({score: 0.99}))
    assert rescore(folder) == 1
    assert "recorded 0.990000" in capsys.readouterr().out


def test_a_missing_task_file_is_asked_for(folder, capsys):
    shutil.rmtree(folder.parents[1] / "shop")
    assert rescore(folder) == 1
    assert "give its YAML file with `--task`" in capsys.readouterr().err
