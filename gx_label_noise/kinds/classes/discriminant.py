"""A quick guess at each row's class with any columns left out: linear discriminant analysis.

Leaving columns out of a normal model needs no refit, so every column of a table can be tried. The
guess only chooses which columns are worth a real fit without them.
"""

from collections.abc import Hashable, Iterable, Mapping

import numpy as np
from scipy import linalg, special

from gx_label_noise.detectors.arrays import Array, count_matrix

_MOST_COLUMNS = 300
"""The matrix that is inverted has at most this many rows."""
_ROWS_PER_COLUMN = 5
"""With fewer rows for each column, the guess would learn the wrong labels."""
_RIDGE = 0.02
"""Of each column's variance. It lets columns that repeat each other be inverted."""


class Discriminant:
    """`spans` says where each named column lies in `matrix`."""

    def __init__(self, matrix: Array, codes: Array, spans: Mapping[Hashable, slice]) -> None:
        n_rows, sizes = len(codes), np.bincount(codes)
        members = count_matrix(codes, np.arange(n_rows), (len(sizes), n_rows))
        means = members @ matrix / np.maximum(sizes, 1)[:, None] - matrix.mean(axis=0)
        spread = matrix.std(axis=0) + 1e-12
        explained = sizes @ (means / spread) ** 2

        usable = np.concatenate([np.arange(span.start, span.stop) for span in spans.values()])
        most = min(_MOST_COLUMNS, max(10, n_rows // _ROWS_PER_COLUMN))
        kept = np.sort(usable[np.argsort(-explained[usable].round(6), kind="stable")[:most]])
        self._places = {
            name: np.flatnonzero((kept >= span.start) & (kept < span.stop))
            for name, span in spans.items()
        }
        X = (matrix[:, kept] - matrix[:, kept].mean(axis=0)) / spread[kept]
        means = means[:, kept] / spread[kept]
        within = (X.T @ X - means.T @ (means * sizes[:, None])) / n_rows
        self._precision = linalg.inv(within + _RIDGE * np.eye(len(kept)))
        self._rows, self._means = X @ self._precision, means @ self._precision
        self._shares = sizes / n_rows
        offsets = np.log(self._shares + 1e-12) - (self._means * means).sum(axis=1) / 2
        self._scores = X @ self._means.T + offsets

    def _terms(self, names: Iterable[Hashable]) -> tuple[Array, Array]:
        """Where these columns are, and the class means' weights on what they add to the others."""
        places = np.concatenate([np.zeros(0, int), *(self._places[name] for name in names)])
        block = self._precision[np.ix_(places, places)]
        return places, np.linalg.solve(block, self._means[:, places].T)

    def probabilities(self, without: Iterable[Hashable] = ()) -> Array:
        """(rows, classes)"""
        places, weights = self._terms(without)
        offsets = (self._means[:, places] * weights.T).sum(axis=1) / 2
        scores = self._scores - (self._rows[:, places] @ weights - offsets)
        return np.asarray(special.softmax(scores, axis=1))

    def guess(self, without: Iterable[Hashable] = ()) -> Array:
        return np.asarray(self.probabilities(without).argmax(axis=1))

    def importance(self, name: Hashable) -> float:
        """How far apart a column sets the classes, beyond what the other columns do."""
        places, weights = self._terms([name])
        return float(self._shares @ (self._means[:, places] * weights.T).sum(axis=1))
