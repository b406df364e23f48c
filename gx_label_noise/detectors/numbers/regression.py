"""Each row's expected value, and how far right labels stray from it."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import optimize

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.learners.rows import Rows, TrainingSet
from gx_label_noise.detectors.learners.smoothers import RegressionForest, Smoothers
from gx_label_noise.saving import saved

_LARGEST_RESIDUAL = 8.0
"""In median residuals. Larger ones are cut, so that one wrong label does not widen its neighbours' spread."""
_POOLED_SHARE = 0.15
"""This share of each row's spread is the table's mean spread, since a leaf's own is noisy."""


class Expected(NamedTuple):
    """Each row's predicted value and spread, on the scale."""

    value: Array
    spread: Array

    def take(self, chosen: Array) -> "Expected":
        return Expected(self.value[chosen], self.spread[chosen])


@saved("regression", "smoothers", "blend", "centre", "residual_sizes", "least_spread")
@dataclass(frozen=True, eq=False)
class Regression:
    """A blend of smoothers for the value, and a forest for the size of its residual."""

    smoothers: Smoothers
    blend: Array
    centre: float
    residual_sizes: RegressionForest
    least_spread: float

    @classmethod
    def fit(
        cls, training: TrainingSet, least_spread: float, n_jobs: int | None
    ) -> tuple["Regression", Expected]:
        """The regression, and its held-out predictions for the training rows."""
        rows, scaled, centre = training.rows, training.targets[:, 0], float(training.mean[0])
        n_trees = 100 if len(scaled) <= 5000 else 60
        smoothers, each = Smoothers.fit(training, RegressionForest(n_trees, 2, 0.7, n_jobs))
        design = training.weighted(np.c_[each[:, 0], scaled] - centre, 0.5)
        blend = optimize.nnls(design[:, :-1], design[:, -1])[0]
        value = centre + (each[:, 0] - centre) @ blend

        residuals = np.abs(scaled - value)
        residuals = np.minimum(residuals, _LARGEST_RESIDUAL * np.median(residuals) + least_spread)
        forest = RegressionForest(50, 15, 1.0, n_jobs)
        sizes = replace(training, rows=_beside(rows, value), targets=residuals[:, None])
        regression = cls(smoothers, blend, centre, forest, least_spread)
        return regression, Expected(value, regression._spread(forest.fit(sizes)[0]))

    def __call__(self, rows: Rows) -> Expected:
        value = self.centre + (self.smoothers(rows)[:, 0] - self.centre) @ self.blend
        return Expected(value, self._spread(self.residual_sizes.predict(_beside(rows, value))[0]))

    def _spread(self, sizes: Array) -> Array:
        pooled = (1 - _POOLED_SHARE) * sizes[:, 0] + _POOLED_SHARE * self.residual_sizes.mean[0]
        return np.asarray(np.hypot(pooled, self.least_spread))


def _beside(rows: Rows, value: Array) -> Rows:
    """The rows with their expected value as one more feature, since spread often grows with it."""
    return replace(rows, X=np.c_[rows.X, value])
