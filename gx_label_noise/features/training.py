"""The rows that a model is fitted on, and what it takes from any rows besides their labels."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from gx_label_noise.data.classes import Classes
from gx_label_noise.data.keys import hash_text
from gx_label_noise.data.labels import Census, classes_of
from gx_label_noise.data.layout import Layout
from gx_label_noise.data.values import as_numbers, as_text, levels, plain
from gx_label_noise.detectors.arrays import Array, as_matrix
from gx_label_noise.detectors.learners.rows import Features
from gx_label_noise.features.encoding import Encoder
from gx_label_noise.features.roles import Column

_MOST_LEVELS = 200
"""A column with more values than this has too few rows for each to be searched value by value."""

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Inputs:
    """The columns that a model reads: its features, any group, and any probabilities of the user's."""

    encoder: Encoder
    group: Hashable | None = None
    probabilities: Sequence[Hashable] = ()

    def features(self, rows: pd.DataFrame, matrix: Array) -> Features:
        """`matrix` is what the encoder made of `rows`."""
        groups = None
        if self.group is not None:
            names = as_text(plain(rows[self.group]))
            groups = np.where(names == "", np.nan, hash_text(names).astype(object))
        probabilities = self.given_probabilities(rows) if self.probabilities else None
        return Features(matrix, groups, probabilities, self.encoder.words(rows), self.encoder.times)

    def given_probabilities(self, rows: pd.DataFrame) -> Array:
        return np.column_stack([as_numbers(plain(rows[name])) for name in self.probabilities])


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """A table's sample, raw and encoded, with each row repeated as in the table.

    Attributes:
        matrix, encoder: All the usable columns, encoded.
        features: The columns among those that are in use.
        probabilities: The columns of the user's probabilities that are in use, one for each class.
        is_whole: Whether the sample is the whole table.
        groups: Rows that must not vouch for each other, where no column names them.
    """

    rows: pd.DataFrame
    matrix: Array
    encoder: Encoder
    features: Sequence[Column]
    probabilities: Sequence[Hashable]
    layout: Layout
    census: Census
    is_whole: bool
    groups: Array | None = None
    _computed: dict[Any, Any] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.rows)

    def without(self, names: Collection[Hashable]) -> "TrainingRows":
        kept = [column for column in self.features if column.name not in names]
        probabilities = () if set(self.probabilities) <= set(names) else self.probabilities
        if len(kept) == len(self.features) and len(probabilities) == len(self.probabilities):
            return self
        return replace(self, features=kept, probabilities=probabilities)

    def first(self, n_rows: int | None) -> "TrainingRows":
        """The rows are in the order of their keys, so these are a random sample."""
        if n_rows is None or n_rows >= len(self):
            return self
        return replace(self, rows=self.rows.iloc[:n_rows], matrix=self.matrix[:n_rows])

    @property
    def labels(self) -> pd.Series:
        return self.rows[self.layout.label]

    @cached_property
    def codes(self) -> Array:
        """A number for each label, from 0. Equal labels have equal numbers."""
        return pd.factorize(self.layout.kind.keys(self.labels), sort=True)[0]

    @cached_property
    def classes(self) -> Classes:
        """The classes that have enough rows to be judged, and a feature value in some of them."""
        judged = classes_of(self.census)
        return Classes(judged.values[np.unique(judged.codes(self.labels))])

    def once(self, compute: Callable[["TrainingRows"], Result]) -> Result:
        """`compute(self)`, remembered for the other searches of these rows."""
        if compute not in self._computed:
            self._computed[compute] = compute(self)
        result: Result = self._computed[compute]
        return result

    @cached_property
    def spans(self) -> Mapping[Hashable, slice]:
        """Where each column in use lies in `matrix`."""
        spans = self.encoder.spans()
        return {column.name: spans[column.name] for column in self.features}

    @property
    def inputs(self) -> Inputs:
        unused = self.encoder.blocks.keys() - self.spans.keys()
        return Inputs(self.encoder.without(unused), self.layout.group, self.probabilities)

    def for_detector(self) -> Features:
        matrix = as_matrix(self.encoder.select(self.matrix, self.spans))
        features = self.inputs.features(self.rows, matrix)
        return features if self.groups is None else features._replace(groups=self.groups)

    def values(self, name: Hashable) -> pd.Series:
        return plain(self.rows[name])

    @cached_property
    def levels(self) -> dict[Hashable, tuple[Array, Array]]:
        """For each column of few values: each row's position among their sorted texts, and those. A blank is empty."""
        by_column = {}
        for column in self.features:
            values = self.values(column.name)
            if column.role not in ("category", "bool", "number"):
                continue
            if len(levels(values.iloc[: 2 * _MOST_LEVELS])[1]) > _MOST_LEVELS:
                continue
            codes, names = pd.factorize(as_text(values), sort=True)
            if 1 < len(names) <= min(_MOST_LEVELS, len(codes) / 3):
                by_column[column.name] = codes, names
        return by_column

    @cached_property
    def blanks(self) -> dict[Hashable, Array]:
        """Which rows have no value, for each column that has such rows."""
        blank = {c.name: ~self.encoder.has_value(self.rows, c.name) for c in self.features}
        return {name: rows for name, rows in blank.items() if rows.any()}
