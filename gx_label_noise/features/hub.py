"""Pretrained models, found by name or folder and run by their own libraries. No model's own code is run."""

import hashlib
import inspect
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.errors import LabelAuditError, import_extra
from gx_label_noise.naming import option
from gx_label_noise.old_formats import pooled_as_in_format_1

Embed = Callable[[Sequence[Any]], Array]
_MODEL_FILES = (".json", ".safetensors", ".bin", ".txt", ".model")
_REPEATS_WITHIN = 1e-3
"""For vectors of length 1. The cache keeps about three digits."""
_LEAST_SIDE = 4
"""A processor takes a side of 1 or 3 pixels for the colours."""


class Family(NamedTuple):
    """Models for one kind of content: their option, their extra, a file that each has, and an example."""

    option: str
    extra: str
    marker: str
    example: str

    def library(self, module: str) -> Any:
        return import_extra(module, self.extra, option(self.option))


TEXT = Family("text_encoder", "text", "modules.json", "sentence-transformers/all-MiniLM-L6-v2")
IMAGES = Family("image_encoder", "images", "config.json", "facebook/dinov2-small")


def _is_folder(name: str) -> bool:
    return os.path.isdir(name) or Path(name).is_absolute() or name.startswith(".")


def without_revision(name: str) -> str:
    """A name on the hub may end in @ and a revision."""
    return name if _is_folder(name) else name.partition("@")[0]


@contextmanager
def _loading(family: Family, name: str) -> Iterator[None]:
    """The libraries raise a dozen kinds of error."""
    try:
        yield
    except (LabelAuditError, MemoryError):
        raise
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        if _is_from_the_network(error):
            fix = "The hub could not be reached. Check the network, or name a folder that holds the model."
        elif isinstance(error, ImportError):
            fix = "Install the package that it needs."
        else:
            fix = (
                f"Name a model that needs no code of its own, such as {family.example}, or a folder "
                f"with {family.marker}."
            )
        raise LabelAuditError(
            f"The {option(family.option)} {name!r} cannot be loaded ({cause}). {fix}"
        ) from error


def _is_from_the_network(error: BaseException | None) -> bool:
    """The hub's library reports a file that it could not fetch as one that its cache lacks."""
    if error is None:
        return False
    is_one = (
        isinstance(error, ConnectionError | TimeoutError)
        or type(error).__name__ == "LocalEntryNotFoundError"
    )
    return is_one or _is_from_the_network(error.__cause__ or error.__context__)


def _tried(embed: Embed, inputs: Sequence[Any]) -> Embed:
    """It, once it has given two unlike inputs a vector each, and the same ones again."""
    first, again = embed(inputs), embed(inputs[::-1])[::-1]
    if (
        first.ndim != 2
        or len(first) != len(inputs)
        or first.shape[1] < 2
        or not np.isfinite(first).all()
    ):
        raise ValueError("it gives no vector for each input")
    if not np.allclose(first, again, atol=_REPEATS_WITHIN):
        raise ValueError("its vectors differ from one run to the next")
    if np.array_equal(*first):
        raise ValueError("it gives every input the same vector")
    return embed


def _file_of(family: Family, name: str, file: str) -> Path:
    if _is_folder(name):
        return Path(name, file).resolve(strict=True)
    repository, _, revision = name.partition("@")
    if (
        family is TEXT and "/" not in repository
    ):  # as sentence-transformers itself reads such a name
        repository = f"sentence-transformers/{repository}"
    download = family.library("huggingface_hub").hf_hub_download
    return Path(download(repository, file, revision=revision or None))


def revision_of(family: Family, name: str) -> str:
    """The commit on the hub, or a digest of the folder's files."""
    with _loading(family, name):
        marker = _file_of(family, name, family.marker)
        if not _is_folder(name):
            return marker.parent.name
        digest = hashlib.sha256()
        for path in sorted(Path(name).rglob("[!.]*")):
            if path.suffix in _MODEL_FILES and path.is_file():
                with path.open("rb") as file:
                    while piece := file.read(2**22):
                        digest.update(piece)
        return digest.hexdigest()[:40]


def _arguments(name: str, revision: str) -> dict[str, Any]:
    return {"revision": None if _is_folder(name) else revision, "trust_remote_code": False}


def _quieten(family: Family) -> None:
    family.library("transformers").utils.logging.disable_progress_bar()


@lru_cache(maxsize=1)
def text_model(name: str, revision: str, as_in_format_1: bool) -> Embed:
    library = TEXT.library("sentence_transformers")
    _quieten(TEXT)
    with _loading(TEXT, name):
        model = library.SentenceTransformer(without_revision(name), **_arguments(name, revision))
        if as_in_format_1:
            model = pooled_as_in_format_1(model, _file_of(TEXT, name, "1_Pooling/config.json"))
        model.float()

        def embed(texts: Sequence[Any]) -> Array:
            return np.asarray(
                model.encode(list(texts), normalize_embeddings=True, show_progress_bar=False)
            )

        return _tried(embed, ["A cat sleeps.", "The invoice is overdue."])


@lru_cache(maxsize=1)
def image_model(name: str, revision: str) -> Embed:
    torch, library = IMAGES.library("torch"), IMAGES.library("transformers")
    _quieten(IMAGES)
    device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
    with _loading(IMAGES, name):
        place, arguments = without_revision(name), _arguments(name, revision)
        processor = library.AutoImageProcessor.from_pretrained(place, **arguments)
        model, loaded = library.AutoModel.from_pretrained(
            place, dtype=torch.float32, output_loading_info=True, **arguments
        )
        # A classifier's weights lack the pooler, which is then not used. Any other would be random.
        has_pooler = not any("pooler" in key for key in loaded["missing_keys"])
        if absent := [key for key in loaded["missing_keys"] if "pooler" not in key]:
            raise ValueError(f"it lacks {len(absent)} of its weights")
        if hasattr(model.config, "mask_ratio"):  # a masked autoencoder would hide patches at random
            model.config.mask_ratio = 0.0
        # A model of both texts and images, such as CLIP, has a part for the images alone.
        model = getattr(model, "vision_model", model).to(device).eval()
        takes = inspect.signature(model.forward).parameters
        has_class_token = any("cls_token" in key for key, _ in model.named_parameters())

        def embed(images: Sequence[Any]) -> Array:
            images = [
                each.resize([max(side, _LEAST_SIDE) for side in each.size]) for each in images
            ]
            inputs = dict(processor(images, return_tensors="pt").to(device))
            if "pixel_attention_mask" in inputs and "pixel_attention_mask" not in takes:
                inputs["attention_mask"] = inputs.pop("pixel_attention_mask")
            with torch.inference_mode():
                output = model(**inputs)
            vectors = output.get("pooler_output") if has_pooler else None
            if vectors is None:
                vectors = _pooled(output["last_hidden_state"], has_class_token)
            return np.asarray(torch.nn.functional.normalize(vectors.flatten(1)).cpu())

        return _tried(
            embed, [Image.linear_gradient("L").convert("RGB"), Image.new("RGB", (90, 60), "red")]
        )


def _pooled(states: Any, has_class_token: bool) -> Any:
    """As such a model's own classifier pools them."""
    if states.ndim == 4:  # a map of features: images, channels, height and width
        return states.mean((2, 3))
    return states[:, 0] if has_class_token else states.mean(1)
