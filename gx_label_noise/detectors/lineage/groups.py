"""Groups of equal rows and near copies, for the user to see."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from gx_label_noise.detectors.arrays import Array, count_matrix, distinct_rows
from gx_label_noise.detectors.lineage.near import index_of, near_links

_MOST_DIMENSIONS = 40
_TYPICAL_SHARE = 0.6


def copy_groups(X: Array, n_jobs: int | None) -> Array:
    """For each row, a number that it shares with its copies and near copies alone.

    Near copies are far closer to each other than the spacing around them explains, and than most
    rows are to anything.
    """
    points, point_of = distinct_rows(X)
    if len(points) < 4:
        return point_of
    near = near_links(index_of(points, n_jobs), len(points), points.shape[1], _MOST_DIMENSIONS)
    spacing = np.median(near.outsider_distance)
    pairs = near.pairs[near.lengths <= _TYPICAL_SHARE * spacing]
    links = count_matrix(pairs[:, 0], pairs[:, 1], (len(points), len(points)))
    return np.asarray(connected_components(links, directed=False)[1][point_of])
