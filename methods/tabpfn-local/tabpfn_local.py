"""The two methods that run TabPFN on this machine, and the checkpoints that they read."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import tabpfn
import torch

from relbox_sdk import Context, Grid, Needs, Profile, Refit, Task, TaskType, Weights
from relbox_tabpfn.contexts import Contexts, from_uniform_sample
from relbox_tabpfn.model import InContextModel, TabPFNRel, tabpfn_rel_profiles
from relbox_tabular.typing import as_floats

_ATTRIBUTION = "TabPFN v2 needs no token. Its licence asks for attribution to Prior Labs."
_TERMS = "Prior Labs allows non-commercial use only. The licence is at https://huggingface.co/{}."
_NON_COMMERCIAL = (
    "These weights are for non-commercial use. Accept Prior Labs' licence at https://huggingface.co/{} and set "
    "HF_TOKEN to a token of that account; or accept it in a Prior Labs account, set TABPFN_TOKEN, and let the tabpfn "
    "package fetch them to a folder."
)


def _weights(name: str, repository: str, advice: str, *files: str, licence: str = "") -> Weights:
    texts = {"advice": advice.format(repository), "licence": licence.format(repository)}
    return Weights(name=name, repository=repository, revision="main", files=dict.fromkeys(files), **texts)


V2 = [
    _weights("tabpfn-v2-clf", "Prior-Labs/TabPFN-v2-clf", _ATTRIBUTION, "tabpfn-v2-classifier-finetuned-zk73skhh.ckpt"),
    _weights("tabpfn-v2-reg", "Prior-Labs/TabPFN-v2-reg", _ATTRIBUTION, "tabpfn-v2-regressor.ckpt"),
]
V2_5 = _weights(
    "tabpfn-v2.5",
    "Prior-Labs/tabpfn_2_5",
    _NON_COMMERCIAL,
    "tabpfn-v2.5-classifier-v2.5_default.ckpt",
    "tabpfn-v2.5-regressor-v2.5_default.ckpt",
    licence=_TERMS,
)
V3 = _weights(
    "tabpfn-v3",
    "Prior-Labs/tabpfn_3",
    _NON_COMMERCIAL,
    "tabpfn-v3-classifier-v3_default.ckpt",
    "tabpfn-v3-regressor-v3_default.ckpt",
    licence=_TERMS,
)


def _estimator(tfm: str, task: Task, context: Context, **options: Any) -> Any:
    is_regression = task.task_type == TaskType.REGRESSION
    prefix = f"{tfm}-{'regressor' if is_regression else 'classifier'}"
    (path,) = (
        context.weights[weights.name] / file
        for weights in (*V2, V2_5, V3)
        for file in weights.files
        if file.startswith(prefix)
    )
    # Given a path that does not exist, the library would start a download.
    if not path.is_file():
        raise FileNotFoundError(f"Expected the checkpoint {path.name} in the folder of {tfm}'s weights.")
    torch.set_num_threads(context.threads)
    estimator = tabpfn.TabPFNRegressor if is_regression else tabpfn.TabPFNClassifier
    # Left alone, some processors compute in bfloat16, whose rounding follows the other rows of the call.
    precision = torch.float32 if context.device == "cpu" else "auto"
    # The fingerprint column hashes each row's last bits, which vary between calls and between runs. Its purpose is
    # to tell equal rows apart, and ours differ in their entity or time.
    options["inference_config"] = {**(options["inference_config"] or {}), "FINGERPRINT_FEATURE": False}
    return estimator(model_path=path, device=context.device, inference_precision=precision, **options)


class TabPFNRelLocal(TabPFNRel):
    needs = Needs(gpu="optional")
    profiles = tabpfn_rel_profiles(quick_rows=2000, quick_estimators=2, weights=[V3])

    def new_estimator(self, task: Task, **options: Any) -> Any:
        return _estimator("tabpfn-v3", task, self.context, **options)


class RDBLearn(InContextModel):
    needs = Needs(gpu="optional")
    refit = Refit.TRAIN_ONLY
    search_space = Grid(
        [{"tfm": tfm, "max_depth": depth} for depth in (2, 3, 4) for tfm in ("tabpfn-v2", "tabpfn-v2.5")]
    )
    profiles = {
        "quick": Profile(
            trials=1,
            space=Grid(search_space.configs[:1]),
            settings={"prepared_depth": 2, "context_rows": 500, "estimators": 1},
            weights=V2,
        ),
        "paper": Profile(
            trials=6, settings={"prepared_depth": 4, "context_rows": 10_000, "estimators": 8}, weights=[*V2, V2_5]
        ),
    }

    def choose_contexts(self, task: Task, labelled: pa.Table, seed: int) -> Contexts:
        size = self.context.settings["context_rows"]
        labels, has_classes = as_floats(labelled[task.target_col]), task.task_type != TaskType.REGRESSION
        return from_uniform_sample(labels, size=size, keep_classes=has_classes, seed=seed)

    def new_estimator(self, task: Task, **options: Any) -> Any:
        return _estimator(self.config["tfm"], task, self.context, **options)

    def rows_per_call(self, frame: pd.DataFrame) -> int:
        return 8192

    def predict_rows(self, task: Task, frame: pd.DataFrame) -> np.ndarray:
        # These networks look for constant columns in the context and the call together. Where the context has a
        # single value besides gaps, one row with another value would change the predictions of all the others.
        numbers = self.inputs.select_dtypes("number")
        single = numbers.max()[numbers.max() == numbers.min()]
        pinned = {name: frame[name].clip(value, value) for name, value in single.items()}
        return super().predict_rows(task, frame.assign(**pinned))
