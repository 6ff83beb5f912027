"""Run with `relbox test FOLDER`. `relbox verify FOLDER` checks the rest of the contract."""

import numpy as np
from model import ShrunkMean

from relbox_sdk import TaskType
from relbox_sdk.sample import sample_split


def test_beats_the_overall_mean():
    task, split, labels = sample_split(TaskType.REGRESSION)
    model = ShrunkMean({"strength": 1.0})
    model.fit(task, split.db, split.train, split.val, seed=0)
    predictions = model.predict(task, split.db, split.test)
    overall = split.train.df[task.target_col].mean()
    assert np.abs(predictions - labels).mean() < np.abs(overall - labels).mean()
