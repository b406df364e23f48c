"""Label relaxation (Rico et al., section 5.2)."""

import warnings

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.linalg import cg
from sklearn.exceptions import ConvergenceWarning

from gx_label_noise.detectors.arrays import Array, class_order
from gx_label_noise.detectors.base import DEFAULT_THRESHOLD, Detector, Evidence, best_other
from gx_label_noise.detectors.cut_edge import neighbour_votes
from gx_label_noise.detectors.graphs.build import resolve_graph
from gx_label_noise.detectors.graphs.graph import Graph, row_sums
from gx_label_noise.detectors.parallel import run_all
from gx_label_noise.errors import LabelAuditError


class RelaxationDetector(Detector):
    """Smooth each row's neighbours' class shares over the graph, and compare with its label.

    Solves equation 26. The score is 1 minus the relaxed share of the row's own class.

    Args:
        alpha: From 0 up to 1: the weight of smoothness against staying near the first shares.
        threshold: Scores above it are suspect.
        graph, metric, n_neighbors, n_jobs: See `build_graph`. `graph` may be a built graph.

    Attributes:
        profiles_: (rows, classes) the relaxed shares L'.

    >>> X, y = [[float(x)] for x in range(12)], list("aaabaaabbbbb")
    >>> int(RelaxationDetector().fit(X, y).scores_.argmax())
    3
    """

    def __init__(
        self,
        alpha: float = 0.5,
        *,
        threshold: float = DEFAULT_THRESHOLD,
        graph: str | Graph = "rng",
        metric: str = "euclidean",
        n_neighbors: int = 10,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.threshold = threshold
        self.graph = graph
        self.metric = metric
        self.n_neighbors = n_neighbors
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: ArrayLike) -> "RelaxationDetector":
        """Score the labels `y` of the rows `X`."""
        matrix, codes = self._inputs(X, y, ("alpha", "threshold"))
        if self.alpha == 1:
            raise LabelAuditError(
                "alpha must be below 1, where the labels would count for nothing."
            )
        self.graph_ = graph = resolve_graph(
            matrix, self.graph, metric=self.metric, n_neighbors=self.n_neighbors, n_jobs=self.n_jobs
        )
        self.profiles_ = self._relax(graph, codes)
        score = np.round(np.clip(1 - self.profiles_[np.arange(len(codes)), codes], 0, 1), 9)
        alternative = best_other(self.profiles_, codes, class_order(codes, graph.point_of))
        evidence = Evidence(
            score, score, np.zeros(len(codes), bool), *alternative, np.ones(len(codes))
        )
        self._conclude(evidence, codes, self.threshold)
        return self

    def _relax(self, graph: Graph, codes: Array) -> Array:
        """Solve (alpha * Laplacian + (1 - alpha) I) L' = (1 - alpha) L, one class at a time."""
        joined = graph.weight_matrix()
        degree = row_sums(graph, joined)
        start = neighbour_votes(graph, joined, codes, np.ones(len(codes), bool))
        start /= degree[graph.point_of, None]
        coupling = sparse.diags_array(1 / degree) @ joined
        coupling = self.alpha * (coupling + coupling.T)
        diagonal = 1 - self.alpha + coupling @ graph.counts

        # Equal rows are coupled alike, so the system is solved for their mean. Each row's
        # departure from that mean is only damped by its own diagonal entry.
        root = sparse.diags_array(np.sqrt(graph.counts))
        system = (sparse.diags_array(diagonal) - root @ coupling @ root).tocsr()
        inverse = sparse.diags_array(1 / system.diagonal())

        def solve(shares: Array) -> Array:
            mean = np.bincount(graph.point_of, shares) / graph.counts
            solution, failed = cg(system, root @ mean * (1 - self.alpha), rtol=1e-12, M=inverse)
            if failed:
                warnings.warn("Relaxation did not converge; lower alpha.", ConvergenceWarning, 2)
            departure = (
                (shares - mean[graph.point_of]) * (1 - self.alpha) / diagonal[graph.point_of]
            )
            return np.asarray((solution / root.diagonal())[graph.point_of] + departure)

        return np.column_stack(run_all(solve, start.T, self.n_jobs))
