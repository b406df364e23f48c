"""Lists of rows to look at."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add

import numpy as np
import pandas as pd

from gx_label_noise.detectors.arrays import Array, mix
from gx_label_noise.tables.sample import stack
from gx_label_noise.tables.source import Source
from gx_label_noise.tables.values import as_text, hash_text, plain

VERDICT_COLUMNS = ("label", "suggested_label", "score", "status")


@dataclass(frozen=True, eq=False)
class Listing:
    """Rows with their verdicts. The user's columns are kept apart, so that names cannot clash.

    Attributes:
        keys: A hash of each row's content, which orders equal scores the same way on every engine.
    """

    verdicts: pd.DataFrame
    cells: pd.DataFrame
    keys: Array

    def __len__(self) -> int:
        return len(self.keys)

    def __add__(self, other: "Listing") -> "Listing":
        verdicts, cells = stack([self.verdicts, other.verdicts]), stack([self.cells, other.cells])
        return Listing(verdicts, cells, np.r_[self.keys, other.keys])

    def take(self, chosen: Array | slice) -> "Listing":
        return Listing(self.verdicts.iloc[chosen], self.cells.iloc[chosen], self.keys[chosen])

    def worst(self, most: int | None, ids: Sequence[Hashable]) -> "Listing":
        """The `most` highest scores, worst first."""
        names = [as_text(self.cells[name]) for name in reversed(ids)]
        score = self.verdicts["score"].to_numpy().round(9)
        return self.take(np.lexsort([*names, self.keys, -score])[:most])

    def with_columns(
        self, source: Source, ids: Sequence[Hashable], names: Sequence[Hashable]
    ) -> "Listing":
        """With further columns, read from `source` by id. They are blank where an id is repeated."""

        def keys(rows: pd.DataFrame) -> Array:
            return reduce(mix, (hash_text(as_text(plain(rows[name]))) for name in ids))

        wanted, read = keys(self.cells), source.select([*ids, *names])
        parts = read.fold(lambda chunk, _: [chunk[np.isin(keys(chunk), wanted)]], add)
        found = stack(parts or [pd.DataFrame(columns=read.columns)])
        found = found[list(names)].astype(object).set_axis(keys(found))
        found = found[~found.index.duplicated(keep=False)].reindex(wanted)
        cells = self.cells.assign(**{str(name): found[name].to_numpy() for name in names})
        return replace(self, cells=cells)

    def to_frame(self, columns: Sequence[Hashable]) -> pd.DataFrame:
        """The verdicts, then some of the user's columns."""
        frame = self.verdicts.copy()
        for name in columns:
            frame[heading(name, VERDICT_COLUMNS)] = self.cells[name].array
        return frame


def heading(name: Hashable, taken: Sequence[str]) -> Hashable:
    """A user's column name, set apart from our own headings."""
    return f"{name}_column" if name in taken else name
