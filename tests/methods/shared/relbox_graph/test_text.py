import hashlib
from pathlib import Path

import numpy as np
import pytest
from graph_samples import word_model
from huggingface_hub import hf_hub_download

from relbox_graph.text import MINILM, load_text_encoder

# The first numbers of the embedding of a text repeated so many times, from sentence-transformers 6.3.0.
REFERENCE = {
    ("", 1): [-0.1188, 0.0483, -0.0025, -0.011, 0.052],
    ("Monaco Grand Prix", 1): [-0.0557, 0.0628, -0.046, 0.0296, 0.0016],
    ("Italian Grand Prix", 1): [-0.1096, 0.0884, -0.0366, 0.0493, -0.0865],
    ("Kimi Räikkönen, 東京!", 1): [0.0338, 0.0788, 0.027, -0.0111, -0.0475],
    ("a long journey by train ", 80): [0.0006, -0.0874, 0.0714, -0.0102, -0.036],
}


def test_word_vectors_are_averaged_over_known_words_less_stop_words(tmp_path):
    vectors = word_model(tmp_path).numpy()
    embedded = load_text_encoder(tmp_path, max_tokens=8, device="cpu")(["The RED, (blue) unknown", "", "the", "green"])
    np.testing.assert_allclose(embedded, [vectors[[0, 2]].mean(axis=0), np.zeros(5), np.zeros(5), vectors[1]])


def test_a_folder_without_a_model_is_refused_with_advice(tmp_path):
    with pytest.raises(FileNotFoundError, match="--weights text-encoder=DIR"):
        load_text_encoder(tmp_path, max_tokens=8, device="cpu")


@pytest.mark.download
def test_minilm_matches_its_pins_and_sentence_transformers(unavailable):
    try:
        paths = [Path(hf_hub_download(MINILM.repository, name, revision=MINILM.revision)) for name in MINILM.files]
    except OSError as error:
        unavailable(f"MiniLM cannot be fetched: {error}")
    assert [hashlib.sha256(path.read_bytes()).hexdigest() for path in paths] == list(MINILM.files.values())
    texts = [text * repeats for text, repeats in REFERENCE]
    embedded = load_text_encoder(paths[0].parent, max_tokens=256, device="cpu")(texts)
    np.testing.assert_allclose(embedded[:, :5], list(REFERENCE.values()), atol=2e-3)
