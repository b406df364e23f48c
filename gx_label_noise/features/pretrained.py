"""The vectors of texts and images. Each is made once: then it is in memory, or in the cache on disk."""

import hashlib
import os
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from platformdirs import user_cache_path

from gx_label_noise.data.images import Scale, UnreadableImage, content_of, decoded, digest_of
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.parallel import blocks
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.features import hub
from gx_label_noise.naming import option
from gx_label_noise.progress import tracked
from gx_label_noise.saving import saved

_MOST_REMEMBERED = 50_000
"""Enough for the fitted rows, which must be found again to the last digit, on any machine."""
_DECODED_SIDE = 600
"""Models take at most 518 pixels a side, so a batch need not hold larger photographs whole."""

Known = dict[Hashable, Array | str]
"""By content: its vector, or why it has none."""


class Pretrained(ABC):
    """A named model at one revision. Its library is loaded only once something has to be encoded."""

    family: ClassVar[hub.Family]
    batch_size: ClassVar[int]
    doing: ClassVar[str]

    def __init__(self, name: str) -> None:
        self.name = name
        self.revision: str | None = hub.revision_of(self.family, name)

    @cached_property
    def known(self) -> Known:
        return {}

    def _key(self, content: Any) -> Hashable:
        """What it is remembered by, while one table is checked."""
        return self._digest(content)

    @abstractmethod
    def _digest(self, content: Any) -> bytes: ...

    def _prepared(self, content: Any) -> Any:
        return content

    @abstractmethod
    def _model(self) -> hub.Embed: ...

    def results(self, contents: Sequence[Any]) -> tuple[list[Hashable], Known]:
        """Each content's key, and what is known under those keys."""
        keys = list(map(self._key, contents))
        new = {key: each for key, each in zip(keys, contents, strict=True) if key not in self.known}
        encoded: Known = {}
        new_keys = list(new)
        for part in tracked(blocks(len(new), self.batch_size), self.doing) if new else ():
            encoded |= self._of_batch({key: new[key] for key in new_keys[part]})
        if len(self.known) < _MOST_REMEMBERED:
            self.known.update(encoded)
        return keys, {key: encoded[key] if key in new else self.known[key] for key in keys}

    @property
    def _cache_name(self) -> str:
        return f"{self.family.extra} {hub.without_revision(self.name)} {self.revision}"

    def _of_batch(self, contents: dict[Hashable, Any]) -> Known:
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
        if inputs:
            made = self._model()(list(inputs.values())).astype(np.float16)
            vectors |= (new := dict(zip(inputs, made, strict=True)))
            if self.revision:
                _keep(self._cache_name, new)
        return {key: vectors[digests[key]] for key in contents if key not in problems} | problems

    def require_same_as(self, other: "Pretrained") -> None:
        """`self` is a saved model's, and `other` the one that the check names."""
        if self.revision not in (None, other.revision):
            raise LabelAuditError(
                f"The saved model was fitted with revision {self.revision} of the {option(self.family.option)} "
                f"{self.name!r}, and this is revision {other.revision}. Fit the model again, or name that "
                f"revision: on the hub it is {hub.without_revision(self.name)}@{self.revision}.",
                "bad_model",
            )


@saved("sentences", "name", "revision")
class Sentences(Pretrained):
    """Saved models of format 1 have no revision."""

    family = hub.TEXT
    batch_size = 512  # the library sorts them by length, and takes 32 at a time
    doing = "Encoding texts"

    def _digest(self, content: str) -> bytes:
        return hashlib.sha256(content.encode(errors="replace")).digest()

    def _prepared(self, content: str) -> str:
        return content.encode(errors="replace").decode()  # the tokenizer refuses a lone surrogate

    @cached_property
    def _current_revision(self) -> str:
        return self.revision or hub.revision_of(self.family, self.name)

    def _model(self) -> hub.Embed:
        return hub.text_model(self.name, self._current_revision, self.revision is None)

    def __call__(self, texts: Array) -> Array:
        keys, vectors = self.results(texts.tolist())
        return np.array([vectors[key] for key in keys], np.float64)


@saved("pictures", "name", "revision", "scale")
class Pictures(Pretrained):
    """Relative paths start from `folder`."""

    family = hub.IMAGES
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

    def _model(self) -> hub.Embed:
        assert self.revision
        return hub.image_model(self.name, self.revision)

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
        return {
            k: np.frombuffer(v, np.float16)
            for key in keys
            for k, v in database.execute(query, [key])
        }
    return {}


def _keep(model: str, vectors: Mapping[bytes, Array]) -> None:
    with suppress(OSError, sqlite3.Error), _cache_of(model) as database:
        lines = ((key, vector.tobytes()) for key, vector in vectors.items())
        database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", lines)
