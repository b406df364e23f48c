"""Lists of rows to look at."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np
import pandas as pd

from gx_label_noise.detectors.arrays import Array, mix
from gx_label_noise.engine.table import Table
from gx_label_noise.results.plain import records
from gx_label_noise.results.sections import ListedRow
from gx_label_noise.tables.hashing import hash_text
from gx_label_noise.tables.identity import heading, id_values
from gx_label_noise.tables.source import Source
from gx_label_noise.tables.values import as_text, plain, stack

GRADE_COLUMNS = ("label", "suggested_label", "score", "status")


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
        """The `most` highest scores, worst first."""
        names = [as_text(self.cells[name]) for name in reversed(ids)]
        score = self.grades["score"].to_numpy().round(9)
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
        """The grades, then some of the user's columns."""
        frame = self.grades.copy()
        for name in columns:
            frame[heading(name, GRADE_COLUMNS)] = self.cells[name].array
        return frame


def listed(
    rows: Listing, table: Table, ids: Sequence[Hashable] | None = None
) -> tuple[ListedRow, ...]:
    """The rows as a result holds them, named by `ids` or else as the table names them."""
    ids = table.layout.ids if ids is None else ids
    names: list[dict[str, Any]] = [{}] * len(rows)
    if ids or table.names_rows:
        columns = {name: values.array for name, values in id_values(rows.cells, ids).items()}
        names = records(pd.DataFrame(columns))
    grades = records(rows.grades[["label", "suggested_label", "score"]])
    return tuple(ListedRow(name, **grade) for name, grade in zip(names, grades, strict=True))
