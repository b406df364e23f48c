"""Lists of rows to look at."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from gx_label_noise.choices import STATUSES, SUSPECT
from gx_label_noise.data.keys import heading
from gx_label_noise.data.source import Source, columns_of
from gx_label_noise.data.values import as_text, stack
from gx_label_noise.detectors.arrays import Array
from gx_label_noise.kinds.base import Kind

GRADE_COLUMNS = ("label", "suggested_label", "score", "status")
QUEUE_COLUMNS = ("label", "suggested_label", "alternative_label", "score", "status")


def grades_frame(
    labels: pd.Series, kind: Kind, suggested: Array, score: Array, status: Array
) -> pd.DataFrame:
    """`GRADE_COLUMNS`, in the labels' own index. `status` holds positions in `STATUSES`."""
    columns = {
        "label": labels.array,
        "suggested_label": kind.suggestions(pd.Series(suggested, dtype=object), labels).array,
        "score": score,
        "status": np.array(STATUSES, object)[status],
    }
    return pd.DataFrame(columns).set_axis(labels.index)


def priority(score: Array, suspect: Array) -> Array:
    """Higher is worse. Rounding makes ties alike on every engine, and keeps the ends apart."""
    log_odds = np.log(score + 1e-100) - np.log(1 - score + 1e-14)
    return np.asarray(log_odds.round(7) + 1000 * suspect)


@dataclass(frozen=True, eq=False)
class Listing:
    """Rows with their grades. The user's columns are kept apart, so that names cannot clash.

    Attributes:
        keys: A hash of each row's content, which orders equal scores the same way on every engine.
    """

    grades: pd.DataFrame
    cells: pd.DataFrame
    keys: Array

    def __len__(self) -> int:
        return len(self.keys)

    def __add__(self, other: "Listing") -> "Listing":
        grades, cells = stack([self.grades, other.grades]), stack([self.cells, other.cells])
        return Listing(grades, cells, np.r_[self.keys, other.keys])

    def take(self, chosen: Array | slice) -> "Listing":
        return Listing(self.grades.iloc[chosen], self.cells.iloc[chosen], self.keys[chosen])

    def worst(self, most: int | None, ids: Sequence[Hashable]) -> "Listing":
        """The first `most`: suspects first, and then by score."""
        names = [as_text(self.cells[name]) for name in reversed(ids)]
        suspect = (self.grades["status"] == STATUSES[SUSPECT]).to_numpy()
        rank = priority(self.grades["score"].to_numpy(float), suspect)
        return self.take(np.lexsort([*names, self.keys, -rank])[:most])

    @property
    def details(self) -> list[str]:
        """The columns that say what is wrong, for kinds of label that have any."""
        return [name for name in self.grades if name not in QUEUE_COLUMNS]

    @property
    def suspects(self) -> "Listing":
        return self.take((self.grades["status"] == STATUSES[SUSPECT]).to_numpy())

    def with_columns(
        self, source: Source, ids: Sequence[Hashable], names: Sequence[Hashable]
    ) -> "Listing":
        """With further columns, read from `source` by id. They are blank where an id is repeated."""
        found = columns_of(self.cells, ids, source, names)
        return replace(self, cells=pd.concat([self.cells, found], axis=1))

    def to_frame(
        self, columns: Sequence[Hashable], own: Sequence[str] = GRADE_COLUMNS
    ) -> pd.DataFrame:
        """Those of its `own` columns and any details, then some of the user's."""
        frame = self.grades[[*own, *self.details]].copy()
        for name in columns:
            frame[heading(name, [*own, *self.details])] = self.cells[name].array
        return frame
