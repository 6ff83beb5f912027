"""The tabular methods walk through a rolling test period as a saved predictor would, and learn nothing from noise."""

import contextlib
import itertools

import numpy as np
import pytest
from toy_timelines import shop, split_up

from relbox.core.options import Options
from relbox.core.settings import Settings
from relbox.protocol.final import predict_test
from relbox.protocol.fit import Fit
from relbox.protocol.method import ready_method
from relbox.protocol.runner import open_runner
from relbox.protocol.stepping import open_saved
from relbox.protocol.tuning import tune
from relbox.records.journal import Journal
from relbox.runtimes.local import LocalRuntime
from relbox.tasks.steps import later_steps, split_after
from relbox_sdk.metrics import ROC_AUC

CONFIGS = {"constant-per-entity": {}, "lightgbm": {}, "dfs-lightgbm": {"max_depth": 3}, "relboost": {}}


@pytest.mark.parametrize("history", ["rolling", "events"])
@pytest.mark.parametrize("name", CONFIGS)
def test_a_step_equals_a_saved_predictor_and_random_labels_give_no_skill(name, history, tmp_path):
    """An event's label is a coin toss, which is in the database three days later and in the labels after four."""
    splits, options = split_up(shop(tmp_path / "data", history, orders_a_day=30)), Options(runtime="local")
    step, state = len(splits.timeline) - 2, tmp_path / "state"
    cut = split_after(splits.first, itertools.islice(later_steps(splits), step), tmp_path)
    with (
        contextlib.closing(LocalRuntime(Settings.from_environment())) as runtime,
        open_runner(ready_method(name, runtime, options), runtime, options, title=name) as runner,
    ):
        (walked,) = predict_test(runner, splits, [Fit(title="fit", config=CONFIGS[name], save_to=state)])
        with open_saved(runner, cut, state) as saved:
            alone = saved.predict().predictions
        # Only before the test period does a method hold labels that it must hide from itself.
        if runner.method.is_system:
            seen = 1 - walked.notes["holdout_error"]
        else:
            seen = (
                tune(runner, splits, {0: CONFIGS[name]}, Journal(tmp_path / "journal")).trials[0].val_metrics["roc_auc"]
            )
    assert walked.sealed and (name == "constant-per-entity" or alone.std() > 0)
    np.testing.assert_allclose(walked.predictions[slice(*splits.timeline.bounds[step : step + 2])], alone, atol=1e-6)
    assert history == "rolling" or max(seen, ROC_AUC(splits.test["y"].to_numpy(), walked.predictions)) < 0.6
