"""`Source`: a table that is seen a chunk at a time, wherever its rows live."""

import math
import pickle
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from functools import cached_property
from itertools import repeat
from operator import add
from os import PathLike
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from gx_label_noise.data.images import content_of, looks_like_image
from gx_label_noise.data.keys import id_keys, index_headings
from gx_label_noise.data.values import Cells, stack
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.parallel import blocks
from gx_label_noise.errors import LabelAuditError, option
from gx_label_noise.progress import tracked
from gx_label_noise.wording import BYTES, SEQUENCES

Part = TypeVar("Part")
Summariser = Callable[[pd.DataFrame, Any], Part]
Merger = Callable[[Part, Part], Part]
Annotator = Callable[[pd.DataFrame], Any]
_IMAGE_CHUNK_ROWS = 500
"""Photographs of 200 kB each then come to 100 MB."""
Clashes = tuple[int, int, Array]
"""The keys that occur under more than one label: how many, their rows, and those that are listed."""


def table_changed() -> LabelAuditError:
    """For when a second pass over a source finds other rows than the first."""
    message = "The table changed while it was checked. Check a stable copy of it."
    return LabelAuditError(message, "table_changed")


def no_rows() -> LabelAuditError:
    return LabelAuditError("The table has no rows. Check the data and any filter on it.", "no_rows")


