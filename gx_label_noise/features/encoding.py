"""Columns into one matrix, and the encoded rows that a model is fitted on.

A number is standardised as in the paper. A category or a date also gets a total variance of one. A
text, an image or an embedding gets as much as the other columns together, but no more than one per dimension.
"""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from scipy import sparse

from gx_label_noise.data.classes import Census, Classes
from gx_label_noise.data.keys import hash_text
from gx_label_noise.data.layout import Layout
from gx_label_noise.data.values import as_numbers, as_seconds, as_text, as_vectors, levels, plain
from gx_label_noise.detectors.arrays import Array, as_matrix
from gx_label_noise.detectors.learners.rows import Features
from gx_label_noise.errors import LabelAuditError, option
from gx_label_noise.features.blocks import Date, ImageBlock, Meaning, Text, fit_block
from gx_label_noise.features.pretrained import Pictures, Sentences
from gx_label_noise.features.roles import Column
from gx_label_noise.saving import saved

MAX_WIDTH = 20_000


@saved("encoder", "blocks", "widths")
class Encoder:
    """Turns any rows of a table into the matrix that the fitted rows define."""

    def __init__(
        self,
        rows: pd.DataFrame,
        columns: Sequence[Column],
        sentences: Sentences | None = None,
        pictures: Pictures | None = None,
    ) -> None:
        models = sentences, pictures
        self.blocks = {c.name: fit_block(c, plain(rows[c.name]), *models) for c in columns}
        self.widths = {}
        for name, block in self.blocks.items():
            self.widths[name] = block.encode(plain(rows[name].iloc[:1]))[0].shape[1]
        if self.width > MAX_WIDTH:
            raise LabelAuditError(
                f"The features come to {self.width:,} numbers per row and the limit is "
                f"{MAX_WIDTH:,}. Name fewer in {option('feature_columns')}."
            )
        narrow = sum(not block.is_wide for block in self.blocks.values())
        for name, block in self.blocks.items():
            if block.is_wide:
                block.weight = np.sqrt(min(self.widths[name], max(1, narrow)))

    @property
    def width(self) -> int:
        return sum(self.widths.values())

    def without(self, names: Collection[Hashable]) -> "Encoder":
        """The same encoding, less some columns."""
        narrower = copy(self)
        narrower.blocks = {n: block for n, block in self.blocks.items() if n not in names}
        narrower.widths = {n: self.widths[n] for n in narrower.blocks}
        return narrower

    def renamed(self, by_text: Mapping[str, Hashable]) -> "Encoder":
        """The same encoding, for a table whose column names are only spelled the same."""
        other = copy(self)
        other.blocks = {by_text[str(n)]: block for n, block in self.blocks.items()}
        other.widths = {by_text[str(n)]: width for n, width in self.widths.items()}
        return other

    def with_models(self, sentences: Sentences | None, pictures: Pictures | None) -> "Encoder":
        """The same encoding, run by another table's pretrained models. They must be the same ones."""
        other = copy(self)
        other.blocks = {name: copy(block) for name, block in self.blocks.items()}
        for block in other.blocks.values():
            if isinstance(block, ImageBlock) and pictures is not None:
                block.pictures.require_same_as(pictures)
                block.pictures = pictures.scaled_like(block.pictures)
            elif isinstance(block, Meaning) and sentences and block.sentences.revision:
                block.sentences.require_same_as(sentences)
                block.sentences = sentences
        return other

    def spans(self) -> dict[Hashable, slice]:
        """Where each column lies in the matrix."""
        ends = np.cumsum(list(self.widths.values())).tolist()
        pairs = zip(self.widths.items(), ends, strict=True)
        return {name: slice(end - width, end) for (name, width), end in pairs}

    def encode(self, rows: pd.DataFrame) -> tuple[Array, Array]:
        """The (rows, width) matrix, and which rows have a value in some column and no unreadable one."""
        matrix, filled = np.empty((len(rows), self.width)), np.zeros(len(rows), bool)
        for name, span in self.spans().items():
            numbers, present = self.blocks[name].encode(plain(rows[name]))
            matrix[:, span] = numbers * self.blocks[name].weight
            filled |= present
        filled[[place for place, _ in self.problems(rows)]] = False
        return matrix, filled

    def problems(self, rows: pd.DataFrame) -> list[tuple[int, str]]:
        """Each value that cannot be read: its row's position, and why."""
        wide = (block.problems(rows[n]) for n, block in self.blocks.items() if block.is_wide)
        return [problem for of_column in wide for problem in of_column.items()]

    def select(self, matrix: Array, names: Iterable[Hashable]) -> Array:
        """The part of an encoded matrix that some columns make."""
        spans = self.spans()
        kept = [spans[name] for name in names]
        return matrix if len(kept) == len(spans) else np.hstack([matrix[:, span] for span in kept])

    @property
    def times(self) -> list[int]:
        """The places in the matrix that encode dates."""
        dates = (span for name, span in self.spans().items() if isinstance(self.blocks[name], Date))
        return [place for span in dates for place in range(span.start, span.stop)]

    def recognises(self, rows: pd.DataFrame, name: Hashable) -> Array:
        return self.blocks[name].recognises(plain(rows[name]))

    def words(self, rows: pd.DataFrame) -> sparse.csr_matrix | None:
        """The full TF-IDF of the text columns, if there are any."""
        parts = [b.words(plain(rows[n])) for n, b in self.blocks.items() if isinstance(b, Text)]
        return sparse.hstack(parts, format="csr") if parts else None


# An order for a table's columns that depends on their values, and on neither their names nor places.
#
# Forests draw columns by their position, so the order must not change when a column is renamed.


def in_order_of_values(rows: pd.DataFrame, columns: Sequence[Column]) -> list[Column]:
    """By role, then by the shape of the column's distribution, and then by its ties to the others."""
    ranks = [_ranks(plain(rows[column.name]), column.role) for column in columns]
    together = sum(each * np.abs(each).mean() for each in ranks)

    def key(place: int) -> tuple[str, float, float]:
        shape, ties = np.mean(ranks[place] ** 3), np.mean(ranks[place] * together**3)
        # Some engines hold booleans as numbers.
        role = str(columns[place].role).replace("bool", "number")
        return (role, round(float(shape), 9), round(float(ties), 9))

    return [columns[place] for place in sorted(range(len(columns)), key=key)]


def _ranks(values: pd.Series, role: str | None) -> Array:
    """A number for each row, from -0.5 to 0.5, that no change of units or of spelling moves."""
    if role in ("number", "bool", "date"):
        numbers = as_seconds(values) if role == "date" else as_numbers(values)
    elif role == "embedding":
        numbers = as_vectors(values)[:, 0]
    elif role == "image":
        numbers = np.zeros(len(values))
    elif role == "text":
        numbers = np.array([len(text) for text in as_text(values)])
    else:
        codes = pd.factorize(as_text(values))[0]
        numbers = np.bincount(codes)[codes]
    return np.asarray(pd.Series(numbers).rank(pct=True, na_option="top") - 0.5)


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
        judged = self.census.judged_classes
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
        blank = {n: ~self.encoder.blocks[n].has_value(self.values(n)) for n in self.spans}
        return {name: rows for name, rows in blank.items() if rows.any()}
