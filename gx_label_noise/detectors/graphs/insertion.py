"""Inserting points into an empty-region graph."""

import numpy as np

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.graphs.neighbours import Screen, nearest, squared_distance
from gx_label_noise.detectors.graphs.regions import inside
from gx_label_noise.detectors.parallel import blocks, kernel, run_all

_WITNESSES, _SCREENING = 32, 8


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
def _surely_blocked(
    to_new: Array, witnesses: Array, upper: Array, unit: float, gabriel: bool
) -> Array:
    """For every point. `upper` bounds its squared distance from each of the first witnesses."""
    blocked = np.zeros(len(to_new), np.bool_)
    for rank in range(len(upper)):
        to_witness = to_new[witnesses[rank]]
        for j in range(len(to_new)):
            blocked[j] |= inside(to_witness, upper[rank, j] * unit, to_new[j], gabriel)
    return blocked


@kernel
def _insert(
    points: Array,
    new: int,
    witnesses: Array,
    upper: Array,
    unit: float,
    links: Array,
    lengths: Array,
    struck: Array,
    gabriel: bool,
) -> Array:
    """Mark the links whose region holds the new point, and give the points that it is joined to."""
    to_new = np.empty(len(points))
    for point in range(len(points)):
        to_new[point] = squared_distance(points, new, points, point)
    for link in range(len(links)):
        if inside(to_new[links[link, 0]], to_new[links[link, 1]], lengths[link], gabriel):
            struck[link] = True
    joined, farthest = np.zeros(len(points), np.bool_), 0.0
    # Nearly every pair is blocked by one of the nearest few.
    for j in np.flatnonzero(~_surely_blocked(to_new, witnesses, upper, unit, gabriel)):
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
    unit, right = screen.scale**2, screen.factor(points, left=False, upper=True).T.copy()

    def of_block(block: slice) -> list[Array]:
        found = []
        for point, near in zip(new[block], witnesses[block], strict=True):
            upper = screen.factor(points[near[:_SCREENING]], left=True, upper=True) @ right
            joined = _insert(points, point, near, upper, unit, links, lengths, struck, gabriel)
            found.append(np.column_stack([np.full(len(joined), point), joined]))
        return found

    added = [part for parts in run_all(of_block, blocks(len(new), 16), n_jobs) for part in parts]
    return np.concatenate([links[~struck], *added])
