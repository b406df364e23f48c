"""The symmetric k-nearest-neighbour graph."""

import numpy as np

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.graphs.neighbours import TIE, nearest


def knn_links(points: Array, counts: Array, k: int, n_jobs: int | None) -> Array:
    """Join i to j when fewer than `k` rows are strictly nearer to i, so that all ties are kept.

    `counts` gives the rows at each point; a row's own copies are its nearest neighbours.
    """
    everyone = np.arange(len(points))
    pending = everyone[counts <= k]
    links = [np.empty((0, 2), np.intp)]
    width = k + 4
    while len(pending):
        width = min(width, len(points) - 1)
        near = nearest(points[pending], points, width, groups=(pending, everyone), n_jobs=n_jobs)
        reached = counts[pending, None] - 1 + np.cumsum(counts[near.rows], axis=1)
        last = np.minimum((reached < k).sum(axis=1), width - 1)
        within = near.squared * (1 - TIE) <= near.squared[np.arange(len(pending)), last, None]
        settled = ~within[:, -1] | (width == len(points) - 1)
        rows, ranks = np.nonzero(within & settled[:, None])
        links.append(np.column_stack([pending[rows], near.rows[rows, ranks]]))
        pending, width = pending[~settled], width * 4
    return np.concatenate(links)
