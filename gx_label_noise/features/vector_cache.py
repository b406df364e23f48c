"""Vectors on disk, by model and content, so that a later run encodes only what is new."""

import hashlib
import os
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from gx_label_noise.detectors.arrays import Array

_WAIT_SECONDS = 30
"""For another run that is writing."""


class VectorCache:
    """A cache that cannot be read or written costs only time, so it is passed over."""

    def __init__(self, model: str) -> None:
        folder = os.environ.get("GX_LABEL_NOISE_CACHE") or user_cache_path("gx-label-noise")
        self._path = Path(folder, f"{hashlib.sha256(model.encode()).hexdigest()[:24]}.sqlite")

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        self._path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with closing(sqlite3.connect(self._path, _WAIT_SECONDS)) as database, database:
            database.execute("PRAGMA synchronous = OFF")
            database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector)")
            yield database

    def read(self, keys: Sequence[bytes]) -> dict[bytes, Array]:
        vectors = {}
        with suppress(OSError, sqlite3.Error), self._opened() as database:
            for key in keys:
                for (stored,) in database.execute(
                    "SELECT vector FROM vectors WHERE key = ?", [key]
                ):
                    vectors[key] = np.frombuffer(stored, np.float16)
        return vectors

    def write(self, vectors: Mapping[bytes, Array]) -> None:
        with suppress(OSError, sqlite3.Error), self._opened() as database:
            lines = ((key, vector.tobytes()) for key, vector in vectors.items())
            database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", lines)
