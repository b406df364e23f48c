"""Inserting points into an empty-region graph."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.graphs.neighbours import Screen, nearest, squared_distance
from gx_label_noise.detectors.graphs.regions import inside
from gx_label_noise.detectors.parallel import blocks, kernel, run_all

_WITNESSES, _SCREENING = 32, 8
"""Nearly every pair is blocked by one of the new point's nearest few."""
_BLOCK, _TILE = 16, 1024
"""New points, and points to compare them with: together they fit in the processor's cache."""


@kernel
def _squared_lengths(points: Array, links: Array) -> Array:
    lengths = np.empty(len(links))
    for link in range(len(links)):
        lengths[link] = squared_distance(points, links[link, 0], points, links[link, 1])
    return lengths


@kernel
def _is_blocked(points: Array, to_new: Array, others: Array, j: int, gabriel: bool) -> bool:
    """Whether one of `others` lies in the region of the new point and j."""
    for other in others:
        if to_new[other] < to_new[j]:
            to_j = squared_distance(points, other, points, j)
            if inside(to_new[other], to_j, to_new[j], gabriel):
                return True
    return False


@kernel
def _squared_distances(points: Array, new: Array) -> Array:
    """(new, points), in one pass over the points."""
    found = np.empty((len(new), len(points)))
    for j in range(len(points)):
        for row in range(len(new)):
            found[row, j] = squared_distance(points, new[row], points, j)
    return found


@kernel
def _surely_blocked(
    to_new: Array, witnesses: Array, start: int, upper: Array, unit: float, gabriel: bool
) -> Array:
    """For each new point and each point of the tile that begins at `start`.

    `upper` is (new, witnesses, tile), and bounds the squared distances from the first witnesses.
    """
    n_new, n_witnesses, size = upper.shape
    blocked = np.zeros((n_new, size), np.bool_)
    for row in range(n_new):
        to_tile = to_new[row, start : start + size]
        for rank in range(n_witnesses):
            to_witness = to_new[row, witnesses[row, rank]]
            for j in range(size):
                blocked[row, j] |= inside(
                    to_witness, upper[row, rank, j] * unit, to_tile[j], gabriel
                )
    return blocked


@kernel
def _strike(
    to_new: Array, to_nearest: Array, links: Array, lengths: Array, struck: Array, gabriel: bool
) -> None:
    """Mark the links whose region holds a new point. `to_nearest` is the least of `to_new`'s rows."""
    for link in range(len(links)):
        i, j = links[link, 0], links[link, 1]
        if inside(to_nearest[i], to_nearest[j], lengths[link], gabriel):
            for row in range(len(to_new)):
                if inside(to_new[row, i], to_new[row, j], lengths[link], gabriel):
                    struck[link] = True


@kernel
def _joined_to(
    points: Array, new: int, to_new: Array, witnesses: Array, blocked: Array, gabriel: bool
) -> Array:
    joined, farthest = np.zeros(len(points), np.bool_), 0.0
    for j in np.flatnonzero(~blocked):
        if j != new and not _is_blocked(points, to_new, witnesses, j, gabriel):
            joined[j], farthest = True, max(farthest, to_new[j])
    nearer = np.flatnonzero(to_new < farthest)
    for j in np.flatnonzero(joined):
        joined[j] = not _is_blocked(points, to_new, nearer, j, gabriel)
    return np.flatnonzero(joined)


def links_after_inserting(
    points: Array, links: Array, new: Array, gabriel: bool, n_jobs: int | None
) -> Array:
    """`links` are those among the `points` that are not `new`."""
    if not len(new):
        return links
    links = np.ascontiguousarray(links, np.int64)
    lengths, struck = _squared_lengths(points, links), np.zeros(len(links), bool)
    k, groups = min(_WITNESSES, len(points) - 1), (new, np.arange(len(points)))
    witnesses = nearest(points[new], points, k, groups=groups, n_jobs=n_jobs).rows.astype(np.int64)
    screen = Screen(points)
    tiles = [
        (tile.start, screen.factor(points[tile], left=False, upper=True).T.copy())
        for tile in blocks(len(points), _TILE)
    ]

    def screened(to_new: Array, near: Array) -> Iterator[Array]:
        left = screen.factor(points[near[:, :_SCREENING].ravel()], left=True, upper=True)
        for start, right in tiles:
            upper = (left @ right).reshape(len(near), -1, right.shape[1])
            yield _surely_blocked(to_new, near, start, upper, screen.scale**2, gabriel)

    def of_block(block: slice) -> list[Array]:
        to_new, near = _squared_distances(points, new[block]), witnesses[block]
        _strike(to_new, to_new.min(axis=0), links, lengths, struck, gabriel)
        blocked, found = np.hstack(list(screened(to_new, near))), []
        for row, point in enumerate(new[block]):
            joined = _joined_to(points, point, to_new[row], near[row], blocked[row], gabriel)
            found.append(np.column_stack([np.full(len(joined), point), joined]))
        return found

    added = run_all(of_block, blocks(len(new), _BLOCK), n_jobs)
    return np.concatenate([links[~struck], *chain(*added)])
