"""The `Graph` type with its edge weights, and `build_graph`, which makes one from a matrix."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.cluster.hierarchy import DisjointSet
from scipy.spatial import Delaunay, QhullError

from gx_label_noise.declaring import GRAPHS, METRICS, WEIGHTS
from gx_label_noise.detectors.arrays import Array, as_matrix, distinct_rows
from gx_label_noise.detectors.graphs import regions
from gx_label_noise.detectors.graphs.neighbours import TIE, CellIndex, nearest
from gx_label_noise.detectors.parallel import blocks
from gx_label_noise.errors import LabelAuditError, require_choice

MAX_EDGES = 50_000_000


@dataclass(frozen=True, eq=False)
class Graph:
    """A proximity graph, stored over distinct points so that repeated rows cost nothing.

    Equal rows are all joined to each other, and share their point's neighbours.

    Attributes:
        kind: The rule that joined the rows.
        point_of: (rows,) each row's point. Points are numbered in lexicographic order.
        links: (links, 2) joined points, lower number first.
        lengths: (links,) the distance across each link.
        approximate: Whether edges may be missing because neighbours were searched approximately.
    """

    kind: str
    point_of: Array
    links: Array
    lengths: Array
    approximate: bool = False

    @cached_property
    def counts(self) -> Array:
        """(points,) the number of rows at each point."""
        return np.bincount(self.point_of)

    @property
    def n_edges(self) -> int:
        """The number of edges between rows, without listing them."""
        within = self.counts * (self.counts - 1) // 2
        return int(within.sum() + self.counts[self.links].prod(axis=1).sum())

    @cached_property
    def edges(self) -> Array:
        """(edges, 2) sorted pairs of rows, i < j."""
        if self.n_edges > MAX_EDGES:
            raise LabelAuditError(
                f"The graph has {self.n_edges:,} edges and at most {MAX_EDGES:,} are listed. "
                "Use .links and .point_of, which name each set of equal rows once."
            )
        rows = np.arange(len(self.point_of))
        member = sparse.csr_array((np.ones(len(rows), bool), (rows, self.point_of)))
        joined = sparse.triu(member @ self.weight_matrix().astype(bool) @ member.T, 1).tocsr()
        joined.sort_indices()
        return np.column_stack(joined.nonzero()).astype(np.intp)

    def weight_matrix(self, weights: str = "connection") -> sparse.csr_array:
        """(points, points) the weight of one edge between rows of two points.

        The diagonal holds the weight between two copies at one point, and 0 where there are none.
        """
        require_choice("weights", weights, WEIGHTS)
        repeated = np.flatnonzero(self.counts > 1)
        source = np.r_[self.links[:, 0], self.links[:, 1], repeated]
        target = np.r_[self.links[:, 1], self.links[:, 0], repeated]
        lengths = np.r_[self.lengths, self.lengths, np.zeros(len(repeated))]
        if weights == "rank":
            values = 1 / _ranks(source, lengths, self.counts[target] - (source == target))
        else:
            values = 1 / (1 + lengths) if weights == "distance" else np.ones(len(source))
        matrix = sparse.csr_array((values, (source, target)), shape=(len(self.counts),) * 2)
        return (matrix + matrix.T) / 2 if weights == "rank" else matrix

    def row_sums(self, matrix: sparse.csr_array) -> Array:
        """(points,) the sum of `matrix` over the edges of one row at each point."""
        return np.asarray(matrix @ self.counts - matrix.diagonal())


def _ranks(source: Array, lengths: Array, rows: Array) -> Array:
    """Each neighbour's rank by distance from its source, tied rows sharing their mean rank."""
    order = np.lexsort((lengths, source))
    source, lengths, rows = source[order], lengths[order], rows[order]
    new_source = np.diff(source, prepend=-1) != 0
    new_tie = new_source | (np.diff(lengths, prepend=0) > TIE * lengths / 2)
    before = np.cumsum(rows) - rows
    before -= before[new_source][np.cumsum(new_source) - 1]
    tie = np.cumsum(new_tie) - 1
    ranks = np.empty(len(order))
    ranks[order] = (before[new_tie] + (np.bincount(tie, rows) + 1) / 2)[tie]
    return ranks


EXACT_UP_TO = 100_000
MAX_GABRIEL_POINTS = 20_000
_LISTED_NEIGHBOURS = 40
_CELL_SIZE, _PROBES, _BATCH = 400, 80, 32_768
"""Of the approximate search, with the care that a graph needs."""


