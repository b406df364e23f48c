"""Pretrained models, and the vectors that they make of texts and images. No model's own code is run."""

import hashlib
import inspect
import os
import sqlite3
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from PIL import Image
from platformdirs import user_cache_path

from gx_label_noise.data.images import Scale, UnreadableImage, content_of, decoded, digest_of
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.parallel import ahead, blocks, thread_count
from gx_label_noise.errors import LabelAuditError, import_extra, option
from gx_label_noise.old_formats import pooled_as_in_format_1
from gx_label_noise.progress import tracked
from gx_label_noise.saving import saved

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
    is_absent = type(error).__name__ == "LocalEntryNotFoundError"
    is_one = isinstance(error, ConnectionError | TimeoutError) or is_absent
    return is_one or _is_from_the_network(error.__cause__ or error.__context__)


def _tried(embed: Embed, inputs: Sequence[Any]) -> Embed:
    """It, once it has given two unlike inputs a vector each, and the same ones again."""
    first, again = embed(inputs), embed(inputs[::-1])[::-1]
    has_rows = first.ndim == 2 and len(first) == len(inputs)
    if not has_rows or first.shape[1] < 2 or not np.isfinite(first).all():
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
    # As sentence-transformers itself reads such a name.
    if family is TEXT and "/" not in repository:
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


@lru_cache(maxsize=1)
def text_model(name: str, revision: str, as_in_format_1: bool) -> Embed:
    library = TEXT.library("sentence_transformers")
    TEXT.library("transformers").utils.logging.disable_progress_bar()
    with _loading(TEXT, name):
        model = library.SentenceTransformer(without_revision(name), **_arguments(name, revision))
        if as_in_format_1:
            model = pooled_as_in_format_1(model, _file_of(TEXT, name, "1_Pooling/config.json"))
        model.float()

        def embed(texts: Sequence[Any]) -> Array:
            vectors = model.encode(list(texts), normalize_embeddings=True, show_progress_bar=False)
            return np.asarray(vectors)

        return _tried(embed, ["A cat sleeps.", "The invoice is overdue."])


@lru_cache(maxsize=1)
def image_model(name: str, revision: str) -> Embed:
    torch, library = IMAGES.library("torch"), IMAGES.library("transformers")
    library.utils.logging.disable_progress_bar()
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
            sizes = ([max(side, _LEAST_SIDE) for side in each.size] for each in images)
            images = [each.resize(size) for each, size in zip(images, sizes, strict=True)]
            inputs = dict(processor(images, return_tensors="pt").to(device))
            if "pixel_attention_mask" in inputs and "pixel_attention_mask" not in takes:
                inputs["attention_mask"] = inputs.pop("pixel_attention_mask")
            with torch.inference_mode():
                output = model(**inputs)
            vectors = output.get("pooler_output") if has_pooler else None
            if vectors is None:
                vectors = _pooled(output["last_hidden_state"], has_class_token)
            return np.asarray(torch.nn.functional.normalize(vectors.flatten(1)).cpu())

        samples = [Image.linear_gradient("L").convert("RGB"), Image.new("RGB", (90, 60), "red")]
        return _tried(embed, samples)


def _pooled(states: Any, has_class_token: bool) -> Any:
    """As such a model's own classifier pools them."""
    if states.ndim == 4:  # a map of features: images, channels, height and width
        return states.mean((2, 3))
    return states[:, 0] if has_class_token else states.mean(1)


_MOST_REMEMBERED = 50_000
"""Enough for the fitted rows, which must be found again to the last digit, on any machine."""
_DECODED_SIDE = 600
"""Models take at most 518 pixels a side, so a batch need not hold larger photographs whole."""
_MOST_READERS = 8
"""Threads that read ahead of the model. Each holds a batch of decoded images, of up to 140 MB."""

Known = dict[Hashable, Array | str]
"""By content: its vector, or why it has none."""
_Batch = tuple[dict[Hashable, bytes], dict[bytes, Array], dict[bytes, Any], Known]
"""Each content's digest; the cached vectors and the model's inputs, by digest; and what cannot be read."""


