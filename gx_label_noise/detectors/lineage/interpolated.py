"""Rows that lie on the line between two others with their label, as SMOTE makes them."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.graphs.neighbours import Neighbours, nearest
from gx_label_noise.detectors.lineage.near import index_of, intrinsic_dimension
from gx_label_noise.detectors.parallel import blocks

_NEIGHBOURS = 32
"""SMOTE joins a row to one of its five nearest, and the rows that it makes come between them."""
_WIDEST_ANGLE = 0.03
"""In radians. It allows for made rows that were rounded."""
_BY_CHANCE = 0.002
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
"""Of the probed rows. It is well above `_BY_CHANCE`, and fewer made rows hide nothing."""


def _between(queries: Array, points: Array, near: Neighbours) -> tuple[Array, Array]:
    """Which queries have two neighbours in opposite directions, and (those queries, 2) which."""
    distances = np.sqrt(near.squared)
    k, dimension = distances.shape[1], intrinsic_dimension(distances, points.shape[1])
    # Of k^2 / 2 pairs, about angle^(dimension - 1) are this nearly opposite by chance.
    angle = min(_WIDEST_ANGLE, (2 * _BY_CHANCE / k**2) ** (1 / max(dimension - 1, 1)))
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
            k = min(_NEIGHBOURS, len(members) - 1)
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
        near = index_of(points[members], n_jobs).of_points(min(_NEIGHBOURS, len(members) - 1))
        found, between = _between(points[members], points[members], near)
        made.append(members[found])
        ends.append(members[between])
    tails, heads = np.repeat(np.concatenate(made), 2), np.concatenate(ends).ravel()
    lengths = np.linalg.norm(points[tails] - points[heads], axis=1)
    lines = sparse.csr_matrix((lengths, (heads, tails)), shape=(len(points), len(points)))
    originals = np.setdiff1d(everyone, tails)
    *_, source = dijkstra(lines, indices=originals, min_only=True, return_predecessors=True)
    return np.where(source >= 0, source, everyone)
