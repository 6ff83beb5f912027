"""Embedding the strings of an export. A string that the previous export had is not embedded again."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from ml_dtypes import bfloat16
from rt.preprocess import update_meta_with_embeddings
from rt_recipe import EMBEDDER
from sentence_transformers import SentenceTransformer

_CHUNK = 100_000


class TextEmbedder:
    """Stands in for the library's own step, which names the encoder by its hub id and so needs a network."""

    def __init__(self, weights: Path, device: str) -> None:
        precision = {"dtype": "float32" if device == "cpu" else "bfloat16"}
        self._encoder = SentenceTransformer(str(weights), device=device, local_files_only=True, model_kwargs=precision)
        self._width = self._encoder.encode("").size
        self._texts = pd.Index([], object)
        self._vectors: Any = np.empty((0, self._width), bfloat16)

    def __call__(self, folder: Path) -> None:
        texts = pd.Index(json.loads((folder / "text.json").read_bytes()), object)
        # This memory map serves the next export too: it stays valid after its folder is deleted.
        vectors = np.memmap(folder / f"text_emb_{EMBEDDER}.bin", bfloat16, "w+", shape=(len(texts), self._width))
        earlier = self._texts.get_indexer(texts)
        for start in range(0, len(texts), _CHUNK):
            chunk = slice(start, start + _CHUNK)
            new = earlier[chunk] < 0
            vectors[chunk][~new] = self._vectors[earlier[chunk][~new]]
            if new.any():
                vectors[chunk][new] = self._encoder.encode(list(texts[chunk][new]), batch_size=512)
        self._texts, self._vectors = texts, vectors
        update_meta_with_embeddings(folder, EMBEDDER, self._width)
