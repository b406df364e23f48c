"""A sentence-transformers model, run with NumPy alone: BERT's forward pass, then pooling."""

import json
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.parallel import blocks, run_all
from gx_label_noise.errors import LabelAuditError, import_extra
from gx_label_noise.naming import option
from gx_label_noise.progress import tracked
from gx_label_noise.tables.hashing import hash_text

MAX_TOKENS = 128
_BATCH_TOKENS, _BATCHES_AT_ONCE = 512, 16
_FILES = ("config.json", "tokenizer.json", "model.safetensors", "1_Pooling/config.json")
_EXAMPLE = "sentence-transformers/all-MiniLM-L6-v2"


def _extra(module: str) -> Any:
    return import_extra(module, "text", option("text_encoder"))


def _files_of(name: str) -> list[Path]:
    """In that folder, or else downloaded from the Hugging Face hub, which keeps a copy."""
    is_local = Path(name).is_dir() or Path(name).is_absolute() or name.startswith(".")
    hub = None if is_local else _extra("huggingface_hub")
    try:
        if hub is None:
            return [Path(name, file).resolve(strict=True) for file in _FILES]
        return [Path(hub.hf_hub_download(name, file)) for file in _FILES]
    except Exception as error:
        raise LabelAuditError(
            f"The {option('text_encoder')} {name!r} cannot be loaded ({str(error).splitlines()[0]}). Name a "
            f"sentence-transformers model, such as {_EXAMPLE}, or a folder with {', '.join(_FILES)}."
        ) from error


class SentenceModel:
    """Gives each text a vector of unit length, from its first `MAX_TOKENS` tokens."""

    def __init__(self, name: str) -> None:
        tokenizers, safetensors = _extra("tokenizers"), _extra("safetensors.numpy")
        config, tokenizer, weights, pooling = _files_of(name)
        self.config = json.loads(config.read_text("utf-8"))
        if (self.config.get("model_type"), self.config.get("hidden_act")) != ("bert", "gelu"):
            raise LabelAuditError(
                f"{name!r} is a {self.config.get('model_type')} model, and {option('text_encoder')} runs BERT "
                f"models such as {_EXAMPLE}. Name one, or add its embeddings as a column."
            )
        self.pools_first = bool(
            json.loads(pooling.read_text("utf-8")).get("pooling_mode_cls_token")
        )
        self.weights = {
            key: value.astype(np.float32) for key, value in safetensors.load_file(weights).items()
        }
        self.tokenizer = tokenizers.Tokenizer.from_file(str(tokenizer))
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(MAX_TOKENS)

    def __call__(self, texts: Sequence[str], n_jobs: int | None = None) -> Array:
        """Texts of one length share a batch, so none is padded."""
        tokens = [
            self.tokenizer.encode(text[: 20 * MAX_TOKENS].encode(errors="replace").decode()).ids
            for text in texts
        ]
        of_length = defaultdict(list)
        for place, ids in enumerate(tokens):
            of_length[len(ids)].append(place)
        batches = [
            rows[part]
            for n, rows in of_length.items()
            for part in blocks(len(rows), 1 + _BATCH_TOKENS // n)
        ]
        vectors = np.empty((len(texts), self.config["hidden_size"]), np.float32)

        def encode(rows: list[int]) -> None:
            vectors[rows] = self._pooled(np.array([tokens[row] for row in rows]))

        for some in tracked(blocks(len(batches), _BATCHES_AT_ONCE), "Encoding texts"):
            run_all(encode, batches[some], n_jobs)
        return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))

    def _pooled(self, ids: Array) -> Array:
        table = {
            kind: self.weights[f"embeddings.{kind}_embeddings.weight"]
            for kind in ("word", "position", "token_type")
        }
        states = table["word"][ids] + table["position"][: ids.shape[1]] + table["token_type"][0]
        states = self._normalised(states, "embeddings")
        for number in range(self.config["num_hidden_layers"]):
            layer = f"encoder.layer.{number}"
            attended = self._dense(
                self._attention(states, layer), f"{layer}.attention.output.dense"
            )
            states = self._normalised(states + attended, f"{layer}.attention.output")
            hidden = _gelu(self._dense(states, f"{layer}.intermediate.dense"))
            states = self._normalised(
                states + self._dense(hidden, f"{layer}.output.dense"), f"{layer}.output"
            )
        return np.asarray(states[:, 0] if self.pools_first else states.mean(axis=1))

    def _attention(self, states: Array, layer: str) -> Array:
        by_head = (*states.shape[:2], self.config["num_attention_heads"], -1)
        query, key, value = (
            self._dense(states, f"{layer}.attention.self.{part}").reshape(by_head).swapaxes(1, 2)
            for part in ("query", "key", "value")
        )
        logits = query @ key.swapaxes(2, 3) / query.shape[-1] ** 0.5
        weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
        mixed = weights @ value / weights.sum(axis=-1, keepdims=True)
        return np.asarray(mixed.swapaxes(1, 2).reshape(states.shape))

    def _dense(self, states: Array, name: str) -> Array:
        flat = states.reshape(-1, states.shape[-1]) @ self.weights[f"{name}.weight"].T
        return np.asarray((flat + self.weights[f"{name}.bias"]).reshape(*states.shape[:-1], -1))

    def _normalised(self, states: Array, name: str) -> Array:
        centred = states - states.mean(axis=-1, keepdims=True)
        centred /= np.sqrt(
            (centred**2).mean(axis=-1, keepdims=True) + self.config["layer_norm_eps"]
        )
        return np.asarray(
            centred * self.weights[f"{name}.LayerNorm.weight"]
            + self.weights[f"{name}.LayerNorm.bias"]
        )


def _gelu(x: Array) -> Array:
    """The tanh form, which is within 0.001 of the exact one and many times quicker."""
    return np.asarray(0.5 * x * (1 + np.tanh(0.7978845608 * x * (1 + 0.044715 * x * x))))


@lru_cache(maxsize=1)
def sentence_model(name: str) -> SentenceModel:
    return SentenceModel(name)


class Sentences:
    """Texts' vectors. It remembers those of the first texts, so that fitted rows are found again exactly."""

    def __init__(self, name: str, n_jobs: int | None, most_remembered: int) -> None:
        self.name, self.n_jobs, self.most_remembered = name, n_jobs, most_remembered
        self.known: dict[int, Array] = {}

    def __call__(self, texts: Array) -> Array:
        keys = hash_text(texts).tolist()
        new = {key: text for key, text in zip(keys, texts, strict=True) if key not in self.known}
        model = sentence_model(self.name)
        found = dict(
            zip(new, model(list(new.values()), self.n_jobs).astype(np.float16), strict=True)
        )
        if len(self.known) < self.most_remembered:
            self.known |= found
        vectors = [found[key] if key in found else self.known[key] for key in keys]
        return np.array(vectors, np.float64).reshape(len(keys), model.config["hidden_size"])
