"""Sources whose chunks pass through this process."""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from gx_label_noise.detectors.parallel import blocks
from gx_label_noise.errors import LabelAuditError
from gx_label_noise.progress import tracked
from gx_label_noise.tables.source import Annotator, Clashes, Part, Source, chunk_rows


class LocalSource(Source):
    """Keeps each annotator's results, which are a few numbers per row, so rows are scored once."""

    def __init__(self) -> None:
        self._annotations: dict[Annotator, list[Any]] = {}

    @abstractmethod
    def chunks(self) -> Iterable[pd.DataFrame]:
        """The same non-empty chunks in the same order, every time."""

    def annotations(self, annotate: Annotator) -> list[Any]:
        if annotate not in self._annotations:
            chunks = tracked(self.chunks(), "Scoring rows")
            self._annotations[annotate] = [annotate(chunk) for chunk in chunks]
        return self._annotations[annotate]

    def fold(
        self,
        summarise: Callable[[pd.DataFrame, Any], Part],
        merge: Callable[[Part, Part], Part],
        annotate: Annotator | None = None,
    ) -> Part | None:
        notes = self.annotations(annotate) if annotate else None
        total = None
        for place, chunk in enumerate(tracked(self.chunks(), "Reading rows")):
            part = summarise(chunk, notes[place] if notes else None)
            total = part if total is None else merge(total, part)
        return total

    def clashes(self, keyed: Callable[[pd.DataFrame], pd.DataFrame], most: int) -> Clashes:
        labels = pd.concat(map(keyed, self.chunks())).groupby("key", sort=False)["label"]
        found = labels.agg(["min", "max", "size"])
        found = found[found["min"] != found["max"]]
        keys, sizes = found.index.to_numpy(np.int64), found["size"].to_numpy()
        return Clashes(len(keys), int(sizes.sum()), keys[np.lexsort((keys, -sizes))[:most]])


class FrameSource(LocalSource):
    """A pandas DataFrame. Chunks keep its index and come in its order."""

    has_index = True

    def __init__(self, frame: pd.DataFrame) -> None:
        super().__init__()
        if not isinstance(frame, pd.DataFrame):
            raise LabelAuditError(
                f"The table must be a pandas DataFrame; got {type(frame).__name__}. Convert it, or pass "
                "a matrix to gx_label_noise.detectors."
            )
        self.frame = frame
        self.columns = list(frame.columns)
        self.index_names = [
            n for n in frame.index.names if n is not None and n not in frame.columns
        ]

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
