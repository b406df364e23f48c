"""What the table layer needs from wherever the rows live."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import pandas as pd

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.tables.images import content_of, looks_like_image
from gx_label_noise.tables.values import stack
from gx_label_noise.wording import BYTES, SEQUENCES

Part = TypeVar("Part")
Annotator = Callable[[pd.DataFrame], Any]
_IMAGE_CHUNK_ROWS = 500
"""Photographs of 200 kB each then come to 100 MB."""


class Clashes(NamedTuple):
    """Keys that occur under more than one label: how many, their rows, and the keys listed."""

    n_keys: int
    n_rows: int
    keys: Array


def table_changed() -> LabelAuditError:
    """For when a second pass over a source finds other rows than the first."""
    message = "The table changed while it was checked. Check a stable copy of it."
    return LabelAuditError(message, "table_changed")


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
        is_distributed: Whether `fold` runs on other machines.
        folder: Where the relative paths in its cells start. None is the working folder.
        place: The path or URL that it was read from, if any.
        class_names: For each column of codes, the classes that they stand for.
        provenance: What the reader of its file wants to keep with it.
        notes: What reading it did that the user should know, each a kind and a message.
    """

    columns: Sequence[Hashable]
    index_names: Sequence[Hashable] = ()
    has_index = in_memory = is_a_file = is_distributed = False
    folder: Path | None = None
    place: str | PathLike[str] | None = None
    class_names: Mapping[str, Sequence[str]] = {}
    provenance: Any = None
    index_headings: Sequence[str] = ("row",)
    notes: Sequence[tuple[str, str]] = ()

    @property
    def as_written(self) -> "Source":
        """The same rows, before any text was read as a number or a date."""
        return self

    def names_of_codes(self, column: Hashable) -> Mapping[str, str]:
        """If it shows class names where its table holds codes: the name of each code."""
        return {}

    def written_back(
        self, column: Hashable, labels: Mapping[int, Any]
    ) -> dict[Hashable, dict[int, Any]]:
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
        self,
        summarise: Callable[[pd.DataFrame, Any], Part],
        merge: Callable[[Part, Part], Part],
        annotate: Annotator | None = None,
    ) -> Part | None:
        """Merge `summarise(chunk, annotate(chunk))` over all chunks; None if there are no rows.

        The functions may run in another process. A source may keep what `annotate` returned.
        """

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
