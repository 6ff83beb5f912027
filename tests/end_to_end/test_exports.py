"""The shared exports whose right value needs a method to run."""

import pandas as pd
import pytest

import relbox
from relbox.cli import main

LOCAL = ["--runtime", "local", "--cpus", "1"]


def test_labels_far_from_zero_are_learned_as_well_as_unshifted_ones(shared, tmp_path):
    task = str(shared / "exports" / "offset-target" / "task.yaml")
    (record,) = relbox.bench("dfs-lightgbm", tasks=[task], runtime="local", cpus=1, trials=0, results=tmp_path)
    assert record.test_score == pytest.approx(74.9041, rel=0.05)


def test_tiny_scores_are_printed_with_their_digits(shared, tmp_path, capsys):
    task = str(shared / "exports" / "tiny-target" / "task.yaml")
    assert main(["bench", "constant-global", "--task", task, "--results", str(tmp_path), *LOCAL]) == 0
    assert "1.0722e-07" in capsys.readouterr().out


def test_binary_ids_are_written_to_csv_as_hex_digits(shared, tmp_path):
    case, out = shared / "exports" / "binary-keys", tmp_path / "forecast.csv"
    assert main(["predict", str(case / "task.yaml"), "--method", "constant-global", "--out", str(out), *LOCAL]) == 0
    keys = pd.read_parquet(case / "customers.parquet").customer_id
    assert list(pd.read_csv(out, dtype=str).customer_id) == [key.hex() for key in keys]
