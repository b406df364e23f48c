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
_WIDEST_ANGLE = 0.03
_BY_CHANCE = 0.002
_LEAST_COLUMNS = 3
_MOST_OPPOSITE = 0.1
_PROBED_ROWS, _LEAST_SHARE = 300, 0.015


def _between(queries: Array, points: Array, near: Neighbours) -> tuple[Array, Array]:
    """Which queries have two neighbours in opposite directions, and (those queries, 2) which."""
    distances = np.sqrt(near.squared)
    k, dimension = distances.shape[1], intrinsic_dimension(distances, points.shape[1])
    # Of k^2 / 2 pairs, about angle^(dimension - 1) are this nearly opposite by chance.
    angle = min(_WIDEST_ANGLE, (2 * _BY_CHANCE / k**2) ** (1 / max(dimension - 1, 1)))
    ends = np.full((len(queries), 2), -1)
    for part in blocks(len(queries), 2048):
        steps = points[near.rows[part]] - queries[part, None]
        # Whole numbers put many rows in line along a column or two, so a line must be oblique.
        oblique = np.count_nonzero(steps, axis=2) >= min(_LEAST_COLUMNS, points.shape[1])
        lengths = np.where(oblique, distances[part], np.inf)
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
