"""Ridge regression with each row's own unit left out: on a Gaussian kernel, or on the columns."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
from scipy import linalg

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.learners.rows import FOLDS, Rows, TrainingSet, View
from gx_label_noise.detectors.learners.spaces import Projection
from gx_label_noise.detectors.parallel import blocks
from gx_label_noise.saving import saved

_LANDMARKS = 800
"""The fit's time grows with the square of this number, and more landmarks add little."""
_BLOCK_ROWS = 4096
"""Rows by landmarks is the fit's largest array, so it is changed a block at a time."""
_TRIED_TERMS = 200
"""Trying every penalty costs the cube of the terms, and about this many choose much the same one."""
_TRIED_ROWS = 1500
"""Enough held-out rows to choose a penalty by."""
_ROWS_A_TERM = 10
"""With more rows than this for each term, leaving out whole folds costs no accuracy, and half the time."""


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
        if penalty_matrix is None:
            penalty_matrix = np.eye(design.shape[1])
        is_long = len(design) > _ROWS_A_TERM * design.shape[1] > _ROWS_A_TERM * _TRIED_TERMS
        solve = _leave_out_folds if training.grouped or is_long else _leave_out_units
        held_out, self.slopes = solve(design, penalty_matrix, training, self.penalties)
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


def _gram(design: Array, training: TrainingSet, rows: Array | slice = slice(None)) -> Array:
    rooted = (
        design[rows]
        if training.weights is None
        else design[rows] * np.sqrt(training.weights[rows, None])
    )
    return np.asarray(rooted.T @ rooted)


def _without_own_unit(fitted: Array, leverage: Array, training: TrainingSet) -> Array:
    """From centred fitted values to held-out ones, in closed form. Without groups, a unit's rows are all one point."""
    own_targets, own_weight = training.unit_sums
    return np.asarray(
        (fitted - leverage[:, None] * own_targets) / (1 - leverage * own_weight)[:, None]
    )


def _best_of_all(
    design: Array,
    gram: Array,
    penalty_matrix: Array,
    training: TrainingSet,
    penalties: Sequence[float],
) -> tuple[float, Array, Array]:
    """The best penalty, with its held-out predictions and slopes."""
    # In this basis the ridge problem is diagonal, so every penalty costs almost nothing.
    spectrum, basis = linalg.eigh(gram, penalty_matrix)
    turned, shrinks = design @ basis, 1 / (np.maximum(spectrum, 0)[:, None] + penalties)
    moments = turned.T @ training.weighted(training.targets - training.mean)
    leverages = np.vstack(
        [turned[part] ** 2 @ shrinks for part in blocks(len(design), _BLOCK_ROWS)]
    )

    def tried(place: int) -> tuple[float, Array, Array]:
        slopes = moments * shrinks[:, place, None]
        held_out = _without_own_unit(turned @ slopes, leverages[:, place], training)
        return penalties[place], held_out, basis @ slopes

    return min(
        map(tried, range(len(penalties))), key=lambda each: training.error(each[1] + training.mean)
    )


def _leave_out_units(
    design: Array, penalty_matrix: Array, training: TrainingSet, penalties: Sequence[float]
) -> tuple[Array, list[Array]]:
    """Centred held-out predictions, and the slopes. A large problem takes the penalty of a part of its terms."""
    gram, n_terms = _gram(design, training), design.shape[1]
    if n_terms <= 2 * _TRIED_TERMS:
        _, held_out, slopes = _best_of_all(design, gram, penalty_matrix, training, penalties)
        return held_out, [slopes]
    some = slice(None, None, n_terms // _TRIED_TERMS)
    part = np.ascontiguousarray(design[:, some])
    penalty = _best_of_all(part, gram[some, some], penalty_matrix[some, some], training, penalties)[
        0
    ]
    root = np.linalg.cholesky(gram + penalty * penalty_matrix)
    slopes = linalg.cho_solve(
        (root, True), design.T @ training.weighted(training.targets - training.mean)
    )
    return _without_own_unit(design @ slopes, _leverages(design, root), training), [slopes]


def _leverages(design: Array, root: Array) -> Array:
    """Each row's x' (root root')^-1 x. By blocks of the triangle, since NumPy's products release the GIL."""
    inverse, leverages = linalg.lapack.dtrtri(root, lower=True)[0], np.zeros(len(design))
    for terms in blocks(len(root), _TRIED_TERMS):
        white = design[:, : terms.stop] @ inverse[terms, : terms.stop].T
        leverages += np.einsum("ij,ij->i", white, white)
    return leverages


def _leave_out_folds(
    design: Array, penalty_matrix: Array, training: TrainingSet, penalties: Sequence[float]
) -> tuple[Array, list[Array]]:
    """The same for folds of units. The slopes are each fold's, then those of all rows."""
    target = training.weighted(training.targets - training.mean)
    members = [training.rows.in_fold(fold) for fold in range(FOLDS)]
    grams = [_gram(design, training, rows) for rows in members]
    moments = [design[rows].T @ target[rows] for rows in members]
    gram, moment = sum(grams), sum(moments)

    def slopes_of(penalty: float, fold: int | None) -> Array:
        own_gram, own_moment = (0, 0) if fold is None else (grams[fold], moments[fold])
        root = np.linalg.cholesky(gram - own_gram + penalty * penalty_matrix)
        return np.asarray(linalg.cho_solve((root, True), moment - own_moment, check_finite=False))

    def held_out(slopes: Sequence[Array]) -> Array:
        predicted = np.zeros(target.shape)
        for rows, each in zip(members, slopes, strict=False):
            predicted[rows] = design[rows] @ each
        return predicted

    # Each penalty needs a solve for every fold, so it is chosen on as few folds as hold enough rows.
    n_tried = int(np.searchsorted(np.cumsum(list(map(len, members))), _TRIED_ROWS)) + 1
    trials = (
        (p, [slopes_of(p, fold) for fold in range(min(n_tried, FOLDS))]) for p in penalties[::2]
    )
    penalty, slopes = min(
        trials, key=lambda each: training.error(held_out(each[1]) + training.mean)
    )
    slopes += [slopes_of(penalty, fold) for fold in range(len(slopes), FOLDS)]
    return held_out(slopes), [*slopes, slopes_of(penalty, None)]
