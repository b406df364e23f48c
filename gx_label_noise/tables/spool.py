"""Values that are read several times, and need not stay in memory in between."""

import pickle
import weakref
from collections.abc import Iterable, Iterator
from tempfile import SpooledTemporaryFile
from typing import Any

_IN_MEMORY_BYTES = 2**27


class Spool:
    """Past a size, they wait in an anonymous temporary file."""

    def __init__(self, values: Iterable[Any]) -> None:
        self._file, self._starts = SpooledTemporaryFile(_IN_MEMORY_BYTES), []  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        for value in values:
            self._starts.append(self._file.tell())
            pickle.dump(value, self._file, pickle.HIGHEST_PROTOCOL)

    def __len__(self) -> int:
        return len(self._starts)

    def __iter__(self) -> Iterator[Any]:
        for start in self._starts:
            self._file.seek(start)
            yield pickle.load(self._file)
