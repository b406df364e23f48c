"""Approximate nearest neighbours, for where comparing all pairs would cost too much.

Points are put in k-means cells, and a query is compared with the members of the cells whose centres
are nearest to it. The result depends on neither the row order nor the threads.
"""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from gx_label_noise.detectors.arrays import Array, count_matrix
from gx_label_noise.detectors.graphs.neighbours import (
    Neighbours,
    Screen,
    empty_neighbours,
    nearest,
    offer_tile,
)
from gx_label_noise.detectors.parallel import blocks, one_openmp_thread, run_all

_CELL_SIZE = 400
_PROBES = 80
_BATCH = 32_768


def _centres(points: Array, n_cells: int) -> Array:
    from sklearn.cluster import KMeans  # slow to import, and small tables need none

    sample = points[np.random.default_rng(0).permutation(len(points))[: 40 * n_cells]]
    k_means = KMeans(n_cells, init=sample[:n_cells], max_iter=8, tol=0)
    with one_openmp_thread(), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # an empty cell does no harm
        return np.asarray(k_means.fit(sample).cluster_centers_)


class CellIndex:
    """Searches `probes` cells of about `cell_size` points. The distances that it gives are exact."""

    def __init__(
        self, points: Array, cell_size: int, probes: int, n_jobs: int | None, batch: int = _BATCH
    ) -> None:
        n_cells = len(points) // cell_size
        self._centres = _centres(points, n_cells) if n_cells > probes else points[:1]
        self._probes, self._batch, self._n_jobs = min(probes, len(self._centres)), batch, n_jobs
        cell = nearest(points, self._centres, 1, n_jobs=n_jobs).rows[:, 0]
        self._order = np.argsort(cell, kind="stable")
        self._points = points[self._order]
        self._starts = np.searchsorted(cell[self._order], np.arange(len(self._centres) + 1))
        self._screen = Screen(self._points)
        self._right = self._screen.factor(self._points, left=False, upper=False)

    def of_points(self, k: int) -> Neighbours:
        """Most of each point's `k` nearest others."""
        found = self._search(self._points, np.arange(len(self._points)), k)
        place = np.argsort(self._order)
        return Neighbours(found.rows[place], found.squared[place])

    def of_queries(self, queries: Array, k: int) -> Neighbours:
        return self._search(np.ascontiguousarray(queries), np.full(len(queries), -1), k)

    def _search(self, queries: Array, own: Array, k: int) -> Neighbours:
        """`own` is each query's own place among the sorted points, or -1."""
        found, places = empty_neighbours(len(queries), k), np.arange(len(self._points))

        def search(part: slice) -> None:
            left = self._screen.factor(queries[part], left=True, upper=False)
            probes = nearest(queries[part], self._centres, self._probes, n_jobs=1).rows
            # The nearest cells go first, so that the lists are tight before the bulk of the work.
            for stage in (probes[:, :2], probes[:, 2:]):
                askers = np.repeat(np.arange(len(stage)), stage.shape[1])
                by_cell = count_matrix(stage.ravel(), askers, (len(self._centres), len(stage)))
                for cell in np.flatnonzero(np.diff(by_cell.indptr)):
                    members = slice(self._starts[cell], self._starts[cell + 1])
                    asking = by_cell.indices[by_cell.indptr[cell] : by_cell.indptr[cell + 1]]
                    for piece in blocks(len(asking), 512):
                        rows = asking[piece].astype(np.int64)
                        offer_tile(
                            left[rows] @ self._right[members].T,
                            self._screen.scale**2,
                            queries,
                            rows + part.start,
                            self._points,
                            places[members],
                            own,
                            places,
                            *found,
                        )

        run_all(search, blocks(len(queries), self._batch), self._n_jobs)
        rows = np.where(found.rows < 0, -1, self._order.astype(np.int32)[found.rows])
        return Neighbours(rows, found.squared)


def approximate_neighbours(points: Array, k: int, n_jobs: int | None) -> Neighbours:
    """Most of each point's `k` nearest others, with the care that a graph needs."""
    return CellIndex(points, _CELL_SIZE, _PROBES, n_jobs).of_points(k)