def chunk_rows(some_rows: pd.DataFrame) -> int:
    """Rows to handle at a time, so that a chunk stays small however wide the table, its vectors or its images."""
    cells = some_rows.head(1).loc[:, (some_rows.dtypes == "object").to_numpy()].to_numpy().ravel()
    in_vectors = sum(len(cell) for cell in cells if isinstance(cell, SEQUENCES))
    if any(isinstance(content_of(cell), BYTES) and looks_like_image(cell) for cell in cells):
        return _IMAGE_CHUNK_ROWS
    return max(1000, min(50_000, 3_200_000 // max(1, some_rows.shape[1] + in_vectors)))


class Source(ABC):
    """A table that is only ever seen a chunk at a time, in no promised order.

    Attributes:
        columns: The table's columns.
        index_names: Further names that may be selected, but are not features by default.
        has_index: Whether a chunk's index identifies its rows.
        index_headings: What a review calls the levels of that index.
        in_memory: Whether the whole table is held anyway.
        is_a_file: Whether it was read from one.
        states_types: Whether that file says what type each column has.
        is_distributed: Whether `fold` runs on other machines.
        folder: Where the relative paths in its cells start. None is the working folder.
        place: The path or URL that it was read from, if any.
        class_names: For each column of codes, the classes that they stand for.
        export, scratch: Those of the `DataFile` that it was read from.
        notes: What reading it did that the user should know, each a kind and a message.
    """

    columns: Sequence[Hashable]
    index_names: Sequence[Hashable] = ()
    has_index = in_memory = is_a_file = states_types = is_distributed = False
    folder: Path | None = None
    place: str | PathLike[str] | None = None
    class_names: Mapping[str, Sequence[str]] = {}
    export: Any = None
    scratch: Any = None
    index_headings: Sequence[str] = ("row",)
    notes: Sequence[tuple[str, str]] = ()

    @property
    def as_written(self) -> "Source":
        """The same rows, before any text was read as a number or a date."""
        return self

    def names_of_codes(self, column: Hashable) -> Mapping[str, str]:
        """If it shows class names where its table holds codes: the name of each code."""
        return {}

    def written_back(self, column: Hashable, labels: Mapping[int, Any]) -> Cells:
        """The cells of the user's own table that must change for a column to hold these values."""
        return {column: dict(labels)}

    @abstractmethod
    def select(self, columns: Sequence[Hashable]) -> "Source":
        """The same rows with only these columns."""

    def narrowed(self, column: Hashable, values: Sequence[str | int]) -> "Source":
        """At least the rows that have one of these values. An engine can spare itself the rest."""
        return self

    @abstractmethod
    def fold(
        self, summarise: Summariser[Part], merge: Merger[Part], annotate: Annotator | None = None
    ) -> Part | None:
        """Merge `summarise(chunk, annotate(chunk))` over all chunks; None if there are no rows.

        The functions may run in another process. A source may keep what `annotate` returned.
        """

    def collect(self, of_chunk: Callable[[pd.DataFrame], Iterable[Part]]) -> list[Part]:
        """All that the function gives for each chunk."""
        return self.fold(lambda chunk, _: list(of_chunk(chunk)), add) or []

    def rows_where(self, is_wanted: Callable[[pd.DataFrame], Array]) -> pd.DataFrame:
        parts = self.collect(lambda chunk: [chunk[is_wanted(chunk)]])
        return stack(parts or [pd.DataFrame(columns=self.columns)])

    @abstractmethod
    def clashes(self, keyed: Callable[[pd.DataFrame], pd.DataFrame], most: int) -> Clashes:
        """Count the keys with several labels; list the `most` largest, the lower key first.

        `keyed` turns a chunk into int64 columns "key" and "label".
        """


def whole(source: Source, columns: Sequence[Hashable], most_rows: float = math.inf) -> pd.DataFrame:
    """Those columns of every row, in this process."""

    def joined(a: list[pd.DataFrame], b: list[pd.DataFrame]) -> list[pd.DataFrame]:
        if sum(map(len, a + b)) > most_rows:
            raise LabelAuditError(
                f"The table has more than {most_rows:,} rows. Check a part of it.", "too_large"
            )
        return a + b

    chunks = source.select(columns).fold(lambda chunk, _: [chunk], joined)
    return stack(chunks or [pd.DataFrame(columns=list(columns))])[list(columns)]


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


class StreamedSource(Source):
    """Keeps each annotator's results, which are a few numbers per row, so rows are scored once."""

    @cached_property
    def _annotations(self) -> dict[Annotator, Iterable[Any]]:
        return {}

    def fetch(self) -> Iterable[pd.DataFrame]:
        """For rows that can be fetched only once, or might differ the next time."""
        raise NotImplementedError

    @cached_property
    def _spool(self) -> Spool:
        return Spool(self.fetch())

    def chunks(self) -> Iterable[pd.DataFrame]:
        """The same non-empty chunks in the same order, every time."""
        return self._spool

    def fold(
        self, summarise: Summariser[Part], merge: Merger[Part], annotate: Annotator | None = None
    ) -> Part | None:
        if annotate and annotate not in self._annotations:
            found = map(annotate, tracked(self.chunks(), "Scoring rows"))
            self._annotations[annotate] = list(found) if self.in_memory else Spool(found)
        notes = self._annotations[annotate] if annotate else repeat(None)
        total = None
        for chunk, note in zip(tracked(self.chunks(), "Reading rows"), notes, strict=False):
            part = summarise(chunk, note)
            total = part if total is None else merge(total, part)
        return total

    def clashes(self, keyed: Callable[[pd.DataFrame], pd.DataFrame], most: int) -> Clashes:
        labels = pd.concat(map(keyed, self.chunks())).groupby("key", sort=False)["label"]
        found = labels.agg(["min", "max", "size"])
        found = found[found["min"] != found["max"]]
        keys, sizes = found.index.to_numpy(np.int64), found["size"].to_numpy()
        return len(keys), int(sizes.sum()), keys[np.lexsort((keys, -sizes))[:most]]


class FrameSource(StreamedSource):
    """A pandas DataFrame. Chunks keep its index and come in its order.

    Args:
        written: For a file's table, its cells as they are in the file.
    """

    has_index = in_memory = True

    def __init__(
        self, frame: pd.DataFrame, written: pd.DataFrame | None = None, folder: Path | None = None
    ) -> None:
        self.frame, self.folder = frame, folder
        self.written, self.is_a_file = written, written is not None
        self.columns, self.index_headings = list(frame.columns), index_headings(frame.index)
        self.index_names = [n for n in frame.index.names if n is not None and n not in frame]

    @property
    def as_written(self) -> "FrameSource":
        return self if self.written is None else FrameSource(self.written)

    def only(self, index: pd.Index) -> "FrameSource":
        """These rows, with all else that is known of the table."""
        fewer = copy(self)
        fewer.frame = self.frame.loc[index]
        fewer.written = None if self.written is None else self.written.loc[index]
        return fewer

    def select(self, columns: Sequence[Hashable]) -> "FrameSource":
        # A copy, so that results computed later do not see the user's later edits.
        plain_columns = [name for name in columns if name not in self.index_names]
        chosen = self.frame.loc[:, plain_columns].copy()
        for name in self.index_names:
            if name in columns:
                chosen[name] = self.frame.index.get_level_values(name)
        return FrameSource(chosen)

    def chunks(self) -> list[pd.DataFrame]:
        size = chunk_rows(self.frame)
        return [self.frame.iloc[part] for part in blocks(len(self.frame), size)]


_MOST_NAMED = 10_000


def columns_of(
    rows: pd.DataFrame, ids: Sequence[Hashable], source: Source, names: Sequence[Hashable]
) -> pd.DataFrame:
    """Those columns of `source`, in the order of `rows`. They are blank where an id is repeated."""
    wanted = id_keys(rows, ids)
    if ids and 0 < len(rows) <= _MOST_NAMED:
        values = rows[ids[0]].tolist()
        if all(type(value) in (str, int) for value in values):
            source = source.narrowed(ids[0], values)
    read = source.select(list(dict.fromkeys([*ids, *names])))
    found = read.rows_where(lambda chunk: np.isin(id_keys(chunk, ids), wanted))
    found = found[list(names)].set_axis(id_keys(found, ids))
    found = found[~found.index.duplicated(keep=False)]
    if not np.isin(wanted, found.index).all():
        found = found.astype(object)  # so that blanks do not make floats of whole numbers
    return found.reindex(wanted).set_axis(rows.index)


def no_position(purpose: str) -> LabelAuditError:
    return LabelAuditError(
        f"Rows of this source have no position, so {purpose} needs {option('id_columns')}."
    )
