"""Tiny random TabPFN checkpoints. They test wiring, never accuracy. Run as a script, it fills the given folder."""

import dataclasses
import sys
from pathlib import Path

import torch
from tabpfn.architectures import ARCHITECTURES
from tabpfn.architectures.shared.bar_distribution import FullSupportBarDistribution
from tabpfn.constants import ModelVersion
from tabpfn.inference_config import InferenceConfig
from tabpfn_local import V2, V2_5, V3

SMALL_V2 = {"nlayers": 1, "emsize": 16, "nhead": 2}
SMALL_V3 = {
    **dict.fromkeys(["nlayers", "dist_embed_num_blocks", "feat_agg_num_blocks"], 1),
    **dict.fromkeys(["dist_embed_num_heads", "feat_agg_num_heads", "icl_num_heads", "decoder_num_heads"], 2),
    "embed_dim": 16,
    "dist_embed_num_inducing_points": 4,
    "decoder_head_dim": 8,
}


def write_checkpoint(path, architecture, sizes):
    classifies = "classifier" in path.name
    module = ARCHITECTURES[architecture]
    config, _ = module.parse_config({"num_buckets": 32, "max_num_classes": 10 if classifies else 0, **sizes})
    torch.manual_seed(0)
    model = module.get_architecture(config)
    # As initialised, the network predicts a constant, which would hide any mix-up of rows.
    for matrix in (parameter for parameter in model.parameters() if parameter.ndim > 1):
        torch.nn.init.normal_(matrix, std=0.2)
    state = model.state_dict()
    if not classifies and architecture != "tabpfn_v3":
        state |= FullSupportBarDistribution(torch.linspace(-4, 4, 33)).state_dict(prefix="criterion.")
    version = ModelVersion.V2 if architecture == "tabpfn_v2" else ModelVersion.V2_5
    inference = InferenceConfig.get_default("multiclass" if classifies else "regression", version)
    configs = {"config": dataclasses.asdict(config), "inference_config": dataclasses.asdict(inference)}
    torch.save({"state_dict": state, "architecture_name": architecture, **configs}, path)


def write_all(folder):
    """One subfolder for each set of weights, by its name."""
    families = [(V2, "tabpfn_v2", SMALL_V2), ([V2_5], "tabpfn_v2_5", SMALL_V2), ([V3], "tabpfn_v3", SMALL_V3)]
    for family, architecture, sizes in families:
        for weights in family:
            (folder / weights.name).mkdir()
            for file in weights.files:
                write_checkpoint(folder / weights.name / file, architecture, sizes)
    return {path.name: path for path in folder.iterdir()}


if __name__ == "__main__":
    write_all(Path(sys.argv[1]))
