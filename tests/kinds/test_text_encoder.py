"""With the real model, downloaded by name."""

import sys

import numpy as np
import pandas as pd
import pytest
from huggingface_hub import hf_hub_download

from gx_label_noise import audit_labels, fit_reference
from gx_label_noise.features.sentences import SentenceModel, sentence_model

pytestmark = pytest.mark.xdist_group("encoder")
NAME = "sentence-transformers/all-MiniLM-L6-v2"
WORDS = {
    "animal": """dog cat horse sheep goat tiger lion wolf fox bear otter rabbit zebra camel donkey panda
        leopard badger monkey giraffe""",
    "tool": """hammer wrench drill chisel pliers screwdriver shovel rake axe spanner trowel clamp crowbar
        mallet hacksaw scissors pickaxe sander lathe ladder""",
}


def test_similarities_are_the_published_ones():
    """From the quickstart of the sentence-transformers documentation."""
    texts = ["The weather is lovely today.", "It's so sunny outside!", "He drove to the stadium."]
    vectors = sentence_model(NAME)(texts)
    np.testing.assert_allclose(
        (vectors @ vectors.T)[np.triu_indices(3, 1)], [0.6660, 0.1046, 0.1411], atol=2e-3
    )
    folder = hf_hub_download(NAME, "config.json").removesuffix("config.json")
    np.testing.assert_allclose(SentenceModel(folder)(texts[::-1], 1)[::-1], vectors, atol=1e-5)


def test_meaning_finds_what_words_cannot(tmp_path):
    frame = pd.DataFrame(
        [(f"I saw the {word}", kind) for kind, words in WORDS.items() for word in words.split()],
        columns=["text", "label"],
    )
    assert not audit_labels(frame, "label").noise_rate.known
    fit_reference(frame, "label", text_encoder=NAME).save(path := tmp_path / "labels.model")
    batch = pd.DataFrame({"text": ["I saw the elephant", "I saw the saw blade"], "label": "tool"})
    scores = audit_labels(
        batch, "label", reference=path, text_encoder=NAME, roles={"text": "text"}
    ).rows["score"]
    assert scores[0] > 0.5 > scores[1]
    assert "Give the same" in audit_labels(batch, "label", reference=path).verdict().explanation


def test_a_missing_model_or_extra_gives_the_fix(tmp_path, monkeypatch):
    frame = pd.DataFrame(
        {"text": [f"word number {n}" for n in range(30)], "label": ["a", "b"] * 15}
    )
    assert (
        "a folder with config.json"
        in audit_labels(frame, "label", text_encoder=tmp_path).verdict().explanation
    )
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    assert (
        'pip install ".[text]"'
        in audit_labels(frame, "label", text_encoder=tmp_path).verdict().explanation
    )
