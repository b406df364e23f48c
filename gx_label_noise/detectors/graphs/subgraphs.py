"""Graphs cut from a larger one: Urquhart from Delaunay, the spanning tree from the RNG."""

from itertools import combinations

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.spatial import Delaunay, QhullError

from gx_label_noise.detectors.arrays import Array
from gx_label_noise.detectors.graphs.neighbours import TIE
from gx_label_noise.errors import LabelAuditError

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
        squared = {
            (a, b): ((flat[simplices[:, a]] - flat[simplices[:, b]]) ** 2).sum(axis=1)
            for a, b in keys
        }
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
