"""Sources whose chunks pass through this process."""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gx_label_noise.detectors.parallel import blocks
from gx_label_noise.progress import tracked
from gx_label_noise.tables.identity import index_headings
from gx_label_noise.tables.source import Annotator, Clashes, Part, Source, chunk_rows
from gx_label_noise.tables.spool import Spool


class StreamedSource(Source):
    """Keeps each annotator's results, which are a few numbers per row, so rows are scored once."""

    def __init__(self) -> None:
        self._annotations: dict[Annotator, Iterable[Any]] = {}

    @abstractmethod
    def chunks(self) -> Iterable[pd.DataFrame]:
        """The same non-empty chunks in the same order, every time."""

    def annotations(self, annotate: Annotator) -> Iterable[Any]:
        if annotate not in self._annotations:
            found = map(annotate, tracked(self.chunks(), "Scoring rows"))
            self._annotations[annotate] = list(found) if self.in_memory else Spool(found)
        return self._annotations[annotate]

    def fold(
        self,
        summarise: Callable[[pd.DataFrame, Any], Part],
        merge: Callable[[Part, Part], Part],
        annotate: Annotator | None = None,
    ) -> Part | None:
        notes = self.annotations(annotate) if annotate else repeat(None)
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
        return Clashes(len(keys), int(sizes.sum()), keys[np.lexsort((keys, -sizes))[:most]])


class SpooledSource(StreamedSource):
    """Rows that can be fetched only once, or might differ the next time."""

    @abstractmethod
    def fetch(self) -> Iterable[pd.DataFrame]: ...

    @cached_property
    def _spool(self) -> Spool:
        return Spool(self.fetch())

    def chunks(self) -> Spool:
        return self._spool


class FrameSource(StreamedSource):
    """A pandas DataFrame. Chunks keep its index and come in its order.

    Args:
        written: For a file's table, its cells as they are in the file.
        states_types: Whether that file says what type each column has.
    """

    has_index = in_memory = True

    def __init__(
        self,
        frame: pd.DataFrame,
        *,
        written: pd.DataFrame | None = None,
        findings: Sequence[tuple[str, str]] = (),
        states_types: bool = False,
        folder: Path | None = None,
    ) -> None:
        super().__init__()
        self._written, self.is_a_file, self.notes = written, written is not None, findings
        self.frame, self.states_types, self.folder = frame, states_types, folder
        self.columns, self.index_headings = list(frame.columns), index_headings(frame.index)
        self.index_names = [
            n for n in frame.index.names if n is not None and n not in frame.columns
        ]

    @property
    def as_written(self) -> "FrameSource":
        return self if self._written is None else FrameSource(self._written)

    def select(self, columns: Sequence[Hashable]) -> "FrameSource":
        # A copy, so that results computed later do not see the user's later edits.
        chosen = self.frame.loc[
            :, [name for name in columns if name not in self.index_names]
        ].copy()
        for name in self.index_names:
            if name in columns:
                chosen[name] = self.frame.index.get_level_values(name)
        return FrameSource(chosen)

    def chunks(self) -> list[pd.DataFrame]:
        size = chunk_rows(self.frame)
        return [self.frame.iloc[part] for part in blocks(len(self.frame), size)]
