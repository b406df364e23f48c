"""The exact graph and J/(I+J) of a table that grows, which Rico et al. leave as future work.

A new point can only remove an edge between older points, by lying in its region, and never adds one.
So each is compared with every point once: to strike out edges, and to find its own.
"""

from functools import cached_property
from itertools import chain

import numpy as np
from numpy.typing import ArrayLike

from gx_label_noise.declaring import WEIGHTS
from gx_label_noise.detectors.arrays import Array, as_labels, as_matrix, distinct_rows
from gx_label_noise.detectors.cut_weight import Separability, separability
from gx_label_noise.detectors.graphs.graph import Graph, build_graph, graph_of_links
from gx_label_noise.detectors.graphs.neighbours import Screen, nearest, squared_distance
from gx_label_noise.detectors.graphs.regions import inside
from gx_label_noise.detectors.parallel import blocks, kernel, run_all
from gx_label_noise.errors import LabelAuditError, require_choice

_REBUILT_FROM = 0.15
"""Past this share of new points, building anew is quicker."""


class StreamingSeparability:
    """Keeps a proximity graph up to date as rows arrive. Its edges are those of a rebuild.

    Args:
        graph: "rng" or "gabriel".
        weights: See `separability`.
        n_jobs: Threads; None uses every core.

    >>> stream = StreamingSeparability().partial_fit([[0.0], [1.0], [9.0]], list("aab"))
    >>> stream.partial_fit([[2.0], [10.0]], list("ab")).separability_.cut_edge_weight
    0.25
    """

    def __init__(
        self, graph: str = "rng", weights: str = "connection", *, n_jobs: int | None = None
    ) -> None:
        require_choice("graph", graph, ("rng", "gabriel"))
        require_choice("weights", weights, WEIGHTS)
        self.graph, self.weights, self.n_jobs = graph, weights, n_jobs
        self._points, self._labels = np.empty((0, 0)), np.empty(0, object)
        self._built: Graph | None = None

    def partial_fit(self, X: ArrayLike, y: ArrayLike) -> "StreamingSeparability":
        """Add rows. They are used as they are, so scale every batch alike."""
        matrix = as_matrix(X)
        labels = as_labels(y, len(matrix))
        if self._built is None:
            self._built = build_graph(matrix, self.graph, n_jobs=self.n_jobs)
            self._points, self._labels = distinct_rows(matrix)[0], labels.copy()
        else:
            self._insert(self._built, matrix)
            dtype = None if labels.dtype == self._labels.dtype else object
            self._labels = np.concatenate([self._labels, labels], dtype=dtype)
        vars(self).pop("separability_", None)
        return self

    def _insert(self, built: Graph, matrix: Array) -> None:
        n_old, width = self._points.shape
        if matrix.shape[1] != width:
            raise LabelAuditError(f"X has {matrix.shape[1]} columns; the earlier rows had {width}.")
        points, place = distinct_rows(np.vstack([self._points, matrix]))
        point_of = np.r_[place[built.point_of], place[n_old:]]
        new = np.setdiff1d(place[n_old:], place[:n_old])
        if len(new) > _REBUILT_FROM * len(points) and len(points) > 1000:
            links = build_graph(points, self.graph, n_jobs=self.n_jobs).links
        else:
            gabriel = self.graph == "gabriel"
            links = links_after_inserting(points, place[built.links], new, gabriel, self.n_jobs)
        self._points, self._built = points, graph_of_links(self.graph, points, point_of, links)

    @property
    def graph_(self) -> Graph:
        """The graph of every row so far, in the order that they came."""
        if self._built is None:
            raise LabelAuditError("There are no rows yet. Call partial_fit first.")
        return self._built

    @cached_property
    def separability_(self) -> Separability:
        """J/(I+J) and its test. It needs two classes."""
        rows = np.empty((len(self.graph_.point_of), 0))
        return separability(rows, self._labels, self.graph_, self.weights)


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
def _mark_blocked(
    to_new: Array, near: Array, start: int, upper: Array, unit: float, gabriel: bool, blocked: Array
) -> None:
    """Mark the surely blocked pairs of a new point and a point of the tile that begins at `start`.

    `upper` is (new, witnesses, tile), and bounds the squared distances from the first witnesses.
    """
    n_new, n_witnesses, size = upper.shape
    for row in range(n_new):
        to_tile, is_blocked = to_new[row, start : start + size], blocked[row, start : start + size]
        for rank in range(n_witnesses):
            to_witness = to_new[row, near[row, rank]]
            for j in range(size):
                to_other = upper[row, rank, j] * unit
                is_blocked[j] |= inside(to_witness, to_other, to_tile[j], gabriel)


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

    def of_block(block: slice) -> list[Array]:
        to_new, near = _squared_distances(points, new[block]), witnesses[block]
        _strike(to_new, to_new.min(axis=0), links, lengths, struck, gabriel)
        left = screen.factor(points[near[:, :_SCREENING].ravel()], left=True, upper=True)
        blocked, found = np.zeros(to_new.shape, bool), []
        for start, right in tiles:
            upper = (left @ right).reshape(len(near), -1, right.shape[1])
            _mark_blocked(to_new, near, start, upper, screen.scale**2, gabriel, blocked)
        for row, point in enumerate(new[block]):
            joined = _joined_to(points, point, to_new[row], near[row], blocked[row], gabriel)
            found.append(np.column_stack([np.full(len(joined), point), joined]))
        return found

    added = run_all(of_block, blocks(len(new), _BLOCK), n_jobs)
    return np.concatenate([links[~struck], *chain(*added)])
