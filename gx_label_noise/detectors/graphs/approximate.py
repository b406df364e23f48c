"""Approximate nearest neighbours for graphs too large to build exactly.

Points are put in k-means cells, and each point is compared with the members of the cells whose
centres are nearest to it. The result depends on neither the row order nor the threads.
"""

import numpy as np
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

from gx_label_noise.detectors.arrays import Array, count_matrix
from gx_label_noise.detectors.graphs.neighbours import (
    Neighbours,
    Screen,
    empty_neighbours,
    nearest,
    offer_tile,
)
from gx_label_noise.detectors.parallel import blocks, run_all

_CELL_SIZE = 400
_PROBES = 80
_BATCH = 32_768


def _centres(points: Array, n_cells: int) -> Array:
    sample = points[np.random.default_rng(0).permutation(len(points))[: 40 * n_cells]]
    k_means = KMeans(n_cells, init=sample[:n_cells], max_iter=8, tol=0)
    with threadpool_limits(1, "openmp"):  # threads would change the order of its sums
        return np.asarray(k_means.fit(sample).cluster_centers_)


def approximate_neighbours(points: Array, k: int, n_jobs: int | None) -> Neighbours:
    """Most of each point's `k` nearest others; the distances given are exact."""
    centres = _centres(points, max(1, len(points) // _CELL_SIZE))
    cell = nearest(points, centres, 1, n_jobs=n_jobs).rows[:, 0]
    order = np.argsort(cell, kind="stable")
    ordered, own = points[order], np.arange(len(points))
    starts = np.searchsorted(cell[order], np.arange(len(centres) + 1))
    screen = Screen(ordered)
    right = screen.factor(ordered, left=False, upper=False)
    found = empty_neighbours(len(points), k)

    def search(part: slice) -> None:
        left = screen.factor(ordered[part], left=True, upper=False)
        probes = nearest(ordered[part], centres, min(_PROBES, len(centres)), n_jobs=1).rows
        # The nearest cells go first, so that the lists are tight before the bulk of the work.
        for stage in (probes[:, :2], probes[:, 2:]):
            askers = np.repeat(np.arange(len(stage)), stage.shape[1])
            by_cell = count_matrix(stage.ravel(), askers, (len(centres), len(stage)))
            for target in np.flatnonzero(np.diff(by_cell.indptr)):
                members = slice(starts[target], starts[target + 1])
                asking = by_cell.indices[by_cell.indptr[target] : by_cell.indptr[target + 1]]
                for piece in blocks(len(asking), 512):
                    rows = asking[piece].astype(np.int64)
                    offer_tile(
                        left[rows] @ right[members].T,
                        screen.scale**2,
                        ordered,
                        rows + part.start,
                        ordered,
                        own[members],
                        own,
                        own,
                        *found,
                    )

    run_all(search, blocks(len(points), _BATCH), n_jobs)
    place = np.argsort(order)
    index = np.where(found.rows < 0, -1, order.astype(np.int32)[found.rows])
    return Neighbours(index[place], found.squared[place])
