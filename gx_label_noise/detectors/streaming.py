"""The exact graph and J/(I+J) of a table that grows, which Rico et al. leave as future work.

A new point can only remove an edge between older points, by lying in its region, and never adds one.
So each is compared with every point once: to strike out edges, and to find its own.
"""

import numpy as np
from numpy.typing import ArrayLike

from gx_label_noise.choices import WEIGHTS
from gx_label_noise.detectors.arrays import Array, as_labels, as_matrix, distinct_rows
from gx_label_noise.detectors.cut_weight import Separability, separability
from gx_label_noise.detectors.graphs.build import build_graph, graph_of_links
from gx_label_noise.detectors.graphs.graph import Graph
from gx_label_noise.detectors.graphs.insertion import links_after_inserting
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
        self._measured: Separability | None = None

    def partial_fit(self, X: ArrayLike, y: ArrayLike) -> "StreamingSeparability":
        """Add rows. They are used as they are, so scale every batch alike."""
        matrix = as_matrix(X)
        labels = as_labels(y, len(matrix))
        if self._built is None:
            self._built = build_graph(matrix, self.graph, n_jobs=self.n_jobs)
            self._points, self._labels = distinct_rows(matrix)[0], labels.copy()
        else:
            self._insert(self._built, matrix)
            same_type = labels.dtype == self._labels.dtype
            self._labels = np.concatenate(
                [self._labels, labels], dtype=None if same_type else object
            )
        self._measured = None
        return self

    def _insert(self, built: Graph, matrix: Array) -> None:
        n_old, width = self._points.shape
        if matrix.shape[1] != width:
            raise LabelAuditError(
                f"X has {matrix.shape[1]} columns, and the earlier rows have {width}."
            )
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

    @property
    def separability_(self) -> Separability:
        """J/(I+J) and its test. It needs two classes."""
        if self._measured is None:
            rows = np.empty((len(self.graph_.point_of), 0))
            self._measured = separability(rows, self._labels, self.graph_, self.weights)
        return self._measured
