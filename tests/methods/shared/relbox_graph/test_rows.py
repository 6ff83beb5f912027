import numpy as np
import pandas as pd
import pyarrow as pa
import torch
import torch_frame
from graph_samples import WORDS, database, opened
from torch_frame import nn as frame_nn
from torch_frame.config import TextEmbedderConfig
from torch_frame.data import Dataset

from relbox_graph.rows import RowEncoder
from relbox_graph.text import WordAverage
from relbox_sdk import Table


def test_the_folded_encoder_is_pytorch_frames_resnet(tmp_path):
    random, size = np.random.default_rng(0), 60
    frame = pd.DataFrame(
        {
            "number": np.where(random.random(size) < 0.2, np.nan, random.normal(5, 3, size)),
            "time": pd.to_datetime(random.integers(10**9, size=size), unit="s"),
            "text": [f"{random.choice(WORDS)} {row}x" for row in range(size)],
            "category": random.choice(np.array(["a", "b", None]), size),
            "tags": ["p|q|r", *random.choice(["p", "q|r", "r|p"], size - 1)],
        }
    )
    prepared = opened(database(rows=Table(pa.Table.from_pandas(frame))), tmp_path)
    columns = prepared.layout.columns["rows"]
    ours = RowEncoder(columns, 6, width=8, depth=3).eval()
    for parameter in ours.parameters():
        parameter.data.normal_(std=0.3)

    kinds = "numerical", "timestamp", "text_embedded", "categorical", "multicategorical"
    words = WordAverage(tmp_path / "words")
    dataset = Dataset(
        frame.astype({"tags": object}),
        {name: torch_frame.stype(kind) for name, kind in zip(frame, kinds, strict=True)},
        col_to_sep="|",
        col_to_text_embedder_cfg=TextEmbedderConfig(lambda texts: torch.tensor(words(texts)).half().float()),
    ).materialize()
    encoders = {
        torch_frame.numerical: (number := frame_nn.LinearEncoder()),
        torch_frame.timestamp: (time := frame_nn.TimestampEncoder()),
        torch_frame.embedding: (text := frame_nn.LinearEmbeddingEncoder()),
        torch_frame.categorical: (category := frame_nn.EmbeddingEncoder()),
        torch_frame.multicategorical: (tags := frame_nn.MultiCategoricalEmbeddingEncoder()),
    }
    theirs = frame_nn.ResNet(8, 6, 3, dataset.col_stats, dataset.tensor_frame.col_names_dict, encoders).eval()
    theirs.backbone.load_state_dict(ours.blocks.state_dict())
    theirs.decoder.load_state_dict(ours.decoder.state_dict())
    with torch.no_grad():
        dense = (number.weight, number.bias), (time.weight, time.bias), (text.weight_list[0], text.biases)
        for (weight, bias), basis in zip(dense, ours.bases, strict=False):
            weight.copy_(basis[:-1].view(weight.shape))
            bias.copy_(basis[-1:])
        for embedding, column, basis in zip((category.emb, tags.embs[0]), columns[3:], ours.bases[3:], strict=True):
            ((names, _),) = dataset.col_stats[column.name].values()
            embedding.weight[1:] = basis[[column.categories.index(name) for name in names]]
        embedded, names = theirs.encoder(dataset.tensor_frame)
        plain = theirs.decoder(theirs.backbone(embedded[:, [names.index(name) for name in frame]].flatten(1)))
    torch.testing.assert_close(ours(prepared.cells["rows"], np.arange(size)), plain, atol=1e-4, rtol=0)
