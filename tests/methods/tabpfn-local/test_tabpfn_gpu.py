"""The real tabpfn package on a GPU, with tiny random checkpoints."""

import dataclasses

import numpy as np
import pytest
import tabpfn_checkpoints
from tabpfn_local import RDBLearn, TabPFNRelLocal
from toy_club import club_split, club_task, fitted, predicted, reopened

MODELS = [
    (RDBLearn, {"tfm": "tabpfn-v2", "max_depth": 2}),
    (RDBLearn, {"tfm": "tabpfn-v2.5", "max_depth": 2}),
    (TabPFNRelLocal, {"max_depth": 2}),
]


@pytest.mark.gpu
@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize(("model_class", "config"), MODELS)
def test_a_gpu_predicts_as_the_cpu_does_whatever_else_is_in_the_call(
    cuda, tmp_path_factory, tmp_path, model_class, config, binary
):
    task, weights = club_task(binary), tabpfn_checkpoints.write_all(tmp_path_factory.mktemp("weights"))
    model = fitted(model_class, task, tmp_path / "cpu", config=config, weights=weights)
    expected = predicted(model, task)
    model.context = dataclasses.replace(model.context, device=cuda, cache={})
    on_gpu = reopened(model, task, club_split(task, outer=False), tmp_path / "cuda")
    together = predicted(on_gpu, task)
    np.testing.assert_allclose(together, expected, rtol=0.02, atol=0.01)
    on_gpu.rows_per_call = lambda frame: 5
    np.testing.assert_allclose(predicted(on_gpu, task), together, rtol=1e-4, atol=1e-4)
