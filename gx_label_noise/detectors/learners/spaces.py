"""The spaces in which the views measure distance."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, special
from sklearn.utils.extmath import randomized_svd

from gx_label_noise.detectors.arrays import Array, count_matrix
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
    return Projection(
        centre, axes[:, :kept] / np.sqrt(variances.mean())
    ), variances / variances.mean()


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
