"""What the searches for misleading columns look at, and what they report."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.features.discriminant import Discriminant
from gx_label_noise.features.encoding import Encoder
from gx_label_noise.features.roles import Column
from gx_label_noise.tables.classes import Classes
from gx_label_noise.tables.values import as_text, levels, plain

_MOST_LEVELS = 200


class Suspicion(NamedTuple):
    """Columns that may be hiding wrong labels. A fit without them decides.

    Attributes:
        sentence: What was seen, for a finding.
        rows: Where the wrong labels would be, if the columns single out some rows.
        by_design: Whether honest columns often look like this, so that more proof is needed.
    """

    columns: tuple[Hashable, ...]
    sentence: str
    rows: Array | None = None
    by_design: bool = False


class Levels(NamedTuple):
    """A column of few values: each row's position among their sorted texts. A blank is ""."""

    codes: Array
    names: Array


@dataclass(frozen=True, eq=False)
class Screened:
    """The training rows: raw, encoded, and their class codes."""

    rows: pd.DataFrame
    matrix: Array
    codes: Array
    features: Sequence[Column]
    spans: Mapping[Hashable, slice]
    encoder: Encoder
    classes: Classes

    def without(self, names: Collection[Hashable]) -> "Screened":
        kept = [column for column in self.features if column.name not in names]
        return self if len(kept) == len(self.features) else replace(self, features=kept)

    def first(self, n_rows: int | None) -> "Screened":
        """The rows are in the order of their keys, so these are a random sample."""
        if n_rows is None or n_rows >= len(self.codes):
            return self
        rows = slice(n_rows)
        return replace(
            self, rows=self.rows.iloc[rows], matrix=self.matrix[rows], codes=self.codes[rows]
        )

    def values(self, name: Hashable) -> pd.Series:
        return plain(self.rows[name])

    @cached_property
    def levels(self) -> dict[Hashable, Levels]:
        """Of each column that has few values."""
        found = {}
        for column in self.features:
            values = self.values(column.name)
            if column.role not in ("category", "bool", "number"):
                continue
            if len(levels(values.iloc[: 2 * _MOST_LEVELS])[1]) > _MOST_LEVELS:
                continue
            codes, names = pd.factorize(as_text(values), sort=True)
            if 1 < len(names) <= min(_MOST_LEVELS, len(codes) / 3):
                found[column.name] = Levels(codes, names)
        return found

    @cached_property
    def blanks(self) -> dict[Hashable, Array]:
        """Which rows have no value, for each column that has such rows."""
        blank = {c.name: ~self.encoder.has_value(self.rows, c.name) for c in self.features}
        return {name: rows for name, rows in blank.items() if rows.any()}

    @cached_property
    def discriminant(self) -> Discriminant:
        spans = {column.name: self.spans[column.name] for column in self.features}
        return Discriminant(self.matrix, self.codes, spans)

    @property
    def chance_error(self) -> float:
        """The share of labels that a random guess would get wrong."""
        shares = np.bincount(self.codes) / len(self.codes)
        return float(1 - shares @ shares)

    def errors_removed(self, guess: Array) -> float:
        """The share of the commonest-class guess's errors that `guess` does not make."""
        baseline = len(self.codes) - np.bincount(self.codes).max()
        return float(1 - np.sum(guess != self.codes) / baseline)
