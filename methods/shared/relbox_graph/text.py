"""Frozen text encoders, read from Sentence Transformers model folders without that library's long import."""

import json
import string
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from safetensors.torch import load_file
from tokenizers import Tokenizer, Truncation
from torch import Tensor
from torch.nn import functional

from relbox_graph.sparse import Edges
from relbox_sdk import Weights

TEXT_ENCODER = "text-encoder"
MINILM = Weights(
    name=TEXT_ENCODER,
    repository="sentence-transformers/all-MiniLM-L6-v2",
    revision="1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    files={
        "config.json": "953f9c0d463486b10a6871cc2fd59f223b2c70184f49815e7efbcab5d8908b41",
        "model.safetensors": "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db",
        "tokenizer.json": "be50c3628f2bf5bb5e3a7f17b1f74611b2561a3a27eeab05e5aa30f411572037",
    },
)
_WORD_VECTORS = "0_WordEmbeddings/pytorch_model.bin"
_WORD_LIST = "0_WordEmbeddings/whitespacetokenizer_config.json"
GLOVE = Weights(
    name=TEXT_ENCODER,
    repository="sentence-transformers/average_word_embeddings_glove.6B.300d",
    revision="main",
    files={_WORD_VECTORS: None, _WORD_LIST: None},
    advice=f"A folder with {MINILM.repository} works too, but is not the paper's encoder.",
)
_BATCH_TOKENS = 2048


class TextEncoder(Protocol):
    width: int

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        """One row of `width` numbers for each text."""


def load_text_encoder(folder: Path, *, max_tokens: int, device: str) -> TextEncoder:
    if (folder / _WORD_VECTORS).exists():
        return WordAverage(folder)
    if all((folder / name).exists() for name in MINILM.files):
        return Bert(folder, max_tokens, device)
    raise FileNotFoundError(
        f"The text encoder's folder holds neither {_WORD_VECTORS} nor {', '.join(MINILM.files)}. "
        f"Give `--weights {TEXT_ENCODER}=DIR` a copy of {GLOVE.repository} or of {MINILM.repository}."
    )


class WordAverage:
    """The mean vector of a text's known words, less stop words."""

    def __init__(self, folder: Path) -> None:
        config = json.loads((folder / _WORD_LIST).read_text(encoding="utf-8"))
        self._numbers = {word: number for number, word in enumerate(config["vocab"])}
        self._stop_words = set(config["stop_words"])
        self._lower = config["do_lower_case"]
        self._vectors = torch.load(folder / _WORD_VECTORS, map_location="cpu", weights_only=True)["emb_layer.weight"]
        self.width = self._vectors.shape[1]

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        pairs = [
            (number, position)
            for position, text in enumerate(texts)
            for word in (text.lower() if self._lower else text).split()
            if (number := self._number(word)) is not None
        ]
        words, positions = np.array(pairs, np.int64).reshape(-1, 2).T.copy()
        return Edges(words, positions, len(texts)).bag(self._vectors, "mean").numpy()

    def _number(self, word: str) -> int | None:
        bare = word.strip(string.punctuation)
        for form in (word, bare, bare.lower()):
            if form in self._stop_words:
                break
            if form in self._numbers:
                return self._numbers[form]
        return None


class Bert:
    """A BERT encoder such as MiniLM, with mean pooling and unit length."""

    def __init__(self, folder: Path, max_tokens: int, device: str) -> None:
        self._config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
        self._weights = load_file(folder / "model.safetensors", device=device)
        tokenizer = Tokenizer.from_file(folder / "tokenizer.json")
        tokenizer.padding = None
        tokenizer.truncation = Truncation(min(max_tokens, self._config["max_position_embeddings"]))
        self._tokenizer = tokenizer.compile()
        self._device = device
        self.width = self._config["hidden_size"]

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        tokens = [encoding.ids for encoding in self._tokenizer.encode_batch(texts)]
        # Texts of equal length go together, so there is no padding to compute or to mask.
        by_length = defaultdict(list)
        for position, ids in enumerate(tokens):
            by_length[len(ids)].append(position)
        vectors = np.empty((len(texts), self.width), np.float32)
        # In float32, because in bfloat16 a text's vector would depend on the texts that arrived with it.
        with torch.no_grad():
            for length, positions in by_length.items():
                for batch in np.array_split(positions, -(-len(positions) * length // _BATCH_TOKENS)):
                    ids = torch.tensor([tokens[position] for position in batch], device=self._device)
                    vectors[batch] = self._encode(ids).cpu().numpy()
        return vectors

    def _encode(self, ids: Tensor) -> Tensor:
        words, places, segments = (
            self._weights[f"embeddings.{name}_embeddings.weight"] for name in ("word", "position", "token_type")
        )
        x = self._norm("embeddings", words[ids] + places[: ids.shape[1]] + segments[0])
        for number in range(self._config["num_hidden_layers"]):
            layer = f"encoder.layer.{number}"
            query, key, value = (
                self._linear(f"{layer}.attention.self.{name}", x)
                .unflatten(2, (self._config["num_attention_heads"], -1))
                .transpose(1, 2)
                for name in ("query", "key", "value")
            )
            attended = functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
            x = self._norm(f"{layer}.attention.output", x + self._linear(f"{layer}.attention.output.dense", attended))
            hidden = functional.gelu(self._linear(f"{layer}.intermediate.dense", x))
            x = self._norm(f"{layer}.output", x + self._linear(f"{layer}.output.dense", hidden))
        return functional.normalize(x.mean(dim=1))

    def _linear(self, name: str, x: Tensor) -> Tensor:
        return functional.linear(x, self._weights[f"{name}.weight"], self._weights[f"{name}.bias"])

    def _norm(self, name: str, x: Tensor) -> Tensor:
        weight, bias = self._weights[f"{name}.LayerNorm.weight"], self._weights[f"{name}.LayerNorm.bias"]
        return functional.layer_norm(x, (self.width,), weight, bias, self._config["layer_norm_eps"])
