"""Lists of rows to look at."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.tables.sample import stack
from gx_label_noise.tables.values import as_text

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

    def to_frame(self, columns: Sequence[Hashable]) -> pd.DataFrame:
        """The verdicts, then some of the user's columns."""
        frame = self.verdicts.copy()
        for name in columns:
            frame[heading(name, VERDICT_COLUMNS)] = self.cells[name].array
        return frame


def heading(name: Hashable, taken: Sequence[str]) -> Hashable:
    """A user's column name, set apart from our own headings."""
    return f"{name}_column" if name in taken else name
