"""Ridge regression with each row's own unit left out: on a Gaussian kernel, or on the columns."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
from scipy import linalg

from gx_label_noise.detectors.arrays import Array, count_matrix
from gx_label_noise.detectors.learners.rows import FOLDS, Rows, TrainingSet, View
from gx_label_noise.detectors.learners.spaces import Projection
from gx_label_noise.detectors.parallel import blocks
from gx_label_noise.saving import saved

_LANDMARKS = 800
"""The fit's time grows with the square of this number, and more landmarks add little."""
_BLOCK_ROWS = 4096
"""Rows by landmarks is the fit's largest array, so it is changed a block at a time."""


class RidgeView(View):
    """A subclass says what the rows are regressed on. The penalty is the best of `penalties`."""

    penalties: Sequence[float]

    @abstractmethod
    def _design(self, X: Array) -> Array:
        """(rows, terms)"""

    @abstractmethod
    def _penalty_matrix(self, training: TrainingSet) -> Array | None:
        """Prepare `_design`, and return the (terms, terms) penalty; None is the identity."""

    def fit(self, training: TrainingSet) -> list[Array]:
        penalty_matrix = self._penalty_matrix(training)
        design, self.mean = self._design(training.rows.X), training.mean
        rooted = training.weighted(design, 0.5)
        # In this basis the ridge problem is diagonal, so every penalty costs almost nothing.
        spectrum, basis = linalg.eigh(rooted.T @ rooted, penalty_matrix)
        for part in blocks(len(design), _BLOCK_ROWS):
            design[part] = design[part] @ basis
        solve = _leave_out_folds if training.grouped else leave_out_units
        held_out, slopes = solve(design, np.maximum(spectrum, 0), training, self.penalties)
        self.slopes = [basis @ part for part in slopes]
        return [held_out + self.mean]

    def predict(self, rows: Rows) -> list[Array]:
        design = self._design(rows.X)
        predicted = design @ self.slopes[-1]
        for fold, slopes in enumerate(self.slopes[:-1]):
            predicted[rows.folds == fold] = design[rows.folds == fold] @ slopes
        return [predicted + self.mean]


@saved("kernel", "space", "landmarks", "gamma", shares="mean", weights="slopes")
class KernelView(RidgeView):
    """A Gaussian kernel on landmarks (Nyström). `width` is a share of the median squared distance."""

    penalties = (0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0)

    def __init__(self, space: Projection, width: float, n_landmarks: int = _LANDMARKS) -> None:
        self.space, self.width, self.n_landmarks = space, width, n_landmarks

    def _squared(self, points: Array) -> Array:
        squared = points @ (-2 * self.landmarks.T)
        squared += np.einsum("ij,ij->i", points, points)[:, None]
        squared += np.einsum("ij,ij->i", self.landmarks, self.landmarks)
        return np.asarray(np.maximum(squared, 0, out=squared))

    def _kernel(self, points: Array) -> Array:
        squared = self._squared(points)
        squared *= -self.gamma
        return np.asarray(np.exp(np.maximum(squared, -60, out=squared), out=squared))

    def _design(self, X: Array) -> Array:
        return self._kernel(self.space(X))

    def _penalty_matrix(self, training: TrainingSet) -> Array:
        X = training.rows.X
        chosen = np.random.default_rng(training.seed).permutation(len(X))[: self.n_landmarks]
        self.landmarks = self.space(np.unique(X[chosen], axis=0))
        between = self._squared(self.landmarks)[np.triu_indices(len(self.landmarks), 1)]
        self.gamma = 1 / (self.width * (np.median(between) if between.any() else 1.0) + 1e-300)
        return self._kernel(self.landmarks) + 1e-6 * np.eye(len(self.landmarks))


@saved("linear", "space", "mean", "slopes")
class LinearView(RidgeView):
    """A straight line in each direction of `space`."""

    penalties = (0.001, 0.01, 0.1, 1.0, 10.0, 30.0, 100.0, 300.0, 1000.0, 10_000.0)

    def __init__(self, space: Projection) -> None:
        self.space = space

    def _design(self, X: Array) -> Array:
        return self.space(X)

    def _penalty_matrix(self, training: TrainingSet) -> None:
        # The line passes through the weighted means.
        centre = np.average(training.rows.X, axis=0, weights=training.weights)
        self.space = Projection(centre, self.space.axes)


def leave_out_units(
    design: Array, spectrum: Array, training: TrainingSet, penalties: Sequence[float]
) -> tuple[Array, list[Array]]:
    """Centred held-out predictions and the slopes, in closed form.

    The weighted Gram matrix of `design` is diagonal, with `spectrum` on it. Without groups, a unit's
    rows are all one point.
    """
    target, units = training.weighted(training.targets - training.mean), training.rows.units
    members = count_matrix(units, np.arange(len(units)), (units.max() + 1, len(units)))
    unit_target, unit_size = (members @ target)[units], np.bincount(units, training.weights)[units]
    shrinks = 1 / (spectrum[:, None] + penalties)
    leverages = np.vstack([design[part] ** 2 @ shrinks for part in blocks(len(units), _BLOCK_ROWS)])
    moments = design.T @ target

    def tried(place: int) -> tuple[Array, list[Array]]:
        slopes, leverage = moments * shrinks[:, place, None], leverages[:, place, None]
        without_unit = design @ slopes - leverage * unit_target
        return without_unit / (1 - leverage * unit_size[:, None]), [slopes]

    trials = map(tried, range(len(penalties)))
    return min(trials, key=lambda trial: training.error(trial[0] + training.mean))


def _leave_out_folds(
    design: Array, spectrum: Array, training: TrainingSet, penalties: Sequence[float]
) -> tuple[Array, list[Array]]:
    """The same for folds of groups. The slopes are each fold's, then those of all rows."""
    penalties = penalties[2::2]  # here each one needs a solve for every fold
    target = training.weighted(training.targets - training.mean)
    moments, rooted = design.T @ target, training.weighted(design, 0.5)
    held_out = np.empty((len(penalties), *target.shape))
    slopes = np.empty((len(penalties), FOLDS, *moments.shape))
    for fold in range(FOLDS):
        rows = training.rows.in_fold(fold)
        gram, rest = -rooted[rows].T @ rooted[rows], moments - design[rows].T @ target[rows]
        for place, penalty in enumerate(penalties):
            factor = linalg.cho_factor(gram + np.diag(spectrum + penalty))
            slopes[place, fold] = linalg.cho_solve(factor, rest)
            held_out[place, rows] = design[rows] @ slopes[place, fold]
    best = int(np.argmin([training.error(predicted + training.mean) for predicted in held_out]))
    return held_out[best], [*slopes[best], moments / (spectrum + penalties[best])[:, None]]
