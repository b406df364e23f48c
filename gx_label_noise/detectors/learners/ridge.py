"""Ridge regression with each row's own unit left out, and the spaces in which views measure distance."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg, special
from sklearn.utils.extmath import randomized_svd

from gx_label_noise.detectors.arrays import Array, count_matrix
from gx_label_noise.detectors.learners.rows import FOLDS, Rows, TrainingSet, View
from gx_label_noise.detectors.parallel import blocks
from gx_label_noise.saving import saved

_BINS = 8
"""A column is cut into this many bins to test it: enough for a curve, with rows left in each bin."""


@saved("projection", "centre", "axes")
@dataclass(frozen=True, eq=False)
class Projection:
    """Centres rows, then multiplies them by `axes`: a matrix, or one weight per column."""

    centre: Array
    axes: Array

    def __call__(self, X: Array) -> Array:
        centred = X - self.centre
        return np.asarray(centred @ self.axes if self.axes.ndim == 2 else centred * self.axes)

    def scaled(self, factors: Array) -> "Projection":
        """The first `len(factors)` axes, each multiplied by its factor."""
        return Projection(self.centre, self.axes[:, : len(factors)] * factors)


def width_for(n_rows: int) -> int:
    """The most dimensions in which distances are measured: fewer where rows make them costly."""
    return 192 if n_rows <= 5000 else 96


def principal_axes(X: Array, most: int = 512) -> tuple[Projection, Array]:
    """The main directions of `X` and their variances, in units where the mean variance is 1.

    scikit-learn's PCA gives the same axes to rounding, but the fits that follow magnify that
    rounding enough to change the status of a few rows.
    """
    centre = X.mean(axis=0)
    centred = X - centre
    if min(X.shape) > max(1000, 4 * most):
        _, spread, axes = randomized_svd(centred, most, n_iter=2, random_state=0)
        variances, axes = spread**2, axes.T
    elif X.shape[1] > len(X):
        _, spread, axes = linalg.svd(centred, full_matrices=False)
        variances, axes = spread**2, axes.T
    else:
        variances, axes = linalg.eigh(centred.T @ centred)
        variances, axes = variances[::-1], axes[:, ::-1]
    kept = max(1, min(most, int(np.sum(variances > 1e-10 * variances[0]))))
    variances = np.maximum(variances[:kept], 1e-300) / len(X)
    unit = variances.mean()
    return Projection(centre, axes[:, :kept] / np.sqrt(unit)), variances / unit


def _clustering(codes: Array, units: Array) -> float:
    """The design effect: how many rows are worth one, given that a unit's rows tend to share a label."""
    sizes = np.bincount(units)
    if sizes.max() == 1:
        return 1.0
    together = count_matrix(units, codes, (len(sizes), codes.max() + 1)).data
    agreeing = together @ (together - 1) / (sizes @ (sizes - 1))
    chance = ((np.bincount(codes) / len(codes)) ** 2).sum()
    return float(1 + (sizes @ sizes / len(codes) - 1) * max(0, (agreeing - chance) / (1 - chance)))