def build_graph(
    X: ArrayLike,
    kind: str = "rng",
    *,
    metric: str = "euclidean",
    n_neighbors: int = 10,
    approximate: bool | None = False,
    n_jobs: int | None = None,
) -> Graph:
    """Join the rows of `X` that are neighbours (Rico et al., section 2.1).

    Args:
        X: (rows, features) numbers, used as they are.
        kind: "rng", "gabriel", "knn", "nearest", "mst", "urquhart" or "delaunay".
        metric: "euclidean", or "cosine": the Euclidean distance between rows of unit length.
        n_neighbors: The k of "knn".
        approximate: For "rng", look only among each row's 40 approximate nearest neighbours.
            None does so past 100,000 distinct rows in more than four dimensions.
        n_jobs: Threads; None uses every core.

    Returns:
        The graph, which `separability` and the detectors take in place of its kind.

    >>> build_graph([[0.0], [1.0], [3.0], [3.0]]).edges.tolist()
    [[0, 1], [1, 2], [1, 3], [2, 3]]
    """
    require_choice("graph", kind, GRAPHS)
    require_choice("metric", metric, METRICS)
    if not isinstance(n_neighbors, Integral) or n_neighbors < 1:
        raise LabelAuditError(f"n_neighbors must be a whole number from 1; got {n_neighbors!r}.")
    if approximate and kind != "rng":
        raise LabelAuditError(f"Only the 'rng' graph has an approximate form; got {kind!r}.")
    matrix = as_matrix(X)
    points, point_of = distinct_rows(_directions(matrix) if metric == "cosine" else matrix)
    wide = points.shape[1] > regions.MAX_TREE_DIMENSIONS
    if kind == "gabriel" and wide and len(points) > MAX_GABRIEL_POINTS:
        raise LabelAuditError(
            f"Past {regions.MAX_TREE_DIMENSIONS} dimensions a Gabriel graph is dense, and is limited "
            f"to {MAX_GABRIEL_POINTS:,} distinct rows; got {len(points):,}. Use 'rng' or a sample."
        )
    if approximate is None:
        approximate = kind == "rng" and wide and len(points) > EXACT_UP_TO

    if len(points) == 1:
        links = np.empty((0, 2), np.intp)
    elif approximate:
        near = CellIndex(points, _CELL_SIZE, _PROBES, _BATCH, n_jobs).of_points(_LISTED_NEIGHBOURS)
        links = regions.restricted_links(points, *near, n_jobs)
    elif kind in ("knn", "nearest"):
        k = n_neighbors if kind == "knn" else 1
        links = knn_links(points, np.bincount(point_of), k, n_jobs)
    elif kind in ("delaunay", "urquhart"):
        links = delaunay_links(points, urquhart=kind == "urquhart")
    else:
        find_links = regions.exact_links if wide else regions.tree_links
        links = find_links(points, kind == "gabriel", n_jobs)

    return graph_of_links(kind, points, point_of, links, bool(approximate))