class Pretrained(ABC):
    """A named model at one revision. Its library is loaded only once something has to be encoded."""

    family: ClassVar[Family]
    batch_size: ClassVar[int]
    doing: ClassVar[str]

    def __init__(self, name: str) -> None:
        self.name = name
        self.revision: str | None = revision_of(self.family, name)

    @cached_property
    def known(self) -> Known:
        return {}

    def _key(self, content: Any) -> Hashable:
        """What it is remembered by, while one table is checked."""
        return self._digest(content)

    @abstractmethod
    def _digest(self, content: Any) -> bytes: ...

    @abstractmethod
    def _prepared(self, content: Any) -> Any: ...

    @abstractmethod
    def _model(self) -> Embed: ...

    def results(self, contents: Sequence[Any]) -> tuple[list[Hashable], Known]:
        """Each content's key, and what is known under those keys."""
        keys = list(map(self._key, contents))
        new = {key: each for key, each in zip(keys, contents, strict=True) if key not in self.known}
        encoded: Known = {}
        pairs = list(new.items())
        batches = [dict(pairs[part]) for part in blocks(len(new), self.batch_size)]
        read = ahead(self._read, batches, min(thread_count(None), _MOST_READERS))
        # Warning filters are shared by all threads, so Pillow is silenced around them all.
        with warnings.catch_warnings(), closing(read):
            warnings.filterwarnings("ignore", module="PIL")
            for batch in tracked(read, self.doing, len(batches)) if new else ():
                encoded |= self._encoded(batch)
        if len(self.known) < _MOST_REMEMBERED:
            self.known.update(encoded)
        return keys, {key: encoded[key] if key in new else self.known[key] for key in keys}

    @property
    def _cache_name(self) -> str:
        return f"{self.family.extra} {without_revision(self.name)} {self.revision}"

    def _read(self, contents: dict[Hashable, Any]) -> _Batch:
        """All that comes before the model, and so can go on while it runs."""
        problems: Known = {}
        digests, inputs = {}, {}
        for key, content in contents.items():
            try:
                digests[key] = self._digest(content)
            except UnreadableImage as problem:
                problems[key] = str(problem)
        vectors = _cached(self._cache_name, digests.values()) if self.revision else {}
        for key, digest in digests.items():
            try:
                if digest not in vectors:
                    inputs[digest] = self._prepared(contents[key])
            except UnreadableImage as problem:
                problems[key] = str(problem)
        return digests, vectors, inputs, problems

    def _encoded(self, batch: _Batch) -> Known:
        digests, vectors, inputs, problems = batch
        if inputs and self.revision:  # a copy in a batch just before must get the very same vector
            vectors |= _cached(self._cache_name, inputs)
        if inputs := {digest: each for digest, each in inputs.items() if digest not in vectors}:
            made = self._model()(list(inputs.values())).astype(np.float16)
            vectors |= (new := dict(zip(inputs, made, strict=True)))
            if self.revision:
                _keep(self._cache_name, new)
        return {key: vectors[digests[key]] for key in digests if key not in problems} | problems

    def require_same_as(self, other: "Pretrained") -> None:
        """`self` is a saved model's, and `other` the one that the check names."""
        if self.revision not in (None, other.revision):
            raise LabelAuditError(
                f"The saved model was fitted with revision {self.revision} of the {option(self.family.option)} "
                f"{self.name!r}, and this is revision {other.revision}. Fit the model again, or name that "
                f"revision: on the hub it is {without_revision(self.name)}@{self.revision}.",
                "bad_model",
            )


@saved("sentences", "name", "revision")
class Sentences(Pretrained):
    """Saved models of format 1 have no revision."""

    family = TEXT
    batch_size = 512  # the library sorts them by length, and takes 32 at a time
    doing = "Encoding texts"

    def _digest(self, content: str) -> bytes:
        return hashlib.sha256(content.encode(errors="replace")).digest()

    def _prepared(self, content: str) -> str:
        return content.encode(errors="replace").decode()  # the tokenizer refuses a lone surrogate

    @cached_property
    def _current_revision(self) -> str:
        return self.revision or revision_of(self.family, self.name)

    def _model(self) -> Embed:
        return text_model(self.name, self._current_revision, self.revision is None)

    def __call__(self, texts: Array) -> Array:
        keys, vectors = self.results(texts.tolist())
        return np.array([vectors[key] for key in keys], np.float64)


@saved("pictures", "name", "revision", "scale")
class Pictures(Pretrained):
    """Relative paths start from `folder`."""

    family = IMAGES
    batch_size = 32
    doing = "Encoding images"
    folder: Path | None = None

    def __init__(self, name: str, folder: Path | None, scale: Scale | None = None) -> None:
        super().__init__(name)
        self.folder, self.scale = folder, scale

    @property
    def _cache_name(self) -> str:
        return f"{super()._cache_name} {self.scale and tuple(self.scale)}"

    def scaled_like(self, other: "Pictures") -> "Pictures":
        """A batch must be seen as its reference was."""
        if tuple(self.scale or ()) == tuple(other.scale or ()):
            return self
        return Pictures(self.name, self.folder, other.scale)

    def _key(self, content: Any) -> Hashable:
        """A file is read only once."""
        with suppress(UnreadableImage):
            return content if isinstance(content, str) else self._digest(content)
        return id(content)

    def _digest(self, content: Any) -> bytes:
        return digest_of(content, self.folder)

    def _prepared(self, content: Any) -> Any:
        return decoded(content, self.folder, _DECODED_SIDE, self.scale)

    def _model(self) -> Embed:
        assert self.revision
        return image_model(self.name, self.revision)

    def known_of(self, cells: pd.Series) -> Known:
        return self.results([each for each in map(content_of, cells) if each is not None])[1]

    def __call__(self, cells: pd.Series) -> list[Array | str | None]:
        """For each cell: its vector, why it has none, or None if it is blank."""
        contents = list(map(content_of, cells))
        keys, results = self.results([each for each in contents if each is not None])
        in_order = map(results.get, keys)
        return [None if each is None else next(in_order) for each in contents]


_WAIT_SECONDS = 30
"""For another run that is writing."""


@contextmanager
def _cache_of(model: str) -> Iterator[sqlite3.Connection]:
    """Vectors on disk, by content, so that a later run encodes only what is new."""
    folder = Path(os.environ.get("GX_LABEL_NOISE_CACHE") or user_cache_path("gx-label-noise"))
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    path = folder / f"{hashlib.sha256(model.encode()).hexdigest()[:24]}.sqlite"
    with closing(sqlite3.connect(path, _WAIT_SECONDS)) as database, database:
        database.execute("PRAGMA synchronous = OFF")
        database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector)")
        yield database


def _cached(model: str, keys: Iterable[bytes]) -> dict[bytes, Array]:
    """A cache that cannot be read or written costs only time, so it is passed over."""
    with suppress(OSError, sqlite3.Error), _cache_of(model) as database:
        query = "SELECT key, vector FROM vectors WHERE key = ?"
        lines = (line for key in keys for line in database.execute(query, [key]))
        return {key: np.frombuffer(vector, np.float16) for key, vector in lines}
    return {}


def _keep(model: str, vectors: Mapping[bytes, Array]) -> None:
    with suppress(OSError, sqlite3.Error), _cache_of(model) as database:
        lines = ((key, vector.tobytes()) for key, vector in vectors.items())
        database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", lines)
