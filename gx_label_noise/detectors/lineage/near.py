"""Near copies: rows far closer to each other than the spacing of the rows around them explains.

Where rows are scattered at random in m dimensions, the distance to the jth neighbour is less than
t times the distance to the next with probability t^(m j). A small family of near copies shows as such
a gap, whatever the units and however the rows thin out from place to place.
"""

from typing import NamedTuple

import numpy as np
from scipy import stats

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.graphs.approximate import CellIndex
from gx_label_noise.detectors.graphs.neighbours import Neighbours

NEIGHBOURS = 24
"""A family of near copies may have this many rows."""
_WIDEST_RATIO = 0.6
"""A smaller gap may be significant in many dimensions, yet is only a cluster's edge."""
_MOST_DIMENSIONS = 12
"""Estimates above this are unreliable, and would make every gap significant."""
_FALSE_DISCOVERIES = 0.05
"""The share of the gaps that may be chance. A false one costs a single training row."""
_CELL_SIZE = 200
"""Rows in a cell of the index. A near copy is nearly always in its original's cell."""
_PROBES = 4
"""Cells that are searched, for a copy that fell just over a cell's edge."""
_BATCH = 4096
"""Queries whose distances are held at once."""
_PROJECTED_WIDTH = 48
"""Enough to keep distances within about a fifth, which is far finer than a gap."""


def narrowed(X: Array) -> Array:
    """A wide matrix under a fixed random projection, which keeps lines and roughly keeps distances."""
    if X.shape[1] <= _PROJECTED_WIDTH:
        return np.ascontiguousarray(X)
    return np.asarray(X @ np.random.default_rng(0).normal(size=(X.shape[1], _PROJECTED_WIDTH)))


def index_of(points: Array, n_jobs: int | None) -> CellIndex:
    return CellIndex(points, _CELL_SIZE, _PROBES, n_jobs, _BATCH)


def intrinsic_dimension(distances: Array, width: int, most: int = _MOST_DIMENSIONS) -> float:
    """From how fast the distance grows between the middle neighbour and the last."""
    middle, last = distances[:, distances.shape[1] // 2 - 1], distances[:, -1]
    usable = (middle > 0) & np.isfinite(last)
    growth = np.median(np.log(last[usable] / middle[usable])) if usable.any() else np.inf
    return float(np.clip(np.log(2) / max(growth, 1e-9), 1, min(width, most)))


def gap_test(
    distances: Array, width: int, most_dimensions: int = _MOST_DIMENSIONS
) -> tuple[Array, Array]:
    """Each row's p-value for its widest gap, and how many of its neighbours lie inside that."""
    inside = np.arange(1, distances.shape[1])
    with np.errstate(invalid="ignore"):
        ratio = distances[:, :-1] / distances[:, 1:]
    ratio[~np.isfinite(distances[:, 1:]) | ~(ratio <= _WIDEST_RATIO)] = 1
    # The weights 1 / (j (j + 1)) sum to 1, which allows for trying every j.
    log_p = intrinsic_dimension(distances, width, most_dimensions) * inside * np.log(ratio + 1e-300)
    log_p += np.log(inside * (inside + 1))
    widest = log_p.argmin(axis=1)
    return np.exp(np.minimum(log_p.min(axis=1), 0)), widest + 1


class NearLinks(NamedTuple):
    """The near copies among some points.

    Attributes:
        pairs: (links, 2) points that each lie inside the other's gap.
        lengths: (links,) how far apart they are.
        neighbours: Each point's nearest, linked or not.
        outsider, outsider_distance: Each point's nearest neighbour that is not linked to it.
    """

    pairs: Array
    lengths: Array
    neighbours: Neighbours
    outsider: Array
    outsider_distance: Array


def near_links(
    index: CellIndex, n_points: int, width: int, most_dimensions: int = _MOST_DIMENSIONS
) -> NearLinks:
    found = index.of_points(min(NEIGHBOURS, n_points - 1))
    distances = np.sqrt(found.squared)
    p_values, n_inside = gap_test(distances, width, most_dimensions)
    n_inside *= stats.false_discovery_control(p_values) <= _FALSE_DISCOVERIES
    point, rank = np.nonzero(np.arange(distances.shape[1]) < n_inside[:, None])
    other = found.rows[point, rank].astype(np.int64)
    mutual = np.isin(other * n_points + point, point * n_points + other)
    everyone = np.arange(n_points)
    return NearLinks(
        pairs=np.column_stack([point, other])[mutual],
        lengths=distances[point, rank][mutual],
        neighbours=found,
        outsider=found.rows[everyone, n_inside],
        outsider_distance=distances[everyone, n_inside],
    )
