"""What a view is, and the rows that it learns from and predicts.

A view is one base learner. It predicts a row's targets without having seen the label of that row, or
of any row in the same unit (the row's group, or its copies).
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from gx_label_noise.detectors.arrays import Array, count_matrix
from gx_label_noise.errors import LabelAuditError

FOLDS = 10
"""Divisible by 2 and 5, so that a slow view can merge folds."""


class Features(NamedTuple):
    """All that is known of some rows besides their labels. See `ConsensusDetector.fit`.

    Attributes:
        times: The matrix's columns that encode dates, in which a copy may differ from its original.
    """

    matrix: Array
    groups: ArrayLike | None = None
    probabilities: ArrayLike | None = None
    words: sparse.csr_matrix | None = None
    times: Sequence[int] = ()

    @property
    def magnitude(self) -> float:
        return float(np.abs(self.matrix).max()) or 1.0

    def group_names(self) -> Array | None:
        if self.groups is None:
            return None
        names, n_rows = np.asarray(self.groups, object), len(self.matrix)
        if names.shape != (n_rows,):
            raise LabelAuditError(
                f"groups must hold one value for each of {n_rows} rows; got {names.shape}."
            )
        return names


@dataclass(frozen=True)
class Rows:
    """Rows to be predicted.

    Attributes:
        units: The fitted unit that must not vouch for each row, or -1.
        folds: That unit's fold, or -1.
        words: Sparse features for the linear view.
        probabilities: The user's own out-of-sample probabilities.
    """

    X: Array
    units: Array
    folds: Array
    words: sparse.csr_matrix | None = None
    probabilities: Array | None = None

    @classmethod
    def of(cls, features: Features, magnitude: float) -> "Rows":
        """Rows in no unit. `magnitude` is the largest value among the fitted rows.

        Rounding drops the last digits, which a change of units disturbs, on the way to float32.
        """
        scale = 2.0 ** np.ceil(np.log2(magnitude * 1.0001))
        rounded = np.round(np.clip(features.matrix / scale, -1e9, 1e9) * 2.0**40) / 2.0**30
        no_unit = np.full(len(rounded), -1)
        words = None if features.words is None else sparse.csr_matrix(features.words)
        return cls(np.asarray(rounded.astype(np.float32), np.float64), no_unit, no_unit, words)

    def take(self, chosen: Array | slice) -> "Rows":
        return Rows(*(None if part is None else part[chosen] for part in vars(self).values()))  # type: ignore[arg-type]

    def in_fold(self, fold: int, of: int = FOLDS) -> Array:
        """The rows to be judged by the model that left out `fold`. Unseen units go to fold 0."""
        return np.flatnonzero(np.maximum(self.folds, 0) % of == fold)


@dataclass(frozen=True)
class TrainingSet:
    """The rows that views learn from.

    Attributes:
        targets: (rows, targets) the numbers to predict.
        grouped: Whether a unit may hold rows that are far apart.
        weights: Low for rows that are probably wrong. Without weights, every row counts once.
    """

    rows: Rows
    targets: Array
    grouped: bool
    seed: int
    weights: Array | None = None

    @cached_property
    def mean(self) -> Array:
        return np.asarray(np.average(self.targets, axis=0, weights=self.weights))

    @cached_property
    def unit_sums(self) -> tuple[Array, Array]:
        """For each row, its unit's weighted sum of centred targets, and its unit's weight."""
        units = self.rows.units
        members = count_matrix(units, np.arange(len(units)), (units.max() + 1, len(units)))
        targets = members @ self.weighted(self.targets - self.mean)
        return targets[units], np.bincount(units, self.weights)[units]

    def weighted(self, values: Array, power: float = 1.0) -> Array:
        """(rows, columns) values, each row multiplied by its weight to that power."""
        return values if self.weights is None else values * self.weights[:, None] ** power

    def error(self, predicted: Array) -> float:
        """What a view minimises when it chooses a setting."""
        return float(self.weighted((predicted - self.targets) ** 2).sum())


class View(ABC):
    @abstractmethod
    def fit(self, training: Any) -> list[Array]:
        """Fit on a `TrainingSet`, and return one or more (rows, targets) held-out predictions."""

    @abstractmethod
    def predict(self, rows: Rows) -> list[Array]:
        """The same predictions for other rows."""