def relevant_space(X: Array, codes: Array, units: Array) -> Projection:
    """Columns weighted by how much each says about the class, beyond what chance would.

    The weights use every label, but one row moves them by about 1/rows, and a column must clear a
    bar that useless columns clear in one table in 100: so they cannot learn a row's label.
    """
    shares, clustering = np.bincount(codes) / len(codes), _clustering(codes, units)
    statistic, freedom = np.zeros((2, X.shape[1]))
    for place, column in enumerate(X.T):
        ordered = np.sort(column)
        edges = np.unique(ordered)
        if len(edges) > _BINS:
            edges = np.unique(ordered[np.arange(1, _BINS) * len(ordered) // _BINS])
        cells = np.searchsorted(edges, column) * len(shares) + codes
        seen = np.bincount(cells, minlength=(len(edges) + 1) * len(shares)).reshape(-1, len(shares))
        seen = seen[seen.any(axis=1)]
        expected = np.outer(seen.sum(axis=1), shares)
        # Small counts inflate the G statistic and Pearson's in different cases.
        both = 2 * special.xlogy(seen, seen / expected), (seen - expected) ** 2 / expected
        statistic[place] = min(terms.sum() for terms in both) / clustering
        freedom[place] = max(1, (len(seen) - 1) * (len(shares) - 1))
    bar = special.chdtri(freedom, 0.01 / len(freedom))
    gain = np.maximum(statistic - bar, 0)
    gain += 0.02 * gain.mean() + (bar - freedom).mean() / len(gain)
    weights = np.sqrt(gain / gain.mean())
    if len(weights) <= width_for(len(X)):
        return Projection(X.mean(axis=0), weights)
    reduced = principal_axes(X * weights, width_for(len(X)))[0]
    return Projection(X.mean(axis=0), weights[:, None] * reduced.axes)


_CACHED_ROWS = 512
"""The terms of this many rows stay in the processor's cache while they are made and used."""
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
        predicted = np.empty((len(rows.X), len(self.mean)))
        # Rows in no fold, and all rows where no folds were left out, take the last slopes.
        folds = rows.folds % len(self.slopes)
        for fold in np.unique(folds):
            members = np.flatnonzero(folds == fold)
            for part in blocks(len(members), _CACHED_ROWS):
                predicted[members[part]] = self._design(rows.X[members[part]]) @ self.slopes[fold]
        return [predicted + self.mean]


@saved("kernel", "space", "landmarks", "gamma", shares="mean", weights="slopes")
class KernelView(RidgeView):
    """A Gaussian kernel on landmarks (Nyström). `width` is a share of the median squared distance."""

    penalties = (0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0)

    def __init__(self, space: Projection, width: float, n_landmarks: int) -> None:
        self.space, self.width, self.n_landmarks = space, width, n_landmarks

    def _squared(self, points: Array, factor: float = 1.0) -> Array:
        """Squared distances to the landmarks, times `factor`, as one product."""
        own, theirs = (np.einsum("ij,ij->i", each, each) for each in (points, self.landmarks))
        right = np.column_stack([-2 * self.landmarks, np.ones(len(theirs)), theirs])
        return np.asarray(np.column_stack([points, own, np.ones(len(own))]) @ (factor * right.T))

    def _kernel(self, points: Array) -> Array:
        exponents = self._squared(points, -self.gamma)
        return np.asarray(np.exp(np.clip(exponents, -60, 0, out=exponents), out=exponents))

    def _design(self, X: Array) -> Array:
        return self._kernel(self.space(X))

    def _penalty_matrix(self, training: TrainingSet) -> Array:
        X = training.rows.X
        chosen = np.random.default_rng(training.seed).permutation(len(X))[: self.n_landmarks]
        self.landmarks = self.space(np.unique(X[chosen], axis=0))
        between = self._squared(self.landmarks)[np.triu_indices(len(self.landmarks), 1)].clip(0)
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
    rooted = design[rows]
    if training.weights is not None:
        rooted = rooted * np.sqrt(training.weights[rows, None])
    return np.asarray(rooted.T @ rooted)


def _without_own_unit(fitted: Array, leverage: Array, training: TrainingSet) -> Array:
    """From centred fitted values to held-out ones, in closed form. Without groups, a unit's rows are all one point."""
    own_targets, own_weight = training.unit_sums
    own_part = leverage[:, None] * own_targets
    return np.asarray((fitted - own_part) / (1 - leverage * own_weight)[:, None])


def _best_of_all(
    design: Array, penalty_matrix: Array, training: TrainingSet, penalties: Sequence[float]
) -> tuple[float, Array, Array]:
    """The best penalty, with its held-out predictions and slopes."""
    # In this basis the ridge problem is diagonal, so every penalty costs almost nothing.
    spectrum, basis = linalg.eigh(_gram(design, training), penalty_matrix)
    turned, shrinks = design @ basis, 1 / (np.maximum(spectrum, 0)[:, None] + penalties)
    moments = turned.T @ training.weighted(training.targets - training.mean)
    leverages = turned**2 @ shrinks

    def tried(place: int) -> tuple[float, Array, Array]:
        slopes = moments * shrinks[:, place, None]
        held_out = _without_own_unit(turned @ slopes, leverages[:, place], training)
        return penalties[place], held_out, basis @ slopes

    trials = map(tried, range(len(penalties)))
    return min(trials, key=lambda each: training.error(each[1] + training.mean))


def _leave_out_units(
    design: Array, penalty_matrix: Array, training: TrainingSet, penalties: Sequence[float]
) -> tuple[Array, list[Array]]:
    """Centred held-out predictions, and the slopes. A large problem takes the penalty of a part of its terms."""
    if (stride := round(design.shape[1] / _TRIED_TERMS)) <= 1:
        _, held_out, slopes = _best_of_all(design, penalty_matrix, training, penalties)
        return held_out, [slopes]
    some = slice(None, None, stride)
    part = np.ascontiguousarray(design[:, some])
    penalty = _best_of_all(part, penalty_matrix[some, some], training, penalties)[0]
    root = np.linalg.cholesky(_gram(design, training) + penalty * penalty_matrix)
    moments = design.T @ training.weighted(training.targets - training.mean)
    slopes = linalg.cho_solve((root, True), moments)
    # By the inverse, since NumPy's products release the GIL and SciPy's solvers do not.
    white = design @ linalg.lapack.dtrtri(root, lower=True)[0].T
    return _without_own_unit(design @ slopes, (white**2).sum(axis=1), training), [slopes]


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
    folds = range(min(n_tried, FOLDS))
    trials = {p: [slopes_of(p, fold) for fold in folds] for p in penalties[::2]}
    penalty = min(trials, key=lambda p: training.error(held_out(trials[p]) + training.mean))
    slopes = trials[penalty]
    slopes += [slopes_of(penalty, fold) for fold in range(len(slopes), FOLDS)]
    return held_out(slopes), [*slopes, slopes_of(penalty, None)]
