"""Each row's expected value, and how far right labels stray from it."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import optimize

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.learners.ridge import LinearView
from gx_label_noise.detectors.learners.rows import Rows, TrainingSet
from gx_label_noise.detectors.learners.smoothers import RegressionForest, Smoothers
from gx_label_noise.detectors.learners.spaces import principal_axes
from gx_label_noise.saving import saved

_LARGEST_RESIDUAL = 8.0
"""In median residuals. Larger ones are cut, so that one wrong label does not widen its neighbours' spread."""
_POOLED_SHARE = 0.15
"""This share of each row's spread is the table's mean spread, since a leaf's own is noisy."""


class Expected(NamedTuple):
    """What the features say of each row's right label.

    Attributes:
        value, spread: Its prediction and spread on the scale, if it is not a repeated value.
        repeats: (rows, values) the chance that it is each repeated value.
    """

    value: Array
    spread: Array
    repeats: Array

    @classmethod
    def of(cls, value: Array, spread: Array) -> "Expected":
        return cls(value, spread, np.zeros((len(value), 0)))

    def take(self, chosen: Array) -> "Expected":
        return Expected(*(each[chosen] for each in self))


@saved("regression", "smoothers", "blend", "centre", "residual_sizes")
@dataclass(frozen=True, eq=False)
class Regression:
    """A blend of smoothers for the value, and a forest for the size of its residual."""

    smoothers: Smoothers
    blend: Array
    centre: float
    residual_sizes: RegressionForest

    @classmethod
    def fit(
        cls, training: TrainingSet, least_spread: float, n_jobs: int | None
    ) -> tuple["Regression", Expected]:
        """The regression, and its held-out predictions for the training rows."""
        rows, scaled, centre = training.rows, training.targets[:, 0], float(training.mean[0])
        n_trees = 100 if len(scaled) <= 5000 else 60
        smoothers, each = Smoothers.fit(training, RegressionForest(n_trees, 2, 0.7, n_jobs))
        blend, value = _blended(each[:, 0], training)

        residuals = np.abs(scaled - value)
        typical = np.quantile(residuals, 0.5, method="inverted_cdf", weights=training.weights)
        residuals = np.minimum(residuals, _LARGEST_RESIDUAL * typical + least_spread)
        forest = RegressionForest(50, 15, 1.0, n_jobs)
        sizes = replace(training, rows=_beside(rows, value), targets=residuals[:, None])
        regression = cls(smoothers, blend, centre, forest)
        return regression, Expected.of(value, regression._spread(forest.fit(sizes)[0]))

    def __call__(self, rows: Rows) -> Expected:
        value = self.centre + (self.smoothers(rows)[:, 0] - self.centre) @ self.blend
        return Expected.of(
            value, self._spread(self.residual_sizes.predict(_beside(rows, value))[0])
        )

    def _spread(self, sizes: Array) -> Array:
        mean = self.residual_sizes.mean[0]
        return np.asarray((1 - _POOLED_SHARE) * sizes[:, 0] + _POOLED_SHARE * mean)


def _beside(rows: Rows, value: Array) -> Rows:
    """The rows with their expected value as one more feature, since spread often grows with it."""
    return replace(rows, X=np.c_[rows.X, value])


def _blended(each: Array, training: TrainingSet) -> tuple[Array, Array]:
    """The best weights, none negative, for some (rows, views) predictions, and their blend."""
    centre = training.mean[0]
    design = training.weighted(np.c_[each, training.targets] - centre, 0.5)
    blend = optimize.nnls(design[:, :-1], design[:, -1])[0]
    return blend, centre + (each - centre) @ blend


def quick_prediction(training: TrainingSet) -> Array:
    """A held-out prediction of one target, from a small forest and a line."""
    views = RegressionForest(25, 5, 0.7, 1), LinearView(principal_axes(training.rows.X, 100)[0])
    return _blended(np.hstack([view.fit(training)[0] for view in views]), training)[1]
