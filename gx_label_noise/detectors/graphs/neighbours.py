"""Nearest neighbours. For exact ones, a float32 matrix product screens and float64 differences decide."""

import warnings
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from sklearn.exceptions import ConvergenceWarning

from gx_label_noise.detectors import parallel
from gx_label_noise.detectors.arrays import Array, count_matrix

TIE = 1e-9
"""Squared distances that differ by less than this share of their size are equal."""

_QUERIES, _TILE, _STRIP = 128, 1024, 32
_Side = tuple[Array, Array, Array]
"""One side of a tile: the points, the rows of them that it holds, and every point's group."""


class Neighbours(NamedTuple):
    """Per query, nearest first. A missing neighbour has row -1 and an infinite distance."""

    rows: Array
    squared: Array


class Screen:
    """Factors whose product bounds squared distances from one side, whatever the rounding."""

    def __init__(self, points: Array, dtype: type = np.float32) -> None:
        self.dtype = dtype
        self.centre = np.median(points[:: max(1, len(points) // 1000)], axis=0)
        self.scale = float(np.abs(points - self.centre).max()) or 1.0
        self.rounding = 2 * (points.shape[1] + 8) * float(np.finfo(dtype).eps)

    def slack(self, points: Array) -> Array:
        """Each point's share of the most that a product can be off by, in the screen's units."""
        shifted = (points - self.centre) / self.scale
        return np.asarray(self.rounding * np.einsum("ij,ij->i", shifted, shifted) + 1e-30)

    def factor(self, points: Array, *, left: bool, upper: bool) -> Array:
        """`factor(a, left=True) @ factor(b, left=False).T` bounds d²(a, b) / scale²."""
        # Clipping only brings a far query nearer, so a lower bound stays one.
        shifted = np.clip((points - self.centre) / self.scale, -1e12, 1e12)
        norms = np.einsum("ij,ij->i", shifted, shifted)
        norms += (self.rounding * norms + 1e-30) * (1 if upper else -1)
        ones = np.ones(len(points))
        parts = (-2 * shifted, norms, ones) if left else (shifted, ones, norms)
        return np.column_stack(parts).astype(self.dtype)


@parallel.within_kernels
def squared_distance(a: Array, i: int, b: Array, j: int) -> float:
    total = 0.0
    for column in range(a.shape[1]):
        gap = a[i, column] - b[j, column]
        total += gap * gap
    return total


@parallel.kernel
def offer_tile(
    bounds: Array, unit: float, asking: _Side, offered: _Side, index: Array, squared: Array
) -> None:
    """Merge a tile of candidates into the queries' sorted lists. Ties go to the lower index."""
    queries, query_rows, query_groups = asking
    points, point_rows, point_groups = offered
    last = index.shape[1] - 1
    for row in range(bounds.shape[0]):
        query = query_rows[row]
        limit = np.float32(squared[query, last] / unit * (1 + 1e-6))
        line = bounds[row]
        for strip in range(len(line) // _STRIP + 1):
            start, hits = np.uint64(strip * _STRIP), np.uint32(0)
            if (strip + 1) * _STRIP <= len(line):  # a fixed length, which compiles to SIMD
                for bit in range(_STRIP):
                    hit = line[start + np.uint64(bit)] <= limit
                    hits = np.uint32(hits | np.uint32(np.uint32(hit) << np.uint32(bit)))
            else:
                hits = np.uint32((1 << (len(line) % _STRIP)) - 1)
            while hits:
                column = start + np.uint64(trailing_zeros(hits))  # type: ignore[call-arg]
                hits = np.uint32(hits & np.uint32(hits - np.uint32(1)))
                if line[column] > limit:
                    continue
                point = point_rows[column]
                if point_groups[point] == query_groups[query]:
                    continue
                exact = squared_distance(queries, query, points, point)
                place = last + 1
                while place > 0 and (
                    exact < squared[query, place - 1]
                    or (exact == squared[query, place - 1] and point < index[query, place - 1])
                ):
                    place -= 1
                    if place < last:
                        squared[query, place + 1] = squared[query, place]
                        index[query, place + 1] = index[query, place]
                if place <= last:
                    squared[query, place] = exact
                    index[query, place] = point
                    limit = np.float32(squared[query, last] / unit * (1 + 1e-6))


def empty_neighbours(n_queries: int, k: int) -> Neighbours:
    return Neighbours(np.full((n_queries, k), -1, np.int32), np.full((n_queries, k), np.inf))


def nearest(
    queries: Array,
    points: Array,
    k: int,
    *,
    groups: tuple[Array, Array] | None = None,
    n_jobs: int | None = None,
) -> Neighbours:
    """The `k` points nearest to each query.

    `groups` holds an integer per query and per point; a query never gets a point of its own group.
    """
    query_groups, point_groups = groups or (np.full(len(queries), -1), np.zeros(len(points)))
    query_groups, point_groups = query_groups.astype(np.int64), point_groups.astype(np.int64)
    queries, points = (np.require(a, np.float64, ["C", "W"]) for a in (queries, points))
    screen = Screen(points)
    # Sorted points approach a query steadily, and each would displace the one before it.
    order = np.random.default_rng(0).permutation(len(points))
    tiles = [
        (order[part], screen.factor(points[order[part]], left=False, upper=False).T.copy())
        for part in parallel.blocks(len(points), _TILE)
    ]
    found = empty_neighbours(len(queries), k)

    def search(part: slice) -> None:
        asking = queries, np.arange(part.start, part.stop), query_groups
        left = screen.factor(queries[part], left=True, upper=False)
        for members, right in tiles:
            offered = points, members, point_groups
            offer_tile(left @ right, screen.scale**2, asking, offered, *found)

    parallel.run_all(search, parallel.blocks(len(queries), _QUERIES), n_jobs)
    return found


# Approximate nearest neighbours, for where comparing all pairs would cost too much.
#
# Points are put in k-means cells, and a query is compared with the members of the cells whose centres
# are nearest to it. The result depends on neither the row order nor the threads.


def _centres(points: Array, n_cells: int) -> Array:
    from sklearn.cluster import KMeans  # slow to import, and small tables need none

    sample = points[np.random.default_rng(0).permutation(len(points))[: 40 * n_cells]]
    k_means = KMeans(n_cells, init=sample[:n_cells], max_iter=8, tol=0)
    with parallel.one_openmp_thread(), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # an empty cell does no harm
        return np.asarray(k_means.fit(sample).cluster_centers_)


class CellIndex:
    """Searches `probes` cells of about `cell_size` points. The distances that it gives are exact."""

    def __init__(
        self, points: Array, cell_size: int, probes: int, batch: int, n_jobs: int | None
    ) -> None:
        n_cells = len(points) // cell_size
        self._centres = _centres(points, n_cells) if n_cells > probes else points[:1]
        self._probes, self._batch, self._n_jobs = min(probes, len(self._centres)), batch, n_jobs
        cell = nearest(points, self._centres, 1, n_jobs=n_jobs).rows[:, 0]
        self._order = np.argsort(cell, kind="stable")
        self._points = points[self._order]
        self._starts = np.searchsorted(cell[self._order], np.arange(len(self._centres) + 1))
        self._screen = Screen(self._points)
        self._right = self._screen.factor(self._points, left=False, upper=False)

    def of_points(self, k: int) -> Neighbours:
        """Most of each point's `k` nearest others."""
        found = self._search(self._points, np.arange(len(self._points)), k)
        place = np.argsort(self._order)
        return Neighbours(found.rows[place], found.squared[place])

    def of_queries(self, queries: Array, k: int) -> Neighbours:
        return self._search(np.ascontiguousarray(queries), np.full(len(queries), -1), k)

    def _search(self, queries: Array, own: Array, k: int) -> Neighbours:
        """`own` is each query's own place among the sorted points, or -1."""
        found, places = empty_neighbours(len(queries), k), np.arange(len(self._points))

        def search(part: slice) -> None:
            left = self._screen.factor(queries[part], left=True, upper=False)
            probes = nearest(queries[part], self._centres, self._probes, n_jobs=1).rows
            # The nearest cells go first, so that the lists are tight before the bulk of the work.
            for stage in (probes[:, :2], probes[:, 2:]):
                askers = np.repeat(np.arange(len(stage)), stage.shape[1])
                by_cell = count_matrix(stage.ravel(), askers, (len(self._centres), len(stage)))
                for cell in np.flatnonzero(np.diff(by_cell.indptr)):
                    members = slice(self._starts[cell], self._starts[cell + 1])
                    offered = self._points, places[members], places
                    waiting = by_cell.indices[by_cell.indptr[cell] : by_cell.indptr[cell + 1]]
                    for piece in parallel.blocks(len(waiting), 512):
                        rows = waiting[piece].astype(np.int64)
                        products, unit = left[rows] @ self._right[members].T, self._screen.scale**2
                        asking = queries, rows + part.start, own
                        offer_tile(products, unit, asking, offered, *found)

        parallel.run_all(search, parallel.blocks(len(queries), self._batch), self._n_jobs)
        rows = np.where(found.rows < 0, -1, self._order.astype(np.int32)[found.rows])
        return Neighbours(rows, found.squared)
