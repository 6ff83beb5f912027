import json
import shutil
from pathlib import Path

import pytest

from relbox.cli import main
from relbox.records.folder import write_checksum
from relbox.runtimes.registry import open_runtime_for
from relbox.workflows.replay import reproduce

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


def raise_test_score(record):
    record["test_score"] = record["final_fits"][0]["test_metrics"]["roc_auc"] = 0.99


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (raise_test_score, "test score: roc_auc 0.8007812, recorded 0.9900000"),
        (lambda record: record.update(test_score=0.99), "not that of its final fit"),
        (lambda record: record.update(val_score=0.99), "validation score"),
        (lambda record: record.update(default_test_score=0.5), "default test score"),
        (lambda record: record.update(test_interval=[0.79, 0.81]), "test interval"),
        (lambda record: record["final_fits"][0]["test_metrics"].update(f1=0.9), "stored test predictions: f1"),
        (lambda record: record["trials"][0]["val_metrics"].update(accuracy=1), "of trial 0: accuracy"),
        (lambda record: record["rows"].update(test=4000), "rows"),
        (lambda record: record["seconds"].update(total=0.001), "total seconds"),
        (lambda record: record.update(peak_memory_bytes=1), "peak memory"),
        (lambda record: record.update(data_fingerprint="0"), "data fingerprint"),
        (lambda record: record["final_fits"][0].update(predictions_fingerprint="0"), "not the predictions"),
    ],
)
def test_a_forged_figure_is_named(folder, capsys, change, named):
    forge(folder, change)
    assert rescore(folder) == 1
    assert named in "".join(capsys.readouterr())


def test_a_folder_is_scored_whole_and_no_bad_run_stops_the_others(folder, capsys):
    forge(shutil.copytree(folder, folder.with_name("forged")), raise_test_score)
    (shutil.copytree(folder, folder.with_name("lost")) / "run.json").unlink()
    assert main(["reproduce", str(folder.parent)]) == 1
    lines = capsys.readouterr().out.splitlines()
    assert [line.split()[0] for line in lines if line[0] != " "] == ["refused:", "identical:", "different,", "1"]
    assert lines[-1] == "1 of 3 runs hold."


def test_a_record_of_another_release_runs_with_todays_code_and_never_chooses_the_runtime(folder, capsys):
    assert json.loads((folder / "run.json").read_text())["runtime"] == "local"
    opened = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reproduce, "open_runtime_for", lambda *given: opened.append(given[1]) or open_runtime_for(*given))
        assert main(["reproduce", str(folder)]) == 0
    printed = capsys.readouterr().out
    assert opened == [None] and printed.startswith("identical") and "today's constant-per-entity" in printed


def test_a_missing_task_file_is_asked_for(folder, capsys):
    shutil.rmtree(folder.parents[1] / "shop")
    assert rescore(folder) == 1
    assert "give its YAML file with `--task`" in capsys.readouterr().err


def test_a_record_kept_without_predictions_is_checked_by_running_it_again(tmp_path, capsys):
    fixtures = shutil.copytree(V1.parent, tmp_path / "fixtures")
    (folder,) = (fixtures / "v2" / "results").iterdir()
    for path in [*folder.glob("*.parquet"), *folder.glob("log.json")]:
        path.unlink()
    assert rescore(folder) == 1 and "kept without its predictions" in capsys.readouterr().err
    assert main(["reproduce", str(folder)]) == 0 and capsys.readouterr().out.startswith("identical")

    forge(folder, lambda record: record["final_fits"][0].update(predictions_fingerprint="0"))
    main(["reproduce", str(folder)])
    assert "do not have the recorded fingerprint" in capsys.readouterr().out
    forge(folder, lambda record: record["final_fits"][0]["test_metrics"].update(accuracy=1))
    assert main(["reproduce", str(folder)]) == 1