def graph_of_links(
    kind: str, points: Array, point_of: Array, links: Array, approximate: bool = False
) -> Graph:
    """`links` may come in any order, and twice."""
    keys = np.sort(np.minimum(*links.T).astype(np.int64) * len(points) + np.maximum(*links.T))
    links = np.column_stack(np.divmod(keys[np.diff(keys, prepend=-1) > 0], len(points)))
    lengths = np.empty(len(links))
    for part in blocks(len(links), max(1, 2_000_000 // points.shape[1])):
        lengths[part] = np.linalg.norm(points[links[part, 0]] - points[links[part, 1]], axis=1)
    if kind == "mst":
        keep = spanning_links(links, lengths, len(points))
        links, lengths = links[keep], lengths[keep]
    return Graph(kind, point_of, links, lengths, approximate)


def _directions(matrix: Array) -> Array:
    norms = np.linalg.norm(matrix, axis=1, keepdims=True)
    if not norms.all():
        raise LabelAuditError(
            f"Row {int(np.argmin(norms))} is all zeros, so it has no cosine distance. "
            "Drop it, or use metric='euclidean'."
        )
    # Rounding makes multiples of one row the same point.
    return np.asarray(np.round(matrix / norms, 13))


def resolve_graph(X: ArrayLike, graph: str | Graph, **options: Any) -> Graph:
    """The graph that a method was asked to use: one built earlier, or one of the kind named."""
    if not isinstance(graph, Graph):
        return build_graph(X, graph, approximate=None, **options)
    if len(graph.point_of) != np.shape(X)[0]:
        raise LabelAuditError(
            f"The graph has {len(graph.point_of)} rows but X has {np.shape(X)[0]}. Build it from X."
        )
    return graph


def knn_links(points: Array, counts: Array, k: int, n_jobs: int | None) -> Array:
    """Join i to j when fewer than `k` rows are strictly nearer to i, so that all ties are kept.

    `counts` gives the rows at each point; a row's own copies are its nearest neighbours.
    """
    everyone = np.arange(len(points))
    pending = everyone[counts <= k]
    links = [np.empty((0, 2), np.intp)]
    width = k + 4
    while len(pending):
        width = min(width, len(points) - 1)
        near = nearest(points[pending], points, width, groups=(pending, everyone), n_jobs=n_jobs)
        reached = counts[pending, None] - 1 + np.cumsum(counts[near.rows], axis=1)
        last = np.minimum((reached < k).sum(axis=1), width - 1)
        within = near.squared * (1 - TIE) <= near.squared[np.arange(len(pending)), last, None]
        settled = ~within[:, -1] | (width == len(points) - 1)
        rows, ranks = np.nonzero(within & settled[:, None])
        links.append(np.column_stack([pending[rows], near.rows[rows, ranks]]))
        pending, width = pending[~settled], width * 4
    return np.concatenate(links)


MAX_DELAUNAY_POINTS = {2: 2_000_000, 3: 500_000, 4: 50_000, 5: 10_000, 6: 2_000}
"""By dimension. The number of simplices per point grows about sixfold with each one."""


def delaunay_links(points: Array, *, urquhart: bool) -> Array:
    """The Delaunay edges; for Urquhart, without the strictly longest side of any triangle."""
    centred = points - points.mean(axis=0)
    _, spread, axes = np.linalg.svd(centred, full_matrices=False)
    flat = centred @ axes[spread > spread[0] * 1e-10].T / spread[0]  # Qhull needs full rank
    dimensions = flat.shape[1]
    if dimensions == 1:
        order = np.argsort(flat[:, 0], kind="stable")
        return np.column_stack([order[:-1], order[1:]])
    if len(points) > MAX_DELAUNAY_POINTS.get(dimensions, 0):
        limits = ", ".join(f"{rows:,} rows in {d}" for d, rows in MAX_DELAUNAY_POINTS.items())
        raise LabelAuditError(
            f"Delaunay and Urquhart graphs are limited to {limits} dimensions; got "
            f"{len(points):,} rows in {dimensions}. Use 'rng' or 'gabriel'."
        )
    try:
        mesh = Delaunay(flat)
    except QhullError as error:
        raise LabelAuditError("The rows are too nearly flat to triangulate. Use 'rng'.") from error
    if len(mesh.coplanar):
        raise LabelAuditError("Some rows are too close to triangulate. Round them, or use 'rng'.")

    simplices = np.sort(mesh.simplices, axis=1).astype(np.int64)
    corners = range(dimensions + 1)
    keys = {
        (a, b): simplices[:, a] * len(points) + simplices[:, b] for a, b in combinations(corners, 2)
    }
    kept = np.unique(np.concatenate(list(keys.values())))
    if urquhart:
        sides = {(a, b): flat[simplices[:, a]] - flat[simplices[:, b]] for a, b in keys}
        squared = {pair: (side**2).sum(axis=1) for pair, side in sides.items()}
        for a, b in keys:
            longest = np.zeros(len(simplices), bool)
            for c in set(corners) - {a, b}:
                others = np.maximum(squared[min(a, c), max(a, c)], squared[min(b, c), max(b, c)])
                longest |= others < squared[a, b] * (1 - TIE)
            kept = np.setdiff1d(kept, keys[a, b][longest])
    return np.column_stack(np.divmod(kept, len(points)))


def spanning_links(links: Array, lengths: Array, n_points: int) -> Array:
    """Which links lie in some minimum spanning tree. Their union needs no rule for ties."""
    order = np.argsort(lengths, kind="stable")
    ordered, pairs = lengths[order].tolist(), links[order].tolist()
    joined = DisjointSet(range(n_points))
    keep = np.zeros(len(links), bool)
    shorter = 0
    for place, length in enumerate(ordered):
        while ordered[shorter] < length * (1 - TIE / 2):
            joined.merge(*pairs[shorter])
            shorter += 1
        keep[order[place]] = not joined.connected(*pairs[place])
    return keep
