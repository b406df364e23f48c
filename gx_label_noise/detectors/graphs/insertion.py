"""Inserting points into an empty-region graph."""

import numpy as np

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.graphs.neighbours import nearest, squared_distance
from gx_label_noise.detectors.graphs.regions import inside
from gx_label_noise.detectors.parallel import blocks, kernel, run_all

_WITNESSES = 32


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
def _insert(
    points: Array,
    new: int,
    witnesses: Array,
    links: Array,
    lengths: Array,
    struck: Array,
    gabriel: bool,
) -> Array:
    """Mark the links whose region holds the new point, and give the points that it is joined to."""
    everyone, to_new = np.arange(len(points)), np.empty(len(points))
    for j in everyone:
        to_new[j] = squared_distance(points, new, points, j)
    for link in range(len(links)):
        if inside(to_new[links[link, 0]], to_new[links[link, 1]], lengths[link], gabriel):
            struck[link] = True
    joined = np.zeros(len(points), np.bool_)
    for j in everyone:
        # Nearly every pair is blocked by one of the nearest few.
        if j != new and not _is_blocked(points, to_new, witnesses, j, gabriel):
            joined[j] = not _is_blocked(points, to_new, everyone, j, gabriel)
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

    def of_block(block: slice) -> list[Array]:
        found = []
        for point, near in zip(new[block], witnesses[block], strict=True):
            joined = _insert(points, point, near, links, lengths, struck, gabriel)
            found.append(np.column_stack([np.full(len(joined), point), joined]))
        return found

    added = [part for parts in run_all(of_block, blocks(len(new), 16), n_jobs) for part in parts]
    return np.concatenate([links[~struck], *added])
