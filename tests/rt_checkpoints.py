"""A random Relational Transformer. It tests wiring and speed, never accuracy."""

import json

import rt.model
import torch

REAL_SIZES = {"num_blocks": 12, "d_model": 512, "d_text": 384, "num_heads": 8, "d_ff": 2048}


def write_network(folder, sizes, spread):
    torch.manual_seed(0)
    model = rt.model.RelationalTransformer(**sizes, compile=False, materialize_attn_masks=True)
    # As initialised, the network predicts a constant, which would hide any mix-up of rows.
    for matrix in (parameter for parameter in model.parameters() if parameter.ndim == 2):
        torch.nn.init.normal_(matrix, std=spread)
    rt.model.save_model(model.state_dict(), folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps({"model": sizes}))
