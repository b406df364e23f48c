"""Exact nearest neighbours: a float32 matrix product screens, float64 differences decide."""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.parallel import blocks, kernel, run_all

TIE = 1e-9
"""Squared distances that differ by less than this share of their size are equal."""

_QUERIES, _TILE, _STRIP = 128, 1024, 32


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


@kernel
def squared_distance(a: Array, i: int, b: Array, j: int) -> float:
    total = 0.0
    for column in range(a.shape[1]):
        gap = a[i, column] - b[j, column]
        total += gap * gap
    return total


@kernel
def offer_tile(
    bounds: Array,
    unit: float,
    queries: Array,
    query_rows: Array,
    points: Array,
    point_rows: Array,
    query_groups: Array,
    point_groups: Array,
    index: Array,
    squared: Array,
) -> None:
    """Merge a tile of candidates into the queries' sorted lists. Ties go to the lower index."""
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
        for part in blocks(len(points), _TILE)
    ]
    found = empty_neighbours(len(queries), k)

    def search(part: slice) -> None:
        rows = np.arange(part.start, part.stop)
        left = screen.factor(queries[part], left=True, upper=False)
        for members, right in tiles:
            offer_tile(
                left @ right,
                screen.scale**2,
                queries,
                rows,
                points,
                members,
                query_groups,
                point_groups,
                *found,
            )

    run_all(search, blocks(len(queries), _QUERIES), n_jobs)
    return found


def nearest_others(points: Array, k: int, n_jobs: int | None = None) -> Neighbours:
    """Each point's `k` nearest among the others (fewer, if there are not that many)."""
    own = np.arange(len(points))
    return nearest(points, points, min(k, len(points) - 1), groups=(own, own), n_jobs=n_jobs)
