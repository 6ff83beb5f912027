"""RelArena's own lightgbm, through the bridge, as an outside check on relbox's."""

import numpy as np
import pyarrow.parquet as pq

from relbox.cli import main
from relbox.records.store import read_records

TASKS = ["rel-f1/driver-dnf", "rel-f1/driver-top3", "rel-f1/driver-position"]


def test_relarenas_lightgbm_default_predicts_what_ours_does_on_rel_f1(rel_f1, tmp_path):
    options = ["--trials", "0", "--cpus", "1", "--runtime", "local", "--results", str(tmp_path)]
    assert main(["bench", "lightgbm", "relarena-lightgbm", "--task", *TASKS, *options]) == 0

    records = {(record.method, record.task): record for record in read_records(tmp_path)[0]}
    for task in TASKS:
        pair = records["lightgbm", task], records["relarena-lightgbm", task]
        np.testing.assert_allclose(*(record.default_test_score for record in pair), rtol=1e-9)
        for part in ("val.parquet", "test.parquet"):
            ours, theirs = (pq.read_table(tmp_path / record.run_id / part)["prediction"] for record in pair)
            assert len(ours.unique()) > 10
            np.testing.assert_allclose(ours, theirs, rtol=1e-9)
