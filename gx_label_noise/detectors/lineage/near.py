"""Near copies: rows far closer to each other than the spacing of the rows around them explains.

Where rows are scattered at random in m dimensions, the distance to the jth neighbour is less than
t times the distance to the next with probability t^(m j). A small family of near copies shows as such
a gap, whatever the units and however the rows thin out from place to place.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse, stats
from scipy.sparse.csgraph import connected_components, dijkstra

from gx_label_noise.detectors.arrays import Array, count_matrix, distinct_rows
from gx_label_noise.detectors.graphs.neighbours import CellIndex, Neighbours, nearest
from gx_label_noise.detectors.parallel import blocks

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


_MOST_SHOWN_DIMENSIONS = 40
_TYPICAL_SHARE = 0.6


def copy_groups(X: Array, n_jobs: int | None) -> Array:
    """For each row, a number that it shares with its copies and near copies alone.

    Near copies are far closer to each other than the spacing around them explains, and than most
    rows are to anything.
    """
    points, point_of = distinct_rows(X)
    if len(points) < 4:
        return point_of
    near = near_links(
        index_of(points, n_jobs), len(points), points.shape[1], _MOST_SHOWN_DIMENSIONS
    )
    spacing = np.median(near.outsider_distance)
    pairs = near.pairs[near.lengths <= _TYPICAL_SHARE * spacing]
    links = count_matrix(pairs[:, 0], pairs[:, 1], (len(points), len(points)))
    return np.asarray(connected_components(links, directed=False)[1][point_of])


_LINE_NEIGHBOURS = 32
"""SMOTE joins a row to one of its five nearest, and the rows that it makes come between them."""
_WIDEST_ANGLE = 0.03
"""In radians. It allows for made rows that were rounded."""
_IN_LINE_BY_CHANCE = 0.002
"""The share of real rows that may lie on such a line."""
_LEAST_COLUMNS = 3
"""A line must move in this many columns."""
_MOST_OPPOSITE = 0.1
"""If more of a row's pairs of neighbours are opposite, the data themselves lie on a line."""
_COARSEST_GRID = 4.0
"""Rounded rows fall in line by chance. A step of the grid may turn a line by at most this many angles."""
_PROBED_ROWS = 300
"""These are tried first, so that the usual table, with no made rows, costs little."""
_LEAST_SHARE = 0.015
"""Of the probed rows. It is well above `_IN_LINE_BY_CHANCE`, and fewer made rows hide nothing."""


def _between(queries: Array, points: Array, near: Neighbours) -> tuple[Array, Array]:
    """Which queries have two neighbours in opposite directions, and (those queries, 2) which."""
    distances = np.sqrt(near.squared)
    k, dimension = distances.shape[1], intrinsic_dimension(distances, points.shape[1])
    # Of k^2 / 2 pairs, about angle^(dimension - 1) are this nearly opposite by chance.
    angle = min(_WIDEST_ANGLE, (2 * _IN_LINE_BY_CHANCE / k**2) ** (1 / max(dimension - 1, 1)))
    shortest = _grid_step(points) / (_COARSEST_GRID * angle)
    ends = np.full((len(queries), 2), -1)
    for part in blocks(len(queries), 2048):
        steps = points[near.rows[part]] - queries[part, None]
        # Whole numbers put many rows in line along a column or two, so a line must be oblique.
        oblique = np.count_nonzero(steps, axis=2) >= min(_LEAST_COLUMNS, points.shape[1])
        lengths = np.where(oblique & (distances[part] >= shortest), distances[part], np.inf)
        directions = steps / lengths[:, :, None]
        opposite = directions @ directions.transpose(0, 2, 1) < -np.cos(angle)
        first, second = np.divmod(opposite.reshape(len(lengths), -1).argmax(axis=1), k)
        pairs = np.take_along_axis(near.rows[part], np.column_stack([first, second]), axis=1)
        # Where columns are multiples of each other, every row lies on one line.
        n_opposite = opposite.sum(axis=(1, 2))
        is_between = (n_opposite > 0) & (n_opposite <= _MOST_OPPOSITE * k**2)
        ends[part] = np.where(is_between[:, None], pairs, -1)
    found = np.flatnonzero(ends[:, 0] >= 0)
    return found, ends[found]


def _grid_step(points: Array) -> float:
    """What a typical column is rounded to."""
    gaps = np.diff(np.sort(points[:2000], axis=0), axis=0)
    return float(np.median(gaps.min(axis=0, where=gaps > 1e-9, initial=gaps.max())))


def _classes(codes: Array) -> Iterator[Array]:
    """The members of each class that has enough to tell."""
    order = np.argsort(codes, kind="stable")
    for members in np.split(order, np.cumsum(np.bincount(codes))[:-1]):
        if len(members) >= 8:
            yield members


def _worth_searching(points: Array, codes: Array) -> bool:
    probed = np.zeros(len(points), bool)
    probed[:: max(1, len(points) // _PROBED_ROWS)] = True
    n_found = 0
    for members in _classes(codes):
        if (asking := members[probed[members]]).size:
            k = min(_LINE_NEIGHBOURS, len(members) - 1)
            near = nearest(points[asking], points[members], k, groups=(asking, members), n_jobs=1)
            n_found += len(_between(points[asking], points[members], near)[0])
    return bool(n_found >= max(3, _LEAST_SHARE * probed.sum()))


def nearest_originals(points: Array, codes: Array, n_jobs: int | None) -> Array:
    """For a point made from others, the original nearest along their lines; for the rest, itself."""
    everyone = np.arange(len(points))
    if not _worth_searching(points, codes):
        return everyone
    made, ends = [], []
    for members in _classes(codes):
        near = index_of(points[members], n_jobs).of_points(min(_LINE_NEIGHBOURS, len(members) - 1))
        found, between = _between(points[members], points[members], near)
        made.append(members[found])
        ends.append(members[between])
    tails, heads = np.repeat(np.concatenate(made), 2), np.concatenate(ends).ravel()
    lengths = np.linalg.norm(points[tails] - points[heads], axis=1)
    lines = sparse.csr_matrix((lengths, (heads, tails)), shape=(len(points), len(points)))
    originals = np.setdiff1d(everyone, tails)
    *_, source = dijkstra(lines, indices=originals, min_only=True, return_predecessors=True)
    return np.where(source >= 0, source, everyone)
