"""Gaussian kernel ridge regression on landmarks (Nyström), with each row's own unit left out."""

import numpy as np
from scipy import linalg

from gx_label_noise.detectors.arrays import Array, count_matrix
from gx_label_noise.detectors.consensus.spaces import Projection
from gx_label_noise.detectors.consensus.views import FOLDS, Rows, TrainingSet, View
from gx_label_noise.detectors.parallel import blocks

_LANDMARKS = 800
_BLOCK = 4096
"""Rows by landmarks is the fit's largest array, so it is never copied whole."""
_PENALTIES = (0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0)


class KernelView(View):
    """`width` is the kernel's, as a share of the median squared distance."""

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

    def fit(self, training: TrainingSet) -> list[Array]:
        X = training.rows.X
        chosen = np.random.default_rng(training.seed).permutation(len(X))[: self.n_landmarks]
        self.landmarks = self.space(np.unique(X[chosen], axis=0))
        between = self._squared(self.landmarks)[np.triu_indices(len(self.landmarks), 1)]
        self.gamma = 1 / (self.width * (np.median(between) if between.any() else 1.0) + 1e-300)
        inner = self._kernel(self.landmarks) + 1e-6 * np.eye(len(self.landmarks))
        features, self.shares = self._kernel(self.space(X)), training.shares
        # In this basis the ridge problem is diagonal, so every penalty costs almost nothing.
        spectrum, basis = linalg.eigh(features.T @ features, inner)
        for part in blocks(len(X), _BLOCK):
            features[part] = features[part] @ basis
        solve = _by_fold if training.grouped else _by_unit
        held_out, weights = solve(features, np.maximum(spectrum, 0), training)
        self.weights = [basis @ part for part in weights]
        return [held_out + self.shares]

    def predict(self, rows: Rows) -> list[Array]:
        kernel = self._kernel(self.space(rows.X))
        found = kernel @ self.weights[-1]
        for fold, weights in enumerate(self.weights[:-1]):
            found[rows.folds == fold] = kernel[rows.folds == fold] @ weights
        return [found + self.shares]


def _error(predicted: Array, training: TrainingSet) -> float:
    clipped = np.clip(predicted + training.shares, 0, 1)
    return float((clipped**2).sum() - 2 * clipped[np.arange(len(clipped)), training.codes].sum())


def _by_unit(features: Array, spectrum: Array, training: TrainingSet) -> tuple[Array, list[Array]]:
    """Leave out each unit in closed form; without groups, a unit's rows are all one point."""
    target, units = training.one_hot - training.shares, training.rows.units
    members = count_matrix(units, np.arange(len(units)), (units.max() + 1, len(units)))
    unit_target, unit_size = (members @ target)[units], np.bincount(units)[units, None]
    shrinks = 1 / (spectrum[:, None] + _PENALTIES)
    leverages = np.vstack([features[part] ** 2 @ shrinks for part in blocks(len(units), _BLOCK)])
    moments = features.T @ target

    def tried(place: int) -> tuple[Array, list[Array]]:
        weights, leverage = moments * shrinks[:, place, None], leverages[:, place, None]
        return (features @ weights - leverage * unit_target) / (1 - leverage * unit_size), [weights]

    return min(map(tried, range(len(_PENALTIES))), key=lambda found: _error(found[0], training))


def _by_fold(features: Array, spectrum: Array, training: TrainingSet) -> tuple[Array, list[Array]]:
    """Leave out each fold of groups. The weights are each fold's, then those of all rows."""
    target, penalties = training.one_hot - training.shares, _PENALTIES[2::2]
    moments = features.T @ target
    held_out = np.empty((len(penalties), *target.shape))
    weights = np.empty((len(penalties), FOLDS, *moments.shape))
    for fold in range(FOLDS):
        rows = training.rows.in_fold(fold)
        gram, rest = -features[rows].T @ features[rows], moments - features[rows].T @ target[rows]
        for place, penalty in enumerate(penalties):
            factor = linalg.cho_factor(gram + np.diag(spectrum + penalty))
            weights[place, fold] = linalg.cho_solve(factor, rest)
            held_out[place, rows] = features[rows] @ weights[place, fold]
    best = int(np.argmin([_error(predicted, training) for predicted in held_out]))
    return held_out[best], [*weights[best], moments / (spectrum + penalties[best])[:, None]]
